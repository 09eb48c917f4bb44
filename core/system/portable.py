"""The back end for any system, through psutil: process trees and CPU. All else is blind."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from typing import Any

import psutil

from .interface import System, T
from .values import Stat, State

_STATES: dict[str, State] = {
    "running": "running",
    "stopped": "stopped",
    "tracing-stop": "stopped",
    "disk-sleep": "disk",
    "zombie": "exited",
    "dead": "exited",
}


class Portable(System):
    counts_reaped_cpu = sys.platform != "darwin"

    def cpu(self, pid: int) -> float | None:
        return _ask(pid, lambda process: sum(process.cpu_times()[:2]), denied=0.0)

    def stat(self, pid: int) -> Stat | None:
        def read(process: Any) -> Stat:
            facts = process.as_dict(["ppid", "name", "status", "num_threads", "cpu_times", "memory_info"])
            exited = _STATES.get(facts["status"]) == "exited"
            return Stat(
                parent=facts["ppid"] or 0,
                name=facts["name"] or "?",
                state=_STATES.get(facts["status"], "sleeping"),
                started=round((_ask(pid, lambda _: steady_create_time(pid)) or 0) * 100),
                threads=facts["num_threads"] or 1,
                children_cpu=sum(facts["cpu_times"][2:4]) if facts["cpu_times"] else 0.0,
                memory_bytes=facts["memory_info"].rss if facts["memory_info"] else 0,
                group=_id_of(os.getpgid, pid),
                session=_id_of(os.getsid, pid),
                blind=None if facts["cpu_times"] or exited else "its CPU time cannot be read; it is another user's",
            )

        return _ask(pid, read)

    def pids(self) -> list[int]:
        return psutil.pids()

    def command(self, pid: int) -> list[str]:
        return _ask(pid, lambda process: process.cmdline()) or []

    def writer_of(self, path: str) -> int | None:
        for pid in self.pids():
            files = _ask(pid, lambda process: process.open_files()) or ()
            modes = {getattr(file, "mode", None) for file in files if file.path == path}
            if modes - {"r", None} or (None in modes and _lsof_shows_writing(pid, path)):
                return pid
        return None

    def _parent(self, pid: int) -> int | None:
        return _ask(pid, lambda process: process.ppid())


def steady_create_time(pid: int) -> float:
    """psutil's `create_time`, without the shift by which it follows a clock correction. Raises psutil's errors."""
    process = psutil.Process(pid)
    try:
        return process._proc.create_time(monotonic=True)  # pyright: ignore[reportAttributeAccessIssue]
    except (AttributeError, TypeError):  # a release or a system in which psutil does not shift it
        return process.create_time()


def _ask(pid: int, question: Callable[[Any], T], denied: T | None = None) -> T | None:
    try:
        return question(psutil.Process(pid))
    except psutil.AccessDenied:
        return denied
    except psutil.Error:
        return None


def _id_of(ask: Callable[[int], int], pid: int) -> int:
    try:
        return ask(pid)
    except OSError:
        return 0


def _lsof_shows_writing(pid: int, path: str) -> bool:
    """Off Linux, psutil does not say how a file was opened. Without lsof, an item's being stable has to do."""
    command = [shutil.which("lsof") or "/usr/sbin/lsof", "-w", "-Fa", "-a", "-p", str(pid), "--", path]
    try:
        listed = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=2, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return not {b"aw", b"au"}.isdisjoint(listed.stdout.split())
