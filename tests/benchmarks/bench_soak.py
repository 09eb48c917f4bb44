"""Twenty minutes of jobs coming and going, beside one that never ends and never stops talking."""

import itertools
import subprocess
import time
from pathlib import Path

import psutil
from measure import Result, scratch_home

from headway.core.launcher.start import watcher_state
from headway.core.wiring import open_engine
from support import HEADWAY

ONLY_BY_NAME = True
MINUTES = 20
JOBS = [
    ([], "for i in 1 2 3 4 5 6; do echo row $i; sleep 0.5; done"),
    ([], "echo start; sleep 4"),
    ([], "for i in 1 2 3 4 5 6 7 8; do echo $(date) retrying, attempt $i; sleep 0.5; done; exit 1"),
    (["--fail-on=ERROR"], "seq 50000; echo ERROR; sleep 1"),
    (["--watch=out"], "mkdir -p out; for i in 1 2 3 4; do date +%N >out/$i; sleep 0.5; done"),
    (["--log=log"], "for i in 1 2 3 4; do echo row $$ $i >log; sleep 0.5; done"),
    ([], "flock lock sleep 3 & flock lock true; wait"),
]
ENDLESS = "i=0; while :; do i=$((i+1)); seq ${i}000 ${i}999; sleep 0.2; done"


def measure():
    with scratch_home() as home:
        quiet = {"cwd": Path.home(), "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        endless = subprocess.Popen(
            [HEADWAY, "run", "--tag=endless", "--timeout-seconds=8", "--", "sh", "-c", ENDLESS], **quiet
        )
        time.sleep(2)
        engine, watcher = open_engine(home, "benchmark"), psutil.Process(watcher_state(home).pid)
        readings, started = [], time.monotonic()
        for flags, script in itertools.cycle(JOBS):
            if time.monotonic() - started > MINUTES * 60:
                break
            subprocess.Popen([HEADWAY, "run", "--timeout-seconds=2", *flags, "--", "sh", "-c", script], **quiet)
            time.sleep(1)
            readings.append(
                {
                    "the watcher's memory": watcher.memory_info().rss,
                    "the watcher's descriptors": watcher.num_fds(),
                    "the watcher's threads": watcher.num_threads(),
                    "the endless job's relay's memory": psutil.Process(endless.pid).memory_info().rss,
                    "the endless job's evidence records": len(engine.store.evidence.of_job(1)),
                    "the endless job's spool": sum(path.stat().st_size for path in Path(home.spools).glob("1.*")),
                    "the write-ahead log": Path(home.store + "-wal").stat().st_size,
                }
            )
        quarter = len(readings) // 4
        for name in readings[0]:
            early, late = (
                sorted(one[name] for one in part)[len(part) * 9 // 10]
                for part in (readings[quarter : 2 * quarter], readings[-quarter:])
            )
            yield Result(f"{name}, last quarter (90th percentile)", late / early, "× the second quarter", at_most=1.1)
        ended = engine.store.jobs.count_ended()
        yield Result(
            f"the store, for each of {ended:,} ended jobs", Path(home.store).stat().st_size / ended / 1024, "KiB"
        )
        yield Result(
            "errors in the watcher's log", len(Path(home.watcher_log).read_text().splitlines()), "lines", at_most=0
        )
        yield Result("incidents of the endless job", len(engine.store.incidents.of_job(1)), "", at_most=0)
