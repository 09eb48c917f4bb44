"""`run` relaying 1 GB, beside `cat` on a pipe and `script` on a terminal."""

import contextlib
import os
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import psutil
from measure import Result, ratio, scratch_home, seconds

from support import HEADWAY

BLOCKS, BLOCK_BYTES = 10, 100_000_000


def on_a_terminal(argv):
    """Seconds until the command's terminal has been read to its end."""
    ours, theirs = os.openpty()
    started = time.perf_counter()
    process = subprocess.Popen(argv, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True)
    os.close(theirs)
    with contextlib.suppress(OSError):
        while os.read(ours, 1 << 20):
            pass
    assert process.wait() == 0
    os.close(ours)
    return time.perf_counter() - started


def peak_megabytes(argv):
    process, peak = psutil.Popen(argv, stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak = max([peak, *(child.memory_info().rss for child in process.children())])
        time.sleep(0.01)
    return peak / 1e6


def measure():
    with scratch_home():
        sample = Path.home() / "lines"
        lines = (
            f"{number:09} compiled one more unit of the project, with no warnings at all\n"
            for number in range(1_400_000)
        )
        sample.write_bytes("".join(lines).encode()[:BLOCK_BYTES])
        producer = ["cat", *[str(sample)] * BLOCKS]
        relayed, line = [HEADWAY, "run", "--", *producer], shlex.join(producer)
        speed = ratio(
            lambda _: seconds(f"{line} | cat | cat", shell=True),
            lambda _: seconds(f"{shlex.join(relayed)} | cat", shell=True),
            5,
        )
        yield Result("run relaying 1 GB on a pipe", speed, "× the speed of cat", at_least=0.8)
        if shutil.which("script"):
            speed = ratio(
                lambda _: on_a_terminal(["script", "-qc", line, "/dev/null"]), lambda _: on_a_terminal(relayed), 3
            )
            yield Result("run relaying 1 GB on a terminal", speed, "× the speed of script", at_least=0.8)
        growth = peak_megabytes(relayed + producer[1:] * 3) / peak_megabytes(relayed[:5])
        yield Result("run's memory, relaying 4 GB", growth, "× that for 100 MB", at_most=1.2)
