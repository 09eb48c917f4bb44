"""A process is the same one from wherever it is seen, and one that cannot be seen has not ended."""

import json
import os
import subprocess
import sys
import time

import pytest

from headway.core import clock
from headway.core.system.identity import HIDDEN, LINUX, Start, is_running, start_time
from support import HAS_PIDFD_INFO, HEADWAY, python, wait_until

pytestmark = pytest.mark.skipif(not LINUX, reason="namespaces are Linux's")


def unshared(*flags):
    prefix = ["unshare", *([] if os.geteuid() == 0 else ["-Ur"]), *flags]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("namespaces are not allowed here")
    return prefix


@pytest.mark.parametrize("offset", ["1000", "-1"])
def test_a_time_namespace_changes_nothing_that_is_stored(offset):
    if offset == "-1":  # the namespace boots after process 1 started
        offset = str(1 - int(time.clock_gettime(time.CLOCK_BOOTTIME)))
    code = """
        import json
        from headway.core import clock
        from headway.core.system.current import this_system
        print(json.dumps([this_system().stat(1).started, clock.now().mono]))
    """
    before = clock.now().mono
    inside = [*unshared("-Tf", "--monotonic=5000", f"--boottime={offset}"), *python(code)]
    started, mono = json.loads(subprocess.check_output(inside))
    assert is_running(1, started) and before < mono < clock.now().mono


def test_which_starts_are_the_same():
    assert Start(50) == 50 and Start(50) != 51 and Start(50) == -51 and Start(-50) == 49 and Start(-50) != 52
    assert HIDDEN == 50 and Start(50) == HIDDEN and not HIDDEN < 50 and Start(50) != int(HIDDEN)
    assert is_running(os.getpid(), int(HIDDEN))


HIDES_ITSELF = (
    "import ctypes, sys; print(flush=True); input(); ctypes.CDLL(None).prctl(4, 0); print(flush=True); input()"
)
UNDER_HIDEPID = f"""
    import json, os, subprocess, sys, time
    def headway(*words):
        return subprocess.run([{HEADWAY!r}, *words], capture_output=True, text=True)
    def shown(until):
        while not until(job := json.loads(headway("show", "job", "--json").stdout)):
            time.sleep(0.05)
        return job
    job = subprocess.Popen([sys.executable, "-c", {HIDES_ITSELF!r}], stdin=-1, stdout=-1, bufsize=0)
    job.stdout.readline()
    headway("arm", "--tag=job", "--timeout-seconds=1", f"--pid={{job.pid}}")
    job.stdin.write(b"\\n")
    job.stdout.readline()
    hidden = shown(lambda job: job["outcome"] or "hidepid" in str(job["blind"]))
    job.stdin.write(b"\\n")
    job.wait()
    print(json.dumps([hidden["outcome"], shown(lambda job: job["outcome"])["outcome"]]))
"""


@pytest.mark.parametrize("level", [1, 2])
def test_a_process_that_hidepid_hides_is_blind_until_it_ends(level):
    if os.geteuid():
        pytest.skip("it takes root to mount /proc and then give up seeing all of it")
    script = f'mount -t proc -o hidepid={level},gid=65533 proc /proc && exec setpriv --bounding-set=-sys_ptrace "$@"'
    command = [*unshared("-mpf", "--kill-child"), "sh", "-c", script, "sh", *python(UNDER_HIDEPID)]
    assert json.loads(subprocess.check_output(command, timeout=30)) == [
        None,
        "completed" if HAS_PIDFD_INFO else "ended",
    ]


def test_a_process_that_has_exited_is_not_taken_for_hidden(spawn):
    process = spawn([sys.executable, "-c", ""])
    wait_until(lambda: start_time(process.pid) is None)
    process.wait()
    assert start_time(process.pid) is None
