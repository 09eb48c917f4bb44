"""Rule 8: `stop` reaches exactly the job."""

import os
import subprocess

import psutil
import pytest

from headway.core.model import ArmRequest
from headway.core.processes.job_processes import JobProcesses
from support import HEADWAY, is_alive, python, wait_until

STOP = ("stop", "job", "--reason=cancelled: enough")
SERVER = "import os, socket, time; os.setsid(); s = socket.create_server(('127.0.0.1', 0)); print(os.getpid(), flush=True); time.sleep(99)"


@pytest.fixture(params=["run", "arm"])
def start(request, headway, spawn, engine):
    def start(script):
        """Returns the first number that the script prints."""
        prefix = [HEADWAY, "run", "--tag=job", "--"] if request.param == "run" else []
        process = spawn([*prefix, "sh", "-c", script, "sh", *python(SERVER)], stdout=subprocess.PIPE)
        number = int(process.stdout.readline())
        if not prefix:
            headway.ok("arm", "--tag=job", "--pid", process.pid)
        return number

    return start


def test_force_reaches_what_outlived_a_stop_and_what_that_started_since(start, headway, engine, tmp_path):
    worker = start(
        """setsid sh -c 'trap "" TERM; echo $$; until [ -e go ]; do sleep 0.05; done; sleep 99 & echo $! >late; wait' & wait"""
    )
    headway.ok(*STOP)
    wait_until(lambda: not engine.job("job").live)
    (tmp_path / "go").touch()
    late = int(wait_until(lambda: (tmp_path / "late").exists() and (tmp_path / "late").read_text()))
    assert "still running" in headway.ok(*STOP, "--force")
    wait_until(lambda: not is_alive(worker) and not is_alive(late))
    assert "nothing changed" in headway.ok(*STOP, "--force") and engine.job("job").outcome == "cancelled"


def test_force_reaches_what_forks_meanwhile(start, headway, tmp_path):
    start("exec 9>lock; flock 9; echo 1; for i in 1 2; do while :; do sleep 99 & sleep 0.003; done & done; wait")
    headway.ok(*STOP, "--force")
    subprocess.run(["flock", tmp_path / "lock", "true"], timeout=10, check=True)


def test_a_child_that_serves_from_a_session_of_its_own_is_named_and_left(start, headway, engine):
    daemon = start('"$@" & wait')
    assert f"(pid {daemon})" in headway.ok(*STOP, "--force")
    wait_until(lambda: not engine.job("job").live)
    assert psutil.Process(daemon).status() == "sleeping"


def test_of_two_orphans_the_one_that_made_itself_a_daemon_is_left(headway):
    script = "(setsid sh -c 'echo $$; exec sleep 99' &) | head -1; (sleep 99 & echo $!); sleep 99"
    run = headway.start("run", "--tag=job", "sh", "-c", script, stdout=subprocess.PIPE)
    daemon, worker = int(run.stdout.readline()), int(run.stdout.readline())
    assert f"(pid {daemon})" in headway.ok(*STOP)
    wait_until(lambda: not is_alive(worker))
    assert run.wait(20) == -15 and is_alive(daemon)


@pytest.mark.parametrize(
    "line",
    [
        "{neighbour} & exec {headway} run --tag=job sleep 99",
        "set -m; sleep 99 | {neighbour} & {headway} arm --tag=job --pid=$(jobs -p); wait",
    ],
)
def test_what_a_neighbour_started_is_left(headway, spawn, engine, tmp_path, line):
    neighbour = "{ until [ -e go ]; do sleep 0.05; done; (sleep 99 & echo $! >new); mv new orphan; }"
    spawn(["bash", "-c", line.format(neighbour=neighbour, headway=HEADWAY)], stdout=-3, stderr=-3)
    wait_until(lambda: engine.store.jobs.by_tag("job"))
    (tmp_path / "go").touch()
    wait_until((tmp_path / "orphan").exists)
    headway.ok(*STOP, "--force")
    wait_until(lambda: not engine.job("job").live)
    assert is_alive(int((tmp_path / "orphan").read_text()))


def test_a_neighbours_orphan_does_not_become_the_jobs_as_its_command_dies(spawn, engine):
    first = spawn(["sleep", "99"], stdout=subprocess.PIPE, start_new_session=False, process_group=0)
    job = engine.arm(ArmRequest(pid=first.pid)).job
    spawn("sleep 99 &", start_new_session=False, process_group=first.pid).wait()
    first.kill()
    os.waitid(os.P_PID, first.pid, os.WEXITED | os.WNOWAIT)
    assert JobProcesses(job).members()[:2] == ([], [])
