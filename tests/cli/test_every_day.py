"""Telling jobs apart, and commands as people type them."""

import json
import shlex
import subprocess
import time
from pathlib import Path

import pytest

from headway.core.model import ArmRequest, Diagnosis, Look
from support import HEADWAY, Terminal, is_alive, python, wait_until


def test_a_job_says_what_it_is_and_where(headway, spawn, tmp_path, monkeypatch):
    monkeypatch.setenv("TMUX", "/tmp/socket,12,0")
    monkeypatch.setenv("TMUX_PANE", "%7")
    with Terminal(spawn, [HEADWAY, "run", "--tag=job", "sh", "-c", "read x", "--password=walnut"]) as terminal:
        [job] = wait_until(lambda: headway.json("list"))
        tty = subprocess.check_output(["tty"], stdin=terminal.slave, text=True).strip()
        assert (job["cwd"], job["tty"], job["tmux_pane"]) == (str(tmp_path), tty, "%7")
        assert job["command"] == "sh -c 'read x' --password=***"
        assert all(job["command"] in headway.ok(command) and "%7" in headway.ok(command) for command in ("ls", "show"))
        other = headway.json("arm", "--pid", terminal.process.pid, cwd="/")
        assert (other["tty"], other["tmux_pane"]) == (tty, "%7") and "run --tag=job" in other["command"]
        assert other["elapsed_seconds"] > 0.1


def test_ended_jobs_say_how_long_they_ran_and_what_stalled_them(headway, engine, clock):
    clock.wall = time.time() - 7500
    for tag, status in (("old", 1), ("good", 0), ("bad", 2)):
        job = engine.arm(ArmRequest(tag=tag)).job
        clock.advance(2400)
        engine.record_look(
            job.id, [], Look(diagnosis=Diagnosis(cause="lock", summary="")), final=tag == "good", baselines=None
        )
        engine.exited(job.id, status)

    def listed(*flags):
        return [job["tag"] for job in headway.json("list", *flags)]

    assert [listed("--failed"), listed("--since=1h"), listed("--failed", "--since=1h")] == [
        ["bad", "old"],
        ["bad", "good"],
        ["bad"],
    ]
    row = next(line for line in headway.ok("list", "--all").splitlines() if line.startswith("good"))
    assert "40:00" in row and "stalled on a lock" in row and "after 40 minutes" in headway.ok("show", "good")


def test_reading_takes_a_prefix_or_no_tag_and_acting_does_not(headway):
    for tag in ("make-1", "pytest-old", "pytest-new", "make-2"):
        headway.ok("arm", "--tag", tag)
    headway.ok("disarm", "pytest-old", "--reason=completed")
    assert [headway.json("show", *name)["tag"] for name in (["py"], ["pytest-o"], [])] == [
        "pytest-new",
        "pytest-old",
        "make-2",
    ]
    assert "make-2 (make-2), make-1" in headway("show", "make").stderr
    headway.ok("report", "make-1", "--failed")
    assert headway.json("export")["tag"] == "make-1"
    assert headway("disarm", "pytest-n", "--reason=completed").returncode == 1


def test_durations_are_taken_everywhere(headway, home):
    headway.ok("status")
    Path(home.config).write_text('[classes]\nheavy = "1h30m"\n')
    assert headway.json("arm", "--tag=a", "--class=heavy")["timeout_seconds"] == 5400
    assert [
        headway.json("arm", flag)["timeout_seconds"] for flag in ("-t10m", "--threshold=90s", "--timeout-seconds=1h")
    ] == [600, 90, 3600]
    assert headway.json("reclassify", "a", "-t", "2h", "--why=slow", "--observed=it is")["timeout_seconds"] == 7200
    assert "1h" in headway.ok("snooze", "a", "--for=60m") and headway("wait", "a", "--for=100ms").returncode == 4
    assert headway.json("heartbeat", "a", "a note with no flag")["state"] == "armed"


@pytest.mark.parametrize(
    "words",
    ["stop job", "stop job --reason=cancelled", "stop job --reason=failed", "stop job --reason=bored", "disarm job", "heartbeat job", "reclassify job -t 1h", "reclassify job -t 1h --why=slow"],
)  # fmt: skip
def test_a_refusal_shows_a_command_that_passes(headway, spawn, words):
    headway.ok("arm", "--tag=job", "--pid", spawn("sleep 99").pid)
    refused = headway(*words.split())
    assert refused.returncode in (1, 2)
    headway.ok(*shlex.split(refused.stderr.partition("Try: headway ")[2]))


def test_several_jobs_are_stopped_at_once_unless_a_tag_is_unknown(headway, spawn):
    workers = {tag: spawn("exec sleep 99") for tag in "ab"}
    for tag, worker in workers.items():
        headway.ok("arm", "--tag", tag, "--pid", worker.pid)
    headway.ok("arm", "--tag=remote")
    assert headway("stop", "a", "typo", "--reason=cancelled: x").returncode == 1 and is_alive(workers["a"].pid)
    done = headway("stop", "a", "remote", "b", "--reason=cancelled: x", "--json")
    assert (done.returncode, [job["tag"] for job in json.loads(done.stdout)]) == (
        1,
        ["a", "b"],
    ) and "remote" in done.stderr
    assert [worker.wait() for worker in workers.values()] == [-15, -15]


@pytest.mark.parametrize(
    ("answer", "outcome"), [("wrong branch", "cancelled"), ("failed: it crashed", "failed"), ("", None)]
)
def test_stop_on_a_terminal_asks_why(headway, spawn, answer, outcome):
    headway.ok("arm", "--tag=job", "--pid", spawn("exec sleep 99").pid)
    with Terminal(spawn, [HEADWAY, "stop", "job"]) as terminal:
        terminal.expect("Why stop it?")
        terminal.type(f"{answer}\n")
        assert terminal.finish()[0] == (0 if answer else 1)
    wait_until(lambda: headway.json("show", "job")["outcome"] == outcome)
    assert not any(entry["refused"] for entry in headway.json("audit"))


def test_wait_gives_a_tag_a_moment_to_appear(headway, spawn):
    headway.ok("run", "--tag=late-old", "true")
    spawn(f"sleep 0.7; {HEADWAY} run --tag late -- false")
    assert headway("wait", "late").returncode == 1


@pytest.mark.parametrize(("text", "outcome"), [("step 3\nAll done.\n", "completed"), ("All done.\nFATAL\n", "failed")])
def test_done_on_ends_a_job_that_has_no_process(headway, tmp_path, text, outcome):
    (log := tmp_path / "log").write_text("All done.\n")
    headway.ok("arm", "--tag=job", "-t2", "--log", log, "--done-on=^All done", "--fail-on=FATAL")
    assert headway("wait", "job", "--for=0.6").returncode == 4
    with log.open("a") as file:
        file.write(text)
    assert wait_until(lambda: headway.json("show", "job")["outcome"]) == outcome
    assert [headway(*words, "--done-on=x").returncode for words in (["arm"], ["arm", "--pid=1", "--log=log"])] == [2, 2]


def test_suggest_learns_from_a_tight_threshold_and_not_from_a_stall(headway, engine, clock):
    def ran(command, seconds, cause):
        job = engine.arm(ArmRequest(command=[command])).job
        clock.advance(seconds)
        engine.record_look(job.id, [], Look(diagnosis=Diagnosis(cause=cause, summary="")), final=True, baselines=None)
        engine.exited(job.id, 0)

    for seconds in (7, 7, 344, 7):
        ran("once", seconds, "network")
        ran("locked", 344, "lock")
        ran("slow", 344, "sleeping")
    assert [headway.json("suggest", name)["class"] for name in ("once", "locked", "slow")] == [
        "fast",
        "ordinary",
        "heavy",
    ]


@pytest.mark.parametrize("redirection", ["2>err", "2>>err", "2>&1 | cat >err"])
def test_a_stalled_block_says_so_on_its_stderr_and_stays_stalled(headway, spawn, tmp_path, redirection):
    code = "from headway import watch\nimport sys, time\nwith watch(tag='job', timeout_seconds='1s'): time.sleep(99)"
    spawn(f"{shlex.join(python(code))} {redirection}")
    wait_until(lambda: (tmp_path / "err").exists() and "headway: job needs review" in (tmp_path / "err").read_text())
    time.sleep(1)  # time for the notice to be sampled
    assert [one["resolved_at"] for one in headway.json("incidents", "--all")] == [None]


def test_a_file_that_has_taken_the_place_of_stderr_is_not_written_to(headway, spawn, tmp_path):
    code = "from headway import watch\nimport time\nfile = open('data', 'w')\nwith watch(timeout_seconds=0.5): time.sleep(99)"
    spawn(f"{shlex.join(python(code))} 2>&-")
    wait_until(lambda: headway.json("incidents"))
    time.sleep(0.7)
    assert (tmp_path / "data").read_text() == ""


@pytest.mark.parametrize(("text", "is_said"), [("All done.\nBye.\n", True), ("Not all done.\n", False)])
def test_a_done_line_from_before_arming_is_mentioned(headway, tmp_path, text, is_said):
    (tmp_path / "log").write_text("step\n" * 50_000 + text)
    done = headway("arm", "--tag=job", "--log=log", "--log=later", "--done-on=^All done")
    assert (done.stdout, "headway disarm job" in done.stderr) == ("job\n", is_said)
