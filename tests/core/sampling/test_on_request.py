"""Diagnosis of processes that nobody armed, with all of Linux's facts, with Yama's, and with psutil's alone."""

import os
import subprocess

import pytest

from headway.core.model import ArmRequest
from headway.core.sampling.on_request import inspect_process
from headway.core.system.current import this_system
from headway.core.system.identity import LINUX
from headway.core.system.portable import Portable
from headway.core.watcher.scheduler import Watcher
from support import Terminal, python, wait_until

pytestmark = pytest.mark.skipif(not LINUX, reason="only Linux shows waits")
LISTENER = "server = socket.create_server(('127.0.0.1', 0))"
WAITS = {
    "sleeping": "time.sleep(99)",
    "polling": "while True: time.sleep(0.05)",
    "working": "while True: pass",
    "threads": "lock = threading.Lock(); lock.acquire(); lock.acquire()",
    "listening": f"{LISTENER}; server.accept()",
    "network": f"{LISTENER}; link = socket.create_connection(server.getsockname()); os.fork() or time.sleep(99); server.close(); link.recv(1)",
    "pipe": "os.write(os.pipe()[1], bytes(999999))",
    "lock": "first, second = open('a', 'w'), open('a'); fcntl.flock(first, 2); fcntl.flock(second, 2)",
    "stopped": "os.kill(os.getpid(), 19)",
}


def under_yama():
    system = this_system()
    system.is_kept_out = True
    return system


def blocked(spawn, code):
    process = spawn(
        python(f"import fcntl, os, socket, threading, time\nprint(flush=True)\n{code}"), stdout=subprocess.PIPE
    )
    process.stdout.readline()
    return process.pid


@pytest.mark.parametrize("system", [this_system, under_yama])
@pytest.mark.parametrize("cause", WAITS)
def test_each_cause(spawn, cause, system):
    pid = blocked(spawn, WAITS[cause])
    diagnosis = inspect_process(pid, system()).diagnosis
    is_hidden = (cause, system) == ("threads", under_yama)
    assert (diagnosis.cause, diagnosis.pid) == ("unknown" if is_hidden else cause, pid)
    assert ("headway run" in diagnosis.next_step) == (system is under_yama)
    assert f"pid {pid}" in diagnosis.summary and diagnosis.next_step


@pytest.mark.parametrize("system", [this_system, under_yama])
def test_a_prompt(spawn, system):
    with Terminal(spawn, ["sh", "-c", "printf 'Sure? '; read answer"]) as terminal:
        terminal.expect("Sure?")
        assert inspect_process(terminal.process.pid, system()).diagnosis.cause == "input"


@pytest.mark.parametrize("system", [this_system, under_yama])
def test_a_lock_names_its_file_and_who_keeps_it_after_its_taker_died(spawn, tmp_path, system):
    spawn("exec 9>the.lock; flock 9; sleep 99 & echo $! >keeper").wait()
    keeper = int((tmp_path / "keeper").read_text())
    os.kill(keeper, 19)
    waiter = spawn("flock the.lock true; :").pid
    wait_until(lambda: inspect_process(waiter, system()).diagnosis.cause == "lock")
    diagnosis = inspect_process(waiter, system()).diagnosis
    assert (diagnosis.cause, diagnosis.holder_pid) == ("lock", keeper)
    assert "the.lock" in diagnosis.summary and f"(pid {keeper}, stopped)" in diagnosis.summary
    assert diagnosis.next_step.endswith(f"kill -CONT {keeper}")


@pytest.mark.parametrize(("code", "cause"), [("working", "working"), ("stopped", "stopped"), ("lock", "unknown")])
def test_psutil_alone_gives_what_it_can_and_lists_the_rest_as_blind(spawn, code, cause):
    look = inspect_process(blocked(spawn, WAITS[code]), Portable())
    assert look.diagnosis.cause == cause and {source for source, _ in look.blind} == {"open files", "network"}


def test_psutil_alone_follows_a_tree_to_its_end(spawn, engine, clock):
    shell = spawn("sh -c 'while :; do :; done'; :")
    job = engine.arm(ArmRequest(pid=shell.pid, timeout_seconds=1)).job
    engine.store.jobs.save(job.replace(pid_started=Portable().stat(shell.pid).started))  # in psutil's own units
    watcher = Watcher(engine, Portable())
    wait_until(lambda: clock.advance(0.05) or watcher.look_at_all() or engine.store.evidence.of_job(job.id))
    assert engine.store.evidence.of_job(job.id)[0].verdict == "weak"
    assert [row.depth for row in engine.store.looks.get(job.id).processes] == [0, 1]
    shell.kill()
    wait_until(lambda: watcher.look_at_all() or not engine.job(job.tag).live)


@pytest.mark.skipif(os.geteuid() != 0, reason="it needs a second user")
def test_an_unprivileged_user_sees_its_own_processes_and_is_blind_to_roots(spawn):
    roots = spawn(["sleep", "99"]).pid
    code = f"""
        import encodings.utf_8_sig, os, subprocess
        from headway.core.sampling.on_request import inspect_process
        inspect_process(os.getppid())  # loads what it needs while the source is still readable
        os.chdir("/"); os.setgid(65534); os.setuid(65534)
        for pid in (subprocess.Popen(["sleep", "5"], stdout=subprocess.DEVNULL).pid, {roots}):
            look = inspect_process(pid)
            print(look.diagnosis.cause, *sorted(source for source, reason in look.blind if "permission" in reason))
    """
    assert subprocess.check_output(python(code), text=True) == "sleeping\nunknown network open files\n"
