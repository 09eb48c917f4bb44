"""What the benchmarks share. Each `bench_*.py` has `measure()`, which yields Results; `run.py` prints them all."""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

import psutil

from headway.core.config.home import locate
from headway.core.wiring import open_engine
from support import MARK, end_marked_processes

BARE_PYTHON = [sys.executable, "-c", "pass"]


@dataclass
class Result:
    work: str
    value: float
    unit: str  # such as "× python -c pass" or "ms"
    at_most: float | None = None
    at_least: float | None = None

    @property
    def met(self):
        return (self.at_most is None or self.value <= self.at_most) and (
            self.at_least is None or self.value >= self.at_least
        )


@contextlib.contextmanager
def scratch_home():
    """A fresh HOME and Headway home in the environment; all that was started in it is ended on leaving."""
    before, mark = dict(os.environ), uuid.uuid4().hex
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for name in before:
            if name.startswith(("XDG_", "CODEX_", "CLAUDE_", "GEMINI_", "HEADWAY_")):
                del os.environ[name]
        os.environ.update({"HOME": folder, "HEADWAY_HOME": str(Path(folder, "headway")), MARK: mark})
        try:
            yield locate()
        finally:
            end_marked_processes(mark)
            os.environ.clear()
            os.environ.update(before)


def seconds(argv, **options):
    """How long one run of a command takes. It must succeed."""
    options = {"stdout": subprocess.DEVNULL, "check": True} | options
    started = time.perf_counter()
    subprocess.run(argv, **options)
    return time.perf_counter() - started


def ratio(ours, theirs, rounds=30):
    """Median over median of two timers, each given the round's number, run in turn so that both see the same load."""
    pairs = [(ours(turn), theirs(turn)) for turn in range(rounds)]
    return statistics.median(pair[0] for pair in pairs) / statistics.median(pair[1] for pair in pairs)


def against_bare_python(argv_of_round, rounds=30, **options):
    return ratio(lambda turn: seconds(argv_of_round(turn), **options), lambda _: seconds(BARE_PYTHON), rounds)


def cpu_seconds(pid):
    """A process's CPU time, exact where the system has a clock for it."""
    with contextlib.suppress(OSError):
        return time.clock_gettime((~pid << 3) | 2)
    return sum(psutil.Process(pid).cpu_times()[:2])


def fill(home, ended, live=0):
    """Store that many ended and live jobs, with two audit entries for each ended one."""
    from headway.core.config.settings import Settings
    from headway.core.model import ArmRequest
    from headway.core.notify.pending import PendingNews

    engine = open_engine(home, "benchmark", starts_watcher=False)
    with engine.store.database:
        for number in range(ended + live):
            engine.arm(ArmRequest(tag=f"job-{number}", label=f"stored job {number}", job_class="marathon"))
            if number < ended:
                engine.disarm(f"job-{number}", "completed")
        # A watcher would have seen to each end as it came.
        PendingNews(engine.store, engine.clock().wall, lambda _: Settings().notify).mark_told()
    engine.close()
