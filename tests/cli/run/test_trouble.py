"""Nothing that goes wrong on Headway's side changes the command's output or status."""

import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from support import HEADWAY, is_alive, python, wait_until

SCRIPT = "echo out; exit 5"


def run_under(limit, value):
    def prepare():
        resource.setrlimit(limit, (value, value))

    done = subprocess.run(
        [HEADWAY, "run", "--", "sh", "-c", SCRIPT], capture_output=True, preexec_fn=prepare, timeout=30
    )
    assert (done.returncode, done.stdout) == (5, b"out\n"), (value, done.stderr)
    return b"unwatched" not in done.stderr


@pytest.mark.parametrize(
    ("limit", "values"),
    [
        (resource.RLIMIT_NOFILE, [*range(8, 48, 4), 256]),
        (resource.RLIMIT_AS, [megabytes << 20 for megabytes in (24, 26, 28, 30, 100, 2000)]),
        (resource.RLIMIT_FSIZE, [0, 4096, 1 << 30]),
    ],
)
def test_a_limit(limit, values, monkeypatch):
    # Before 3.12.8, Python leaves a cut-off .pyc at a limit of file size, and every later import of it fails.
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    watched = [run_under(limit, value) for value in values]
    assert watched[-1]


@pytest.mark.parametrize("call", ["os.fork", "_thread.start_new_thread"])
def test_no_process_or_thread_is_to_be_had(call, tmp_path):
    """The limit on processes does not hold for root, so each call fails in its turn instead."""
    for allowed in range(3):
        code = f"""
            import _thread, errno, os
            real = {call}
            def scarce(*arguments):
                with open("calls", "a") as calls:
                    if calls.tell() >= {allowed}:
                        raise BlockingIOError(errno.EAGAIN, "none left")
                    calls.write(".")
                return real(*arguments)
            {call} = scarce
            from headway.cli.main import start
            start()
        """
        (tmp_path / "calls").write_text("")
        done = subprocess.run([*python(code), "run", "sh", "-c", SCRIPT], capture_output=True, cwd=tmp_path, timeout=30)
        assert (done.returncode, done.stdout, done.stderr.count(b"unwatched")) == (5, b"out\n", 1)


def test_headway_is_uninstalled_while_the_command_runs(tmp_path, home):
    for name in ("cli", "core"):
        shutil.copytree(Path(__file__).parents[3] / name, tmp_path / "headway" / name)
    code = "import sys; sys.path.insert(0, '.'); import os; sys.path[0] = os.getcwd(); from headway.cli.main import start; start()"
    script = f"rm -r headway; echo data; {SCRIPT}"
    done = subprocess.run(
        [sys.executable, "-S", "-c", code, "run", "sh", "-c", script], capture_output=True, cwd=tmp_path
    )
    assert (done.returncode, done.stdout, done.stderr.count(b"unwatched")) == (5, b"data\nout\n", 1)
    assert b"Traceback" not in done.stderr
    assert not list(Path(home.spools).glob("*.data"))


def test_a_slow_pattern_neither_holds_the_status_back_nor_passes_in_silence(headway):
    script = "yes 'request handled in good order, request handled in good order request handled' | head -c 30000000"
    done = headway("run", "--tag=job", r"--fail-on=(\w+,? )+(failed|died)", "sh", "-c", f"{script} >&2", text=False)
    assert (done.returncode, len(done.stderr)) == (0, 30000000)
    assert "--fail-on" in wait_until(lambda: headway.json("show", "job")["blind"])[0]["reason"]


def test_the_status_outlives_a_killed_relay(headway, engine, tmp_path):
    run = headway.start("run", "--tag=job", "sh", "-c", "touch up; until [ -e go ]; do sleep 0.05; done; exit 5")
    wait_until(lambda: (tmp_path / "up").exists() and psutil.Process(run.pid).cwd() == "/")
    os.kill(engine.job("job").runner_pid, signal.SIGKILL)
    (tmp_path / "go").touch()
    assert run.wait(20) == 5


def test_a_caller_that_reads_only_after_the_exit_does_not_hang(headway):
    code = "import os, time\nfor _ in range(12): os.write(1, b'x' * 4097); time.sleep(0.01)\nos.write(1, b'x' * 8192)"
    run = headway.start("run", "--", *python(code), stdout=subprocess.PIPE)
    assert run.wait(20) == 0 and len(run.stdout.read()) == 12 * 4097 + 8192


def test_the_commands_cpu_time_counts_for_its_caller(headway):
    run = headway.start("run", "--", *python("import time\nwhile time.process_time() < 0.5: pass"))
    usage = os.wait4(run.pid, 0)[2]
    assert usage.ru_utime + usage.ru_stime > 0.5


def test_a_signal_that_comes_while_the_job_is_armed_keeps_the_command_from_running(headway, engine, tmp_path):
    with engine.store.database:
        run = headway.start("run", "touch", "ran")
        wait_until(psutil.Process(run.pid).children)
        run.terminate()
    assert run.wait(20) == -signal.SIGTERM and not (tmp_path / "ran").exists()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_background_child_stays_within_reach_of_the_callers_group(headway, number):
    run = headway.start("run", "sh", "-c", "sleep 99 >&- 2>&- & echo $!", stdout=subprocess.PIPE)
    child = int(run.communicate()[0])
    os.killpg(run.pid, number)
    wait_until(lambda: not is_alive(child))
