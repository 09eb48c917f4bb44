"""`why` on stuck Python processes, stacks included, beside release 0.1.0, which took none."""

import subprocess
import sys
import time

import previous
from measure import Result, ratio, scratch_home, seconds

from support import HEADWAY

POOL = "import multiprocessing as m, time; m.Pool({}).map(time.sleep, [999] * 99)"
PROGRAMS = {
    "one process": "import threading; lock = threading.Lock(); lock.acquire(); lock.acquire()",
    "a pool of 4": POOL.format(4),
    "a pool of 40": POOL.format(40),
    "500 asyncio tasks": "import asyncio as a\nasync def main(): await a.gather(*(a.Event().wait() for _ in range(500)))\na.run(main())",
}


def measure():
    old = previous.programs() / "headway"
    for name, code in PROGRAMS.items():
        with scratch_home():
            pid = str(subprocess.Popen([sys.executable, "-c", code]).pid)
            time.sleep(2)
            assert b'"frames"' in subprocess.check_output([HEADWAY, "why", pid, "--json"])
            value = ratio(
                lambda _, pid=pid: seconds([HEADWAY, "why", pid]), lambda _, pid=pid: seconds([old, "why", pid]), 5
            )
            yield Result(f"why, {name}", value, "× release 0.1.0", at_most=1.2)
