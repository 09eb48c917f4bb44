"""The commands as users call them: their JSON, their text and their exit codes."""

import json
import os
import re
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from headway.cli.command_table import COMMANDS
from headway.cli.main import main
from headway.core.launcher.lock import watcher_state
from headway.core.model import ArmRequest
from headway.core.wiring import open_engine
from support import HAS_PIDFD_INFO, HEADWAY, wait_until

ISO = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z")


def stalled(headway, *flags):
    tag = headway.ok("arm", "--timeout-seconds=0.1", *flags)
    assert headway("wait", tag).returncode == 2
    return tag


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example(name, capsys):
    assert main([name, "--help"]) == 0
    assert f"example:\n  headway {name}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "code", "cause"),
    [
        ("heartbeat jbo --note x", 1, "did you mean job"),
        ("heartbeat --note x", 2, "TAG"),
        ("show ../job", 1, "unknown tag"),
        ("audit nothing", 1, "unknown tag"),
        ("arm --timeout-seconds nan", 2, "nan"),
        ("arm --timeout-seconds -1", 2, "-1"),
        ("arm --class huge", 2, "unknown class"),
        ("arm --tag a/b", 2, "letters, digits"),
        ("arm --fail-on (", 2, "regular expression"),
        ("arm --fail-on [[:digits:]]", 2, "regular expression"),
        ("arm --fail-on x*", 2, "every line"),
        ("arm --pid 4194000", 1, "no process"),
        ("arm --log /dev/null", 2, "regular file"),
        (f"arm --label {'x' * 1001}", 2, "limit"),
        ("run --timeout-seconds 0 -- touch ran", 2, "above 0"),
        ("run --pulse 0 -- touch ran", 2, "--pulse"),
        ("run", 2, "needs a command"),
        ("report job --count inf", 2, "--count"),
        ("report job", 2, "needs a value"),
        ("disarm job --reason bored", 2, "--reason"),
        ("reclassify job --why x", 2, "--class"),
        ("why 4194000", 1, "no process"),
        ("list --limit -1", 2, "--limit"),
        ("wait job --for soon", 3, "--for"),
        ("wait nothing --for 0", 3, "unknown tag"),
        ("--check nothing", 3, "unknown tag"),
        ("--check --bogus", 3, "--bogus"),
        ("--check --version", 3, "--version"),
        ("lsit", 2, "did you mean list"),
        ("", 2, "--check"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_gets_one_line_and_changes_nothing(headway, engine, tmp_path, words, code, cause):
    before = engine.arm(ArmRequest(tag="job")).job
    done = headway(*words.split())
    assert done.returncode == code and cause in done.stderr and done.stderr.count("\n") == 1
    assert engine.store.audit.count() == 1 and engine.job("job").last_note == before.last_note
    assert not (tmp_path / "ran").exists()


def test_the_json_of_a_review_from_start_to_end(headway):
    tag = stalled(headway, "--label", "nightly \x1b[31mexport")
    assert headway("heartbeat", tag).returncode == 1
    (incident,) = headway.json("incidents")
    assert {
        "id": 1,
        "tag": tag,
        "kind": "no_progress",
        "severity": "review",
        "resolved_at": None,
    }.items() <= incident.items()
    assert "still stalled" in headway.ok("reclassify", tag, "--class=heavy", "--why=large", "--observed=9 GB left")
    assert headway.json("heartbeat", tag, "--note=table 3")["state"] == "armed"
    status = headway.json("status")
    assert (status["armed"], status["stalled"], status["home"]) == (1, 0, os.environ["HEADWAY_HOME"]) and status[
        "watcher_pid"
    ]
    assert json.loads(headway.ok("disarm", tag, "--reason", "failed: HTTP 500", "--json"))["outcome"] == "failed"
    assert "already ended as failed" in headway.ok("disarm", tag, "--reason=completed")
    assert headway.json("list") == [] == headway.json("incidents")
    (job,) = headway.json("list", "--all")
    assert {
        "label": "nightly export",
        "state": "disarmed",
        "class": "heavy",
        "timeout_seconds": 600,
        "generation": 1,
    }.items() <= job.items()
    shown = headway.json("show", tag)
    assert [one["source"] for one in shown["evidence"]] == ["operator", "heartbeat", "operator"]
    assert ISO.fullmatch(shown["evidence"][0]["at"]) and ISO.fullmatch(shown["incidents"][0]["resolved_at"])
    entries = headway.json("audit", tag)
    actions = [(entry["action"], entry["refused"]) for entry in entries]
    assert actions == [
        ("arm", False),
        ("expire", False),
        ("heartbeat", True),
        ("reclassify", False),
        ("heartbeat", False),
        ("disarm", False),
    ]
    assert "HTTP 500 (attested)" in entries[-1]["detail"] and entries[-1]["before"]["state"] == "armed"
    assert entries[-1]["hash"] in headway.ok("audit", "verify")


def test_lists_put_reviews_first_and_say_what_they_left_out(headway, engine):
    for _ in range(3):
        headway.ok("arm")
    tag = stalled(headway)
    lines = headway.ok("list", "--limit=2").splitlines()
    assert lines[1].split()[:2] == [tag, "stalled"] and "2 more jobs left out" in lines[-1]
    assert f"headway heartbeat {tag}" in headway.ok("show", tag) and "no_progress" in headway.ok("incidents")


def test_check(headway):
    assert headway.ok("--check").startswith("HEADWAY OK: 0 armed | armed=0;")
    headway("run", "--tag=broke", "--", "false")
    assert headway.ok("--check").splitlines()[1] == "broke [false] failed: exit status 1"
    assert headway("--check", "broke").returncode == 2
    fine, tag = headway.ok("arm"), stalled(headway, "--label=a|b")
    done = headway("--check")
    assert done.returncode == 2 and done.stdout.startswith("HEADWAY CRITICAL") and done.stdout.count("|") == 1
    assert tag in done.stdout and headway("--check", fine).returncode == 0
    assert json.loads(headway("--json", "--check", tag).stdout)["jobs"][0]["tag"] == tag


def test_check_looks_for_itself_where_no_watcher_survives(headway, home, tmp_path, spawn):
    def check_alone(tag):
        if pid := watcher_state(home).pid:
            os.kill(pid, signal.SIGKILL)
        wait_until(lambda: not watcher_state(home).running)
        return headway("--check", tag)

    engine = open_engine(home, "test", starts_watcher=False)
    requests = {
        "logged": {"logs": [str(tmp_path / "log")]},
        "busy": {"pid": spawn("while :; do :; done").pid},
        "idle": {},
    }
    for tag, request in requests.items():
        job = engine.arm(ArmRequest(tag=tag, timeout_seconds=1.5, **request)).job
    (tmp_path / "log").write_text("row 1\n")
    wait_until(lambda: engine.clock().mono > job.due_mono)
    done = check_alone("logged")
    assert done.returncode == 0 and "nobody looked for" in done.stdout
    assert [engine.job(tag).state for tag in requests] == ["armed", "armed", "stalled"]
    engine.close()


def test_wait(headway, spawn):
    for tag, command in (("good", "true"), ("bad", "false")):
        headway("run", "--tag", tag, "--", command)
    sleeper = spawn(["sleep", "99"])
    headway.ok("arm", "--tag=attached", "--pid", sleeper.pid)
    assert [
        headway("wait", *tags, "--for=0").returncode for tags in (["good"], ["good", "bad"], ["bad", "attached"])
    ] == [0, 1, 4]
    waiting = headway.start("wait", "attached", "--for=forever", "--json", stdout=subprocess.PIPE)
    for count in range(3):
        headway.ok("report", "attached", "--count", count)
    wait_until(lambda: headway.json("show", "attached")["processes"])
    sleeper.kill()
    assert waiting.wait(20) == (1 if HAS_PIDFD_INFO else 3)
    assert "2" in [record["text"] for record in json.load(waiting.stdout)["jobs"][0]["evidence"]]


def test_audit_follow(headway):
    tag = headway.ok("arm")
    following = headway.start("audit", "--follow", "--json", stdout=subprocess.PIPE)
    assert json.loads(following.stdout.readline())["action"] == "arm"
    headway.ok("snooze", tag, "--for=60")
    assert json.loads(following.stdout.readline())["action"] == "snooze"


def test_why(headway, spawn):
    pid = spawn(["sleep", "99"]).pid
    assert headway.json("why", pid)["cause"] == "sleeping" and not os.path.exists(os.environ["HEADWAY_HOME"])
    assert f"sleep (pid {pid}) sleeps" in headway.ok("why", headway.ok("arm", "--pid", pid))


@pytest.mark.parametrize(
    "saved", [b"[classes]\nfast = 9\n", b"\xef\xbb\xbf[classes]\r\nfast = 9\r\n", b"[Classes]\nFAST = 9.0"]
)
def test_settings_as_people_save_them(headway, home, saved):
    os.mkdir(home.path)
    Path(home.config).write_bytes(saved)
    assert headway.json("arm", "--class=fast")["timeout_seconds"] == 9
    assert tomllib.loads(headway.ok("config"))["classes"] == headway.json("config")["classes"]
    assert Path(home.config).read_bytes() == saved


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (b"[classes\n", "line 1"),
        (b"[classes]\nfats = 9", "classes.fats"),
        (b"[classes]\nfast = 'soon'", "classes.fast"),
        (b"[detectors]\nresponse_seconds = nan", "detectors.response_seconds"),
        (b"[notify]\nurls = 'x'", "notify.urls"),
        (b"classes = 3", "classes must be a table"),
        ("[classes]".encode("utf-16"), "UTF-8"),
    ],
)
@pytest.mark.slow
def test_broken_settings_are_named_and_stop_no_command_under_run(headway, home, saved, cause):
    os.mkdir(home.path)
    Path(home.config).write_bytes(saved)
    done = headway("arm")
    assert done.returncode == 1 and home.config in done.stderr and cause in done.stderr
    done = headway("run", "--", "echo", "ran")
    assert (done.returncode, done.stdout) == (0, "ran\n") and cause in done.stderr


def test_settings_that_are_a_named_pipe_hold_nothing_up(headway, home):
    os.mkdir(home.path)
    os.mkfifo(home.config)
    done = headway("run", "--", "echo", "ran")
    assert (done.returncode, done.stdout) == (0, "ran\n") and "named pipe" in done.stderr


def test_a_home_that_does_not_answer_leaves_the_command_to_run_unwatched():
    hangs = """
import sys, threading
from headway.cli import main
from headway.cli.run import recorder
recorder.ARMING_SECONDS, recorder.open_engine = 0.2, lambda *_, **__: threading.Event().wait()
sys.argv[1:] = "run", "sh", "-c", "echo ran; exit 3"
main.start()
"""
    done = subprocess.run([sys.executable, "-c", hangs], capture_output=True, text=True, timeout=20)
    assert (done.returncode, done.stdout) == (3, "ran\n") and "dead mount" in done.stderr


def test_the_default_home_and_settings_follow_xdg(headway, tmp_path, monkeypatch):
    monkeypatch.delenv("HEADWAY_HOME")
    monkeypatch.setenv("XDG_STATE_HOME", "relative/paths/are/ignored")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    (tmp_path / "headway").mkdir()
    (tmp_path / "headway/config.toml").write_text("classes.ordinary = 77")
    assert headway.json("arm")["timeout_seconds"] == 77
    assert headway.json("status")["home"] == os.path.expanduser("~/.local/state/headway")


@pytest.mark.parametrize(
    ("line", "code", "lines_of_error"),
    [
        ("list >/dev/full", 1, 1),
        ("--check >/dev/full", 3, 1),
        ("--check nobody >/dev/full", 3, 1),
        ("wait nobody --for=0 2>/dev/full", 3, 0),
        ("hook nobody </dev/null 2>/dev/full", 0, 0),
        ("--check >&-", 0, 0),
        ("arm >&-", 0, 0),
    ],
)
def test_a_full_or_closed_stream_keeps_the_exit_codes_meaning(monkeypatch, line, code, lines_of_error):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    done = subprocess.run(f"{HEADWAY} {line}", shell=True, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (code, lines_of_error)
