"""The watcher's CPU and memory, beside `top`, and how soon it stores an incident."""

import json
import os
import statistics
import subprocess
import time
from pathlib import Path

import previous
import psutil
from measure import Result, cpu_seconds, scratch_home

from headway.core.launcher.start import watcher_state
from headway.core.model import ArmRequest
from headway.core.wiring import open_engine
from support import HEADWAY, wait_until

SECONDS = 20
QUIET = "sleep 999 & sleep 999 & sleep 999 & sleep 999 & wait"
# Each prints a new line every second, and starts a process to sleep in between.
BUSY = 'sleep 999 & sleep 999 & sleep 999 & i=0; while :; do i=$((i+1)); echo "step $i"; sleep 1; done >"$HOME/$$.log"'


def arm_processes(engine, script, count, **options):
    pids = []
    for _ in range(count):
        process = subprocess.Popen(
            ["sh", "-c", script],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        pids.append(engine.arm(ArmRequest(pid=process.pid, **options)).job.pid)
    return pids


def beside_top(home):
    return beside(subprocess.Popen(["top", "-b", "-d", "2"], stdout=subprocess.DEVNULL).pid, home)


def beside(peer, home, settle=8):
    """The watcher's CPU over that process's, its share of a core in percent, and its memory before and after."""
    time.sleep(settle)
    watcher = psutil.Process(watcher_state(home).pid)
    before = cpu_seconds(watcher.pid), cpu_seconds(peer), watcher.memory_info().rss
    time.sleep(SECONDS)
    ours, theirs = cpu_seconds(watcher.pid) - before[0], cpu_seconds(peer) - before[1]
    return ours / theirs, 100 * ours / SECONDS, before[2] / 1e6, watcher.memory_info().rss / 1e6


def measure():
    with scratch_home() as home:
        engine = open_engine(home, "benchmark")
        # Most of this threshold passes during the measurement, as a job costs more when its deadline nears.
        arm_processes(engine, QUIET, 200, timeout_seconds=45)
        share, _, before, after = beside_top(home)
        yield Result("watcher CPU, 200 jobs of 5 quiet processes", share, "× top -b -d 2", at_most=0.25)
        yield Result("its memory", after, "MB", at_most=60)
        yield Result(f"its memory after {SECONDS} s more", after / before, "× before", at_most=1.05)
        yield Result("threshold passed to incident stored, worst of 20", 1000 * max(delays(engine)), "ms", at_most=250)
    with scratch_home() as home:
        for _ in range(200):
            subprocess.Popen([HEADWAY, "run", "--", "sh", "-c", QUIET], stdout=subprocess.DEVNULL)
            time.sleep(0.05)
        yield Result("watcher CPU, the same jobs under run", beside_top(home)[0], "× top -b -d 2", at_most=0.25)
    yield from busy_jobs()
    with scratch_home() as home:
        folder = Path.home() / "tree"
        for number in range(100_000):
            if number % 100 == 0:
                (inner := folder / str(number // 100)).mkdir(parents=True)
            (inner / str(number)).touch()
        open_engine(home, "benchmark").arm(ArmRequest(watch=[str(folder)]))
        subprocess.Popen(["sh", "-c", "i=0; while :; do i=$((i+1)); echo $i >7/new$i; sleep 0.1; done"], cwd=folder)
        _, percent, _, after = beside_top(home)
        yield Result("watcher CPU, a folder of 100,000 files, 10 new a second", percent, "% of a core")
        yield Result("its memory", after, "MB", at_most=60)


def busy_jobs():
    """Each release has a home of its own, and both watch the same processes at the same time."""
    old = previous.programs()
    with scratch_home() as home:
        pids = arm_processes(open_engine(home, "benchmark"), BUSY, 200)
        there = os.environ | {"HEADWAY_HOME": str(Path.home() / "old")}
        for pid in pids:
            subprocess.run([old / "headway", "arm", f"--pid={pid}"], env=there, check=True, stdout=subprocess.DEVNULL)
        peer = json.loads(subprocess.check_output([old / "headway", "status", "--json"], env=there))["watcher_pid"]
        share, percent, _, after = beside(peer, home)
        yield Result("watcher CPU, 200 busy jobs of 5 processes", share, "× release 0.1.0", at_most=0.5)
        yield Result("the same", percent, "% of a core")
        yield Result("its memory", after, "MB", at_most=60)


def delays(engine):
    """For jobs that expire among the 200 others, which expire too meanwhile: from the deadline until a reader sees the job stalled."""
    found = []
    for turn in range(20):
        sleeper = subprocess.Popen(["sleep", "99"])
        job = engine.arm(ArmRequest(pid=sleeper.pid, timeout_seconds=0.9 + turn / 50)).job
        wait_until(lambda job=job: engine.job(job.tag).state == "stalled")
        found.append(time.monotonic() - job.due_mono)
    assert statistics.median(found) >= 0
    return found
