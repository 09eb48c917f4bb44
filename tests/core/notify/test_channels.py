import os
import socket

import psutil
import pytest

from headway.core.config.settings import NOTIFY
from headway.core.notify.channels import configured, send
from headway.core.notify.message import trial_notice
from support import wait_until

NOTICE = trial_notice(0)
AWKWARD = "-x $(touch hit) `touch hit` <a href='x'>&</a> \\n"


def channel(**notify):
    (only,) = configured({**NOTIFY, "desktop": False, **notify})
    return only


def test_a_hanging_command_is_ended_with_its_children(tmp_path):
    hanging = channel(command=f"sleep 60 & echo $! > {tmp_path}/pid; wait")
    assert send(hanging, NOTICE, 0.5) == "timed out after 0.5 s"
    pid = int((tmp_path / "pid").read_text())
    wait_until(lambda: not any(p.pid == pid and p.info["status"] != "zombie" for p in psutil.process_iter(["status"])))


def test_a_command_may_ignore_its_input_and_leave_work_running():
    assert send(channel(command="sleep 60 &"), NOTICE | {"body": "x" * 200_000}) is None


@pytest.mark.parametrize(
    "command,error",
    [
        (["no-such-notifier", "--flag"], "cannot run no-such-notifier: No such file or directory"),
        ("kill -9 $$", "killed by signal 9"),
        (r"printf 'first\n\033[31mbad token=abc123\377\n' >&2; exit 2", "exit status 2: bad token=***"),
    ],
)
def test_a_failure_says_why(command, error):
    assert send(channel(command=command), NOTICE) == error


def test_a_label_stays_text_on_the_desktop(tmp_path, monkeypatch, stand_in):
    monkeypatch.chdir(tmp_path)
    stand_in("notify-send", r"printf '%s\n' " + '"$@" > arguments')
    assert send(channel(desktop=True), NOTICE | {"body": AWKWARD}) is None
    assert (tmp_path / "arguments").read_text().splitlines()[-3:] == [
        "--",
        "Headway: test notice",
        "-x $(touch hit) `touch hit` &lt;a href='x'&gt;&amp;&lt;/a&gt; \\\\n",
    ]
    assert not (tmp_path / "hit").exists()


def test_a_urls_failure_gives_away_no_part_of_it():
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        url = channel(urls=[f"ntfy://127.0.0.1:{refusing.getsockname()[1]}/hidden-topic?mode=private"])
        error = send(url, NOTICE)
    assert "Connection error" in error
    assert not any(part in f"{url.name} {url.key} {error}" for part in ("hidden-topic", "127.0.0.1"))


def test_a_url_without_apprise_says_what_to_install(tmp_path, monkeypatch, server):
    (tmp_path / "apprise.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    assert "pip install 'headway[notify]'" in send(channel(urls=[server.url]), NOTICE)
