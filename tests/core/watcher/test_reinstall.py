"""A reinstall or an upgrade does not lose the watcher."""

import fcntl
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from headway.core.launcher.start import watcher_state
from headway.core.model import ArmRequest
from headway.core.policy.decision import Decision
from headway.core.system import identity
from headway.core.wiring import open_engine
from support import is_alive, wait_until

pytestmark = pytest.mark.slow

OLD_WATCHER = """
import fcntl, os, signal, sys
lock = open(sys.argv[1], "w")
fcntl.flock(lock, fcntl.LOCK_EX)
print("0.1.0", os.getpid(), file=lock, flush=True)
signal.pause()
"""


def arm_quietly(home, tag, **changes):
    engine = open_engine(home, "test", starts_watcher=False)
    job = engine.arm(ArmRequest(tag=tag, timeout_seconds=0.2)).job
    engine._apply(job.id, [lambda job, _: Decision(job=job.replace(**changes))])
    engine.close()


def test_it_watches_while_its_files_are_gone_and_gives_way_only_to_code_that_works(install, home, store, inbox):
    told = inbox(home.path)
    install("arm")
    pid = watcher_state(home).pid
    shutil.rmtree(install.site / "headway")
    arm_quietly(home, "in-the-gap")
    assert wait_until(told) == ["in-the-gap"]

    install.add_headway(install.site)
    with (install.site / "headway/core/watcher/upgrade.py").open("a") as code:
        code.write("import missing_library\n")
    wait_until(lambda: "does not work" in Path(home.watcher_log).read_text())
    assert watcher_state(home).pid == pid

    (install.site / "missing_library.py").write_text("")
    (install.site / "headway/core/__init__.py").write_text('VERSION = "9.0.0"\n')
    wait_until(lambda: watcher_state(home).version == "9.0.0")
    arm_quietly(home, "after")
    assert wait_until(lambda: told()[1:]) == ["after"] and watcher_state(home).pid == pid


def test_a_watcher_of_release_one_is_replaced_and_its_jobs_are_watched(headway, home, store, spawn, tmp_path):
    package = tmp_path / "old" / "headway" / "core"
    package.mkdir(parents=True)
    for folder in (package, package.parent):
        (folder / "__init__.py").touch()
    (package / "watcher.py").write_text(OLD_WATCHER)
    name = identity.namespace()
    argv = [sys.executable, "-P", "-m", "headway.core.watcher", home.watcher_lock(name)]
    old = spawn(argv, env={"PYTHONPATH": str(tmp_path / "old")})
    wait_until(lambda: watcher_state(home, name).pid)
    arm_quietly(home, "old", place="")
    new = headway.json("status")["watcher_pid"]
    wait_until(lambda: store.jobs.by_tag("old").state == "stalled")
    assert not is_alive(old.pid) and watcher_state(home, name).pid == new


def test_release_one_may_start_this_releases_watcher(home, store, spawn):
    arm_quietly(home, "old", place="")
    with open(home.watcher_lock(identity.namespace()), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        script = 'exec 3>&0 </dev/null; echo 0.1.0 $$ >&3; exec "$@"'
        argv = [sys.executable, "-P", "-m", "headway.core.watcher", home.path, home.path]
        spawn(["sh", "-c", script, "sh", *argv], stdin=lock, stdout=subprocess.DEVNULL)
    wait_until(lambda: store.jobs.by_tag("old").state == "stalled", timeout=8)
