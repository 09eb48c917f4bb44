"""The watcher starts from any Python, shell and environment, and keeps nothing of its starter that it can undo."""

import os
import resource
import shutil
import signal
import subprocess
import textwrap
from pathlib import Path

import psutil
import pytest

from headway.core.launcher.start import watcher_state
from headway.core.system.identity import LINUX
from support import HEADWAY, python, wait_until

ARM = "from headway.cli.main import main; main(['arm', '--tag=job', '--timeout-seconds=0.2'])"


def stalls(store):
    return wait_until(lambda: (job := store.jobs.by_tag("job")) and job.state == "stalled")


def test_a_python_without_setsid_in_posix_spawn(store):
    lacking = """
        import os
        real = os.posix_spawn
        def posix_spawn(*words, setsid=False, **options):
            if setsid:
                raise NotImplementedError("posix_spawn: setsid unavailable on this platform")
            return real(*words, **options)
        os.posix_spawn = posix_spawn
    """
    subprocess.run(python(textwrap.dedent(lacking) + ARM), check=True)
    assert stalls(store)


@pytest.mark.parametrize("shell", ["busybox", "bash"])
def test_another_shell_as_sh(shell, unshared, home, store, tmp_path):
    if not (program := shutil.which(shell)):
        pytest.skip(f"{shell} is not installed")
    (tmp_path / "profile").write_text("echo loaded >&2; exit 1")
    odd = f"env BASH_ENV={tmp_path}/profile SHELLOPTS=noexec 'BASH_FUNC_cd%%=() {{ exit; }}'"
    script = f"mount --bind {program} $(realpath /bin/sh) && {odd} {HEADWAY} arm --tag=job --timeout-seconds=0.2"
    done = subprocess.run(unshared("-m", script), capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("job\n", "")
    assert stalls(store) and Path(home.watcher_log).read_text() == ""


def test_a_variable_with_an_empty_name_and_threads_that_change_the_environment(store):
    busy = """
        import os, threading
        os.environb._data[b""] = b"x"
        def churn():
            while True:
                os.environ["PASSING"] = "1"
                del os.environ["PASSING"]
        threading.Thread(target=churn, daemon=True).start()
    """
    done = subprocess.run(python(textwrap.dedent(busy) + ARM), capture_output=True, text=True)
    assert done.stderr == "" and stalls(store)


@pytest.mark.parametrize("packed", [False, True])
def test_headway_imported_through_sys_path_watches_and_notifies(packed, install, home, inbox, tmp_path):
    told, ours, libraries = inbox(home.path), tmp_path / "ours", tmp_path / "libraries"
    shutil.rmtree(install.site)
    install.add_headway(ours)
    libraries.mkdir()
    install.add_libraries(libraries)
    (libraries / "logging.py").write_text("raise ImportError('this hides a standard module')")
    path = [shutil.make_archive(str(ours), "zip", ours) if packed else "ours", str(libraries)]
    subprocess.run([install.python, "-c", f"import sys; sys.path[:0] = {path}; {ARM}"], cwd=tmp_path, check=True)
    assert wait_until(told) == ["job"]


@pytest.mark.skipif(not LINUX, reason="it reads /proc")
def test_soft_limits_and_ignored_signals_are_undone(headway, home):
    def restrict():
        for kind, soft in ((resource.RLIMIT_NOFILE, 30), (resource.RLIMIT_CPU, 50)):
            resource.setrlimit(kind, (soft, resource.getrlimit(kind)[1]))
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGCHLD):
            signal.signal(number, signal.SIG_IGN)

    headway.ok("arm", preexec_fn=restrict)
    watcher = psutil.Process(watcher_state(home).pid)
    for kind in (resource.RLIMIT_NOFILE, resource.RLIMIT_CPU):
        assert watcher.rlimit(kind) == (resource.getrlimit(kind)[1],) * 2
    ignored = Path(f"/proc/{watcher.pid}/status").read_text().partition("SigIgn:")[2].split()[0]
    assert int(ignored, 16) & 0x7FFFFFFF == 1 << signal.SIGPIPE - 1 | 1 << signal.SIGXFSZ - 1


@pytest.mark.parametrize("restrict", [lambda: os.nice(5), lambda: resource.setrlimit(resource.RLIMIT_CPU, (99, 99))])
def test_what_may_not_be_undone_makes_a_watcher_of_its_own(restrict, headway):
    headway.ok("arm", preexec_fn=restrict)
    assert headway.json("status")["watcher_pid"] != headway.json("status", preexec_fn=restrict)["watcher_pid"]
