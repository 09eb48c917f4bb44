"""The other commands, on a store of the usual size and on one of ten times that."""

import statistics
import subprocess

from bench_console import first_paint
from measure import BARE_PYTHON, Result, fill, scratch_home, seconds

from headway.core.wiring import open_engine
from support import HEADWAY

ONLY_BY_NAME = True
SIZES = ((10_000, 100_000), (100_000, 1_000_000))  # stored jobs, and audit entries
COMMANDS = [
    "list",
    "list --all",
    "list --all --json",
    "show live",
    "incidents --all",
    "status",
    "--check",
    "wait job-5",
    "disarm job-5 --reason completed",
    "snooze live --for 5",
    "audit",
    "audit job-5",
    "audit --json",
    "audit verify",
    "suggest -- true",
    "export job-5",
    "metrics",
    "agents",
    "config",
    "completion bash",
    "run -- true",
]


def measure():
    for jobs, entries in SIZES:
        with scratch_home() as home:
            fill(home, ended=jobs, live=10)
            engine = open_engine(home, "benchmark", starts_watcher=False)
            with engine.store.database:
                for number in range(entries - engine.store.audit.count()):
                    engine.ledger.audit(
                        "heartbeat", f"job-{number % jobs}", "clock reset: one more table", engine.clock()
                    )
            engine.close()
            subprocess.run([HEADWAY, "arm", "--tag=live", "--class=marathon"], check=True, stdout=subprocess.DEVNULL)
            bare = statistics.median(seconds(BARE_PYTHON) for _ in range(20))
            for line in COMMANDS:
                first = seconds([HEADWAY, *line.split()])
                more = [seconds([HEADWAY, *line.split()]) for _ in range(4 if first < 1 else 0)]
                yield Result(f"{line}, {jobs:,} jobs", statistics.median([first, *more]) / bare, "× python -c pass")
        yield from first_paint(jobs)
