"""Every secret here is made up, and built from pieces so that no scanner takes it for real."""

import base64
import hashlib
import subprocess
import sys
import textwrap
import time
from itertools import product

import pytest

from headway.core.judge.measurements import When
from headway.core.judge.screen import WIDTH, Screen
from headway.core.judge.text import TextStream
from headway.core.text.safe import safe
from headway.core.text.secrets import mask_output, mask_secrets

WORD = "zq7" + "Vx9wk"
LONG = "Zq7" + "vX9wk4" * 6

# Each line with `{}` where the secret stands; all else must survive.
AROUND_A_WORD = [
    "password={} user=ann",
    "DB_PASSWORD={} ./migrate",
    "PGPASSWORD={} psql",
    "MYSQL_PWD={} mysql",
    "DB_PASS={}",
    "pass={}",
    "Password: {}",
    "password    =   {}",
    "password := {}",
    "token: {}",
    "client_secret={}&grant_type=code",
    "Server=db;Pwd={};Database=app",
    "SECRET_KEY_BASE={}",
    "aws_secret_access_key = {}",
    "aws configure set aws_secret_access_key {}",
    "STRIPE_KEY={}",
    "x-api-key: {}",
    "apiKey={}, retries=3",
    "//registry.example.test/:_authToken={}",
    "_auth={}",
    "deploy --token {} --verbose",
    "deploy --db-password={} --verbose",
    "curl -u ann:{} https://example.test",
    "curl -su ann:{} https://example.test",
    "openssl rsa -passin pass:{} -in key",
    "dsn ann:{}@tcp(db:3306)/app",
    "mysql -u root -p{} app",
    "sshpass -p {} ssh host",
    "docker login -u ann -p {} example.test",
    "redis-cli -h cache -a {} ping",
    "machine example.test login ann password {}",
    "the password is {}",
    "<password>{}</password>",
    "postgres://ann:{}@db.example.test:5432/app",
    "redis://:{}@cache:6379",
    "/work/https:/ann:{}@example.test",
    "smtp://ann@example.test:{}@mail.example.test",
    "https://ann:{}@example.test/package@1.2",
    "https://example.test/get?id=4&sig={}&page=2",
    "https://example.test/o?X-Amz-Signature={}",
    "https://example.test/v1?key={}",
    "curl -H 'Authorization: {}' https://example.test",
    "Set-Cookie: {}",
    "sent Bearer {} upstream",
    "https://hooks.slack.com/services/{}",
    "https://discord.com/api/webhooks/{}",
    "notify slack://{} failed",
]
AROUND_A_QUOTED_VALUE = [
    '{{"user": "ann", "password": {}, "port": 5432}}',
    '{{"auth": {}}}',
    "export API_TOKEN={} && run",
    "'secret' => {},",
    "Command '['deploy', '--password', {}, '--yes']' failed",
]
PREFIXES = ["gh" + "p_", "github_" + "pat_", "gl" + "pat-", "s" + "k-ant-", "s" + "k_live_", "xo" + "xb-", "h" + "f_"]
PREFIXES += ["np" + "m_", "py" + "pi-", "AI" + "za", "ya" + "29.", "S" + "G.", "AGE-" + "SECRET-KEY-"]

ORDINARY = """\
--- PASS: TestParse (0.00s)
PASS: tests/basic.sh
===== 12 passed, 1 skipped in 0.31s =====
tests passed: 41, failed: 0
pass=12 fail=0
encoding pass: 2
render_pass=3/8
ffmpeg -i in.mp4 -pass 2 out.mp4
cache bypass=enabled lowpass=3000 compass: north
tokens=51200 max_tokens: 4096 tokenizer=bpe
ms/token: 12.5
SyntaxError: Unexpected token: }
invalid token: expired
token expired after 3600s
error[E0433]: could not find syn::token::Comma
if token == expected:
use_token=true password=None
Password:
Enter passphrase for key '/home/ann/.ssh/id_ed25519':
password authentication failed for user "ann"
reading secret config/v2.yaml
psql --no-password app
docker login --password-stdin example.test
PWD=/srv/app OLDPWD=/srv
docker run -u 1000:1000 -p 8080:80 app
pip install -U pip && git push -u origin main
scan -u https://example.test/app
ssh://git@example.test:22/team/app.git
https://example.test:8443/users/ann@example.test
http://[::1]:8080/@scope/package
Bearer authentication is required
authorization: denied
duplicate key=42 violates the primary key: id
Compiling task-scheduler-integration-v2 and disk-usage-analyzer-2000
npm_config_registry_mirror is not set
commit 3f2a9c0d8e7b6a5f4e3d2c1b0a9f8e7d6c5b4a39
e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855  empty.txt
-----BEGIN CERTIFICATE-----
[ 61%] Building CXX object src/CMakeFiles/token.dir/password.cpp.o
src/password.c:41:9: warning: unused variable
""".splitlines()


def key_lines(width, kind="RSA PRIVATE KEY"):
    body = base64.b64encode(hashlib.shake_128(b"not a key").digest(400)).decode()
    return [f"-----BEGIN {kind}-----", *textwrap.wrap(body, width), f"-----END {kind}-----"]


@pytest.mark.parametrize("line", AROUND_A_WORD)
def test_the_secret_goes_and_the_rest_stays(line):
    assert mask_secrets(line.format(WORD)) == line.format("***")


@pytest.mark.parametrize("line", AROUND_A_QUOTED_VALUE)
def test_a_quoted_value_goes_whole(line):
    assert mask_secrets(line.format(f'"two {WORD} \\" words"')) == line.format("***")


@pytest.mark.parametrize("prefix", PREFIXES)
def test_a_token_is_known_by_its_prefix(prefix):
    assert mask_secrets(f"using {prefix}{LONG}.") == "using ***."


@pytest.mark.parametrize(
    "line,masked",
    [
        ("id " + "AK" + "IA" + "Q7" * 8, "id ***"),
        ("jwt " + ".".join(["ey" + "J" + LONG] * 3), "jwt ***"),
        (f"https://example.test/bot123456789:A{'A' + LONG}/send", "https://example.test/bot123456789:***/send"),
        (f"https://{LONG}@example.test/a.git", "https://***@example.test/a.git"),
        (f"https://{LONG}:x-oauth-basic@example.test", "https://***:***@example.test"),
        (f"s3://id:{WORD}/{WORD}@bucket/file", "s3://id:***@bucket/file"),
        (f"amqp://ann:p@{WORD}@queue", "amqp://ann:***@queue"),
        (f"password=a,b;c&d'{WORD} next", "password=*** next"),
        ("password=123456", "password=***"),
        ("token=abcdef", "token=***"),
        ("curl -u ann:12345678", "curl -u ann:***"),
        ("Authorization: Bearer secret", "Authorization: ***"),
        ("Authorization: Basic " + "YTpi", "Authorization: ***"),
        (rf"{{\"password\":\"{WORD}\",\"a\":1}}", r"{\"password\":***,\"a\":1}"),
        (f"token=b'{WORD}'", "token=***"),
        (f"CREATE USER ann WITH PASSWORD 'a {WORD}';", "CREATE USER ann WITH PASSWORD ***;"),
        (f'password="never closed {WORD}\nnext line', "password=***\nnext line"),
    ],
)
def test_awkward_shapes(line, masked):
    assert mask_secrets(line) == masked


@pytest.mark.parametrize("line", ORDINARY)
def test_ordinary_output_is_left_alone(line):
    assert mask_secrets(line) == line


@pytest.mark.parametrize("kind", ["RSA PRIVATE KEY", "PRIVATE KEY", "OPENSSH PRIVATE KEY", "PGP PRIVATE KEY BLOCK"])
@pytest.mark.parametrize("joint", ["\n", " ", "\\n"])
def test_a_private_key_goes_however_its_lines_are_joined(kind, joint):
    lines = key_lines(64, kind)
    masked = mask_secrets(joint.join(["before", *lines, "after"]))
    assert not any(line in masked for line in lines[1:-1])
    assert masked.startswith("before") and masked.endswith("after")


@pytest.mark.parametrize("width", [64, 70])
def test_a_key_that_is_cut_or_stored_line_by_line_still_goes(width):
    lines = key_lines(width)
    assert mask_secrets("\n".join(lines[:4])) == f"{lines[0]}\n***"
    assert set(mask_secrets("\n".join(lines[3:])).split("\n")) == {"***", lines[-1]}
    assert {mask_secrets(line) for line in lines[1:-2]} == {"***"}


def test_colour_codes_do_not_hide_a_secret_from_the_store():
    assert safe(f"\x1b[1mpassword\x1b[0m=\x1b[32m{WORD}\x1b[0m") == "password=***"


def test_no_neighbour_shields_a_secret():
    lines = [line.replace("{}", WORD) for line in ORDINARY + AROUND_A_WORD]
    # After a prompt on the same line, the next word is rightly taken for the secret, whatever it is.
    pairs = [(first, joint, second) for first, second in product(lines, lines) for joint in "\n "]
    texts = ["".join(pair) for pair in pairs if pair[:2] != ("Password:", " ")]
    assert [text for text in texts if WORD in text and WORD in mask_secrets(text)] == []


def test_plain_text_compiles_no_pattern():
    code = (
        "import re; from headway.core.text.secrets import mask_secrets; re.purge();"
        "mask_secrets('12 passed, 90 tokens; got through the key stage'); print(len(re._cache))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "0\n"


@pytest.mark.parametrize("line", AROUND_A_WORD)
def test_raw_output_loses_the_secret_and_no_other_byte(line):
    def output(secret):
        coloured = line.format(f"\x1b[1m{secret}\x1b[0m").encode()
        return b"\xff\xfe caf\xe9\r\n\x1b[2K50%\r" + coloured + b"\r\n\xc3\xa0 next\x1b[?25h\xc3"

    assert mask_output(output(f"{WORD[:3]}\x1b[31m{WORD[3:]}")) == output("***\x1b[31m")
    assert mask_output(output(WORD)) == output("***")


@pytest.mark.parametrize(
    "line",
    [
        "\x1b[1mpass\x1b[0mword\x1b[K=\x1b[32m{}\x1b[0m\n",
        "\x1b]0;deploy --token {}\x07ready\n",
        "\x1b]8;;https://ann:{}@example.test\x1b\\link\x1b]8;;\x1b\\\n",
        "deploy --token\x1b[1C{}\n",
        "token={0} and password={0}\x1b[0m\n",
    ],
)
def test_no_escape_hides_a_secret_in_raw_output(line):
    assert mask_output(line.format(WORD).encode()) == line.format("***").encode()


def test_a_key_in_raw_output_goes_but_its_header_alone_takes_nothing_with_it():
    lines = key_lines(64)
    assert mask_output("\r\n".join(lines).encode()).decode() == f"{lines[0]}\r\n***\r\n{lines[-1]}"
    complaint = f"expected {lines[0]}\nin a.pem\n".encode()
    assert mask_output(complaint) == complaint


@pytest.mark.parametrize("unit", ["token=", "://a:", "-----BEGIN PRIVATE KEY-----", "pass\x1b[m", "\x1b]", "pwd=a \0"])
def test_masking_takes_linear_time(unit):
    def seconds(size):
        started = time.process_time()
        mask_output((unit * (size // len(unit)) + "@").encode())
        return time.process_time() - started

    assert seconds(400_000) < 30 * seconds(40_000) + 0.1


@pytest.mark.parametrize("secret", [f"password={WORD * 3}", f"https://ann:{WORD * 3}@host"])
@pytest.mark.parametrize("filler", ["x ", " "])
def test_wrapping_never_parts_a_secret_from_what_marks_it(secret, filler):
    for before in range(WIDTH - 40, WIDTH + 2):
        line, screen = f"{(filler * WIDTH)[: before - 1]} {secret}\n", Screen(height=2)
        screen.feed(line)
        quoted = [
            TextStream("output").feed(line.encode(), When(mono=0, wall=0, step=0, threshold=9)).text,
            *map(mask_secrets, screen.lines()),
        ]
        assert len(quoted) == 2 and not any(part in text for text in quoted for part in (WORD[:2], WORD[-2:]))
