import shlex
import subprocess
import sys
import time

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from headway.core.text.arguments import mask_arguments, shown_command, shown_line

AWKWARD = ["zq7Vx9", "two zq7 Vx9", "it's zq7Vx9", 'a"zq7" Vx9', "zq7;b=Vx9", "none zq7Vx9", "-zq7/@Vx9", "zq7\nVx9"]
# Each command with `{}` where the secret stands; all else must survive.
COMMANDS = [
    "env DB_PASSWORD={} make",
    "env STRIPE_KEY={} GITHUB_PAT={} make",
    "deploy --password={} --yes",
    "deploy --api-token {} --yes",
    "java -Ddb.password={} -jar a.jar",
    "keytool -storepass {} -list",
    "curl -fsSu ann:{} example.test",
    "curl -uann:{} example.test",
    "curl --proxy-user ann:{} example.test",
    "curl --user=ann:{} example.test",
    "curl -H 'X-Gotify-Key: {}' example.test",
    "http -a ann:{} example.test",
    "openssl rsa -passin pass:{} -in a.pem",
    "openssl enc -k {} -in a",
    "migrate ann:{}@tcp(db:3306)/shop up",
    "psql postgres://ann:{}@db/shop",
    "psql 'host=db password={}'",
    "sudo /usr/bin/mysqldump -p{} shop",
    "sshpass -p {} ssh -p 22 host",
    "docker login -u ann -p {} example.test",
    "redis-cli -a {} ping",
    "sqlcmd -U sa -P {} -Q go",
    "ldapsearch -xw {} -b dc=a",
    "7z x -p{} a.7z",
    "smbclient -U ann%{} //host/share",
    "sqlplus ann/{}",
    "npm config set _authToken {}",
    "kubectl create secret generic db --from-literal={}",
]
ORDINARY = [
    "make -j8 all",
    "pytest -q tests/test_token.py::test_password -k 'not slow'",
    "docker run -u 1000:1000 -p 8080:80 app:1.2@sha256:abc",
    "rsync -avu host:/srv/data .",
    "mysql -u root -p shop",
    "psql --no-password shop",
    "ffmpeg -pass 2 -af lowpass=3000 out.mp4",
    "train --max-tokens 4096 --use-token=true",
    "git clone ssh://git@example.test:22/a.git",
    "sh -c 'mkdir -p out && echo \"a b\" | gzip >out/a.gz'",
]


def words(command, secret):
    return [word.replace("{}", secret) for word in shlex.split(command)]


@pytest.mark.parametrize("command", COMMANDS)
def test_the_whole_secret_goes_and_the_other_arguments_stay(command):
    for secret in AWKWARD:
        assert list(mask_arguments(words(command, secret))) == words(command, "***")


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("outer", ["bash -euc", "ssh host"])
def test_a_command_inside_a_script_is_masked_too(command, outer):
    for secret in AWKWARD:
        script = f"cd /srv && {shlex.join(words(command, secret))}; echo done"
        for line in (script, shlex.join(["sh", "-c", script])):
            shown = shown_command([*outer.split(), line], 2000)
            assert "zq7" not in shown and "Vx9" not in shown and "cd /srv" in shown


@pytest.mark.parametrize(
    "script,masked",
    [
        ("TOKEN='a b' make && make test", "TOKEN=*** make && make test"),
        ("echo zq7 | docker login --password-stdin", "echo *** | docker login --password-stdin"),
    ],
)
def test_the_rest_of_a_script_stays(script, masked):
    assert list(mask_arguments(["sh", "-c", script])) == ["sh", "-c", masked]


@pytest.mark.parametrize("command", ORDINARY)
def test_an_ordinary_command_is_left_alone(command):
    assert shown_command(shlex.split(command), 2000) == command


def test_it_is_cut_only_after_masking():
    assert (
        shown_command(["get", "https://ann:" + "zq7" * 2000 + "@host", "x" * 50], 30)
        == "get https://ann:***@host xxxx…"
    )


def test_a_plain_command_compiles_no_pattern():
    code = (
        "import re; from headway.core.text.arguments import shown_command; re.purge();"
        "shown_command(['make', '-j8', 'CC=gcc', 'all'], 99); print(len(re._cache))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "0\n"


def test_nothing_of_it_reaches_the_home(headway, home, tmp_path):
    headway.ok("run", "--tag=job", "--", "true", "--password", "it's zq7Vx9", "-v")
    assert headway.json("show", "job")["command"] == "true --password *** -v"
    assert subprocess.run(["grep", "-rq", "zq7Vx9", home.path]).returncode == 1


def test_masking_takes_linear_time_however_often_a_program_is_named():
    def seconds(count):
        started = time.process_time()
        list(mask_arguments(["net", "a:b"] * count))
        return time.process_time() - started

    assert seconds(5000) < 20 * seconds(500) + 0.1


@pytest.mark.parametrize(
    "before",
    ["printf '\x1b';", "printf '\x1b[' m;", "printf '\x1b]0;a' '\x07' '\x1b'x;", "deploy \x1b", "printf '\x1b\x1bp';"],
)
def test_an_escape_takes_no_quote_or_space_out_of_a_script(before):
    shown = shown_line(f"{before} --password 'zq7 Vx9'", 300)
    assert "zq7" not in shown and "Vx9" not in shown


def test_a_login_in_a_remote_command_does_not_end_inside_a_later_password():
    shown = shown_command(["ssh", "host", "psql postgres://ann:zq7@db && deploy --password a@Vx9"], 300)
    assert "zq7" not in shown and "Vx9" not in shown


PIECES = [*"-=:@/%,;|'\"\\ \n\x1b\udc80aup1", "sh", "-c", "curl", "mysql", "sqlplus", "smb", "token", "://", "pass:"]
NOISE = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)


@seed(7)
@settings(max_examples=100, deadline=None, database=None)
@given(st.lists(NOISE, max_size=5), NOISE)
def test_no_arguments_break_masking_or_uncover_a_password(before, rest):
    command = [*before, "deploy", "--password", f"zq7{rest}Vx9"]
    for shown in (shown_command(command, 300), shown_line(shlex.join(command), 300)):
        assert shown.isprintable() and len(shown) <= 300 and "zq7" not in shown and "Vx9" not in shown
