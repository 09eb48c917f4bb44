"""`run --give-up-after`, and what else an unattended run needs."""

import subprocess
from pathlib import Path
from unittest.mock import Mock

import pytest

from headway.cli.run import giving_up
from headway.core.errors import StoreError
from headway.core.model import ArmRequest
from support import HEADWAY, Terminal, is_alive, python, wait_until

STUCK = (
    "import threading\ndef migrate():\n    threading.Event().wait()\nprint('step 3: 50% done', flush=True)\nmigrate()\n"
)


def test_it_prints_what_it_knows_then_stops_the_job_and_exits_124(headway, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    (tmp_path / "job.py").write_text(STUCK)
    with open(tmp_path / "log", "w") as log:
        run = headway.start(
            "run", "--tag=job", "-t2", "--give-up-after=0", python("")[0], "job.py", stdout=log, stderr=log
        )
    assert run.wait() == 124
    notice, report = (tmp_path / "log").read_text().split("headway: job is being stopped")
    assert "\n::warning title=Headway::job needs review" in notice and "50%25 done" in notice and "\n::error " in notice
    assert all(
        words in report for words in ("Cause: threads", "Stacks", "migrate (job.py:3)", "Last output", "50% done")
    )
    assert headway.json("show", "job")["outcome"] == "cancelled"
    assert [
        "--give-up-after 0s" in entry["detail"] for entry in headway.json("audit") if entry["action"] == "stop"
    ] == [True]


def test_a_review_that_passes_in_time_stops_nothing(headway):
    done = headway("run", "-t0.5", "--give-up-after=2.5", "sh", "-c", "for i in a b c; do echo $i >&2; sleep 1.3; done")
    assert done.returncode == 0 and "needs review" in done.stderr


@pytest.mark.slow
def test_what_ignores_sigterm_is_killed_even_after_the_command_has_gone(headway, tmp_path):
    script = "(trap '' TERM; exec sleep 99) >/dev/null 2>&1 & echo $! >pid; wait"
    assert headway("run", "-t0.5", "--give-up-after=0", "sh", "-c", script).returncode == 124
    pid = int((tmp_path / "pid").read_text())
    assert is_alive(pid)
    wait_until(lambda: not is_alive(pid))


def test_the_kill_waits_for_a_locked_store(engine, home, monkeypatch):
    job = engine.arm(ArmRequest()).job
    engine.give_up = Mock(side_effect=[StoreError("locked", passing=True), True])
    monkeypatch.setattr(giving_up, "open_engine", lambda *_, **__: engine)
    monkeypatch.setattr(giving_up, "KILL_SECONDS", 0)
    giver = giving_up.GivingUp(home, Mock(), 0)
    giver._has_acted = True
    giver.run(job.id)
    assert [call.kwargs for call in engine.give_up.call_args_list] == [{"force": True}] * 2


def test_a_job_that_cannot_be_observed_is_left(headway):
    run = headway.start(
        "run", "-t0.5", "--give-up-after=0", "--cgroup=no/such", "sleep", "3", stderr=subprocess.PIPE, text=True
    )
    assert run.stderr.read().count("is left running") == 1 and run.wait() == 0


def test_a_long_jobs_end_rings_its_terminal_and_is_sent(spawn, headway, home, tmp_path):
    headway.ok("status")
    Path(home.config).write_text(f'[notify]\nended_after_seconds = 0.3\ncommand = "cat >>{tmp_path}/told"')
    with Terminal(
        spawn, ["sh", "-c", f"{HEADWAY} run --tag=brief true; {HEADWAY} run --tag=long sh -c 'sleep 0.4; exit 1'"]
    ) as terminal:
        shown = terminal.finish()[1]
    assert b"long failed" in shown and b"brief" not in shown and b"\n" not in shown
    told = wait_until(lambda: (tmp_path / "told").exists() and (tmp_path / "told").read_text())
    assert told.count("\n") == 1 and '"title": "Headway: long failed"' in told and '"event": "finished"' in told


def test_a_reader_that_is_stuck_does_not_keep_it_from_acting(headway):
    headway.start(
        "run", "--tag=job", "-t0.5", "--give-up-after=0", "yes", stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    wait_until(lambda: "stop" in [entry["action"] for entry in headway.json("audit")])
    wait_until(lambda: not is_alive(headway.json("show", "job")["pid"]))
