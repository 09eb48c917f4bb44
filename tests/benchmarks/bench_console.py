"""The console on a real terminal: first paint, key to paint, idle CPU, and memory under a fast evidence stream."""

import contextlib
import fcntl
import os
import re
import select
import shutil
import statistics
import struct
import subprocess
import sys
import termios
import time

import psutil
from measure import Result, cpu_seconds, fill, ratio, scratch_home

from headway.core.launcher.start import ensure_watcher
from headway.core.model import Observation
from headway.core.policy import progress
from headway.core.wiring import open_engine
from support import HEADWAY

ROWS, COLUMNS = 40, 140
EMPTY_APP = """
from textual.app import App
class Empty(App):
    CSS = "Screen { border: round red; }"
Empty().run()
"""
# These would reach out to other hosts. Leaving them out only makes glances harder to beat.
GLANCES_OFFLINE = ("--disable-plugin", "cloud,ip,ports")
GLANCES_NO_UPDATE = "--disable-check-update"  # version 5 has neither the check nor the flag
IDLE_SECONDS = 20
STREAM_SECONDS = 20


class Window:
    def __init__(self, argv):
        self._fd, far_end = os.openpty()
        fcntl.ioctl(far_end, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
        environment = os.environ | {"TERM": "xterm-256color", "LANG": "C.UTF-8"}
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), far_end)
        self.process = subprocess.Popen(argv, env=environment, start_new_session=True, **streams)
        os.close(far_end)

    def until(self, pattern):
        seen, deadline = b"", time.monotonic() + 60
        while not re.search(pattern.encode(), seen):
            assert select.select([self._fd], [], [], max(0, deadline - time.monotonic()))[0], f"never drew {pattern}"
            seen += os.read(self._fd, 1 << 16)

    def drain(self, seconds):
        deadline = time.monotonic() + seconds
        while select.select([self._fd], [], [], max(0, deadline - time.monotonic()))[0]:
            os.read(self._fd, 1 << 16)

    def press(self, key):
        os.write(self._fd, key.encode())

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._fd)


@contextlib.contextmanager
def watched_home(ended, live):
    with scratch_home() as home:
        fill(home, ended, live)
        ensure_watcher(home)
        yield home


def window(*argv):
    return contextlib.closing(Window(argv))


def seconds_to_draw(argv, pattern):
    started = time.perf_counter()
    with window(*argv) as shown:
        shown.until(pattern)
        return time.perf_counter() - started


def first_paint(stored=10_000):
    with watched_home(ended=stored - 10, live=10):
        value = ratio(
            lambda _: seconds_to_draw([HEADWAY], f"job-{stored - 1}"),
            lambda _: seconds_to_draw([sys.executable, "-c", EMPTY_APP], "╯"),
            rounds=11,
        )
    yield Result(f"console: first paint with {stored:,} stored jobs", value, "× an empty Textual app", at_most=1.3)


def key_to_paint():
    with watched_home(ended=0, live=1000), window(HEADWAY) as console:
        console.until("job-9")
        console.drain(3)
        delays = []
        for row in range(1, 81):
            started = time.perf_counter()
            console.press("j")
            console.until(rf"▌(?:(?!│).)*?job-{row}\D")
            delays.append(1000 * (time.perf_counter() - started))
            console.drain(0.11)
    work = "console: key to paint with 1,000 live jobs"
    yield Result(f"{work}, median", statistics.median(delays), "ms", at_most=25)
    yield Result(f"{work}, 95th percentile", statistics.quantiles(delays, n=20)[-1], "ms", at_most=25)


def idle_cpu():
    glances = shutil.which("glances")
    with watched_home(ended=0, live=10), contextlib.ExitStack() as stack:
        commands = [[HEADWAY]]
        if glances:
            checks = GLANCES_NO_UPDATE in subprocess.check_output([glances, "--help"], text=True)
            commands.append([glances, *GLANCES_OFFLINE, *[GLANCES_NO_UPDATE] * checks])
        windows = [stack.enter_context(window(*argv)) for argv in commands]

        def cpu_after(seconds):
            for _ in range(seconds * 10 // len(windows)):
                for one in windows:
                    one.drain(0.1)
            return [cpu_seconds(one.process.pid) for one in windows]

        before = cpu_after(8)
        used = [end - start for start, end in zip(before, cpu_after(IDLE_SECONDS), strict=True)]
    yield Result("console: idle CPU with 10 jobs", 100 * used[0] / IDLE_SECONDS, "% of a core")
    if glances:
        yield Result("console: idle CPU with 10 jobs", used[0] / used[1], "× glances", at_most=0.5)
    else:
        print("console: glances is not on PATH, so idle CPU was not compared with it", flush=True)


def memory():
    with watched_home(ended=0, live=10) as home, window(HEADWAY) as console:
        engine, written, sizes = open_engine(home, "benchmark", starts_watcher=False), 0, []
        console.until("job-9")
        for _ in range(3):
            deadline = time.monotonic() + STREAM_SECONDS
            while time.monotonic() < deadline:
                written += 1
                seen = Observation(source="output", verdict="progress", text=f"compiled unit {written} " * 5)
                engine._apply(1 + written % 10, [lambda job, now, seen=seen: progress.observe(job, seen, now)])
                console.drain(0.001)
            sizes.append(psutil.Process(console.process.pid).memory_info().rss)
        engine.close()
    work = f"console: memory after {written:,} evidence records"
    yield Result(work, sizes[-1] / sizes[0], "× that after a third", at_most=1.1)
    yield Result(work, sizes[-1] / 2**20, "MiB")


def measure():
    for benchmark in (first_paint, key_to_paint, idle_cpu, memory):
        yield from benchmark()
