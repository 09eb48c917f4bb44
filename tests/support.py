"""Helpers that tests share."""

import contextlib
import fcntl
import json
import os
import select
import subprocess
import sys
import termios
import textwrap
import time
from pathlib import Path

import psutil

from headway.core.clock import Moment
from headway.core.system.identity import boot_id, start_time

HEADWAY = str(Path(sys.executable).with_name("headway"))
MARK = "TEST_PROCESS_MARK"
HAS_PIDFD_INFO = [int(part) for part in os.uname().release.split(".")[:2] if part.isdecimal()] >= [6, 15]


class FakeClock:
    def __init__(self, wall=1_800_000_000.0, mono=1000.0):
        self.wall, self.mono, self.boot = wall, mono, boot_id()

    def __call__(self):
        return Moment(wall=self.wall, mono=self.mono, boot=self.boot)

    def advance(self, seconds):
        self.wall += seconds
        self.mono += seconds


class Headway:
    """`headway("list")` runs a command to its end; `.json(...)` parses its answer; `.start(...)` leaves it running."""

    def __init__(self, folder, spawn):
        self.folder, self._spawn = folder, spawn

    def __call__(self, *words, **options):
        defaults = {"cwd": self.folder, "capture_output": True, "text": True, "timeout": 60}
        if "input" not in options:
            defaults["stdin"] = subprocess.DEVNULL
        return subprocess.run([HEADWAY, *map(str, words)], **defaults | options)

    def ok(self, *words, **options):
        done = self(*words, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def json(self, *words, **options):
        return json.loads(self.ok("--json", *words, **options))

    def start(self, *words, **options):
        return self._spawn([HEADWAY, *words], **options)


def wait_until(condition, timeout=20):
    """The condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


def end_marked_processes(mark, older=frozenset()):
    """Kill the processes that one test started, watchers and orphans included: they carry its mark."""
    for _ in range(20):
        found = False
        for pid in set(psutil.pids()) - older - {os.getpid()}:
            with contextlib.suppress(psutil.Error):
                if (process := psutil.Process(pid)).environ().get(MARK) == mark:
                    process.kill()
                    found = True
        if not found:
            return
        time.sleep(0.01)


class Terminal:
    """A command on a real terminal of its own, as a terminal emulator would run it."""

    def __init__(self, spawn, argv, size=(24, 80), **options):
        self.master, self.slave = os.openpty()
        termios.tcsetwinsize(self.slave, size)
        streams = {"stdin": self.slave, "stdout": self.slave, "stderr": self.slave}
        take_terminal = lambda: fcntl.ioctl(self.slave, termios.TIOCSCTTY, 0)  # noqa: E731
        self.process = spawn(argv, preexec_fn=take_terminal, **streams | options)
        self.shown = b""
        self._matched = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self.master)
        os.close(self.slave)

    def type(self, keys):
        os.write(self.master, keys.encode())

    def read(self):
        while select.select([self.master], [], [], 0)[0]:
            self.shown += os.read(self.master, 65536)
        return self.shown

    def expect(self, text):
        """Wait until the text is shown, after whatever was expected last."""
        try:
            wait_until(lambda: text.encode() in self.read()[self._matched :])
        except AssertionError:
            raise AssertionError(f"{text!r} never came; the terminal shows {self.shown[-2000:]!r}") from None
        self._matched = self.shown.index(text.encode(), self._matched) + len(text.encode())

    def finish(self):
        """The exit status, and all that was shown."""
        wait_until(lambda: self.read() is not None and self.process.poll() is not None)
        return self.process.returncode, self.read()


def python(code):
    return [sys.executable, "-c", textwrap.dedent(code)]


def is_alive(pid):
    return start_time(pid) is not None
