"""The processes that the user may want to arm."""

from __future__ import annotations

import os
from typing import NamedTuple

import psutil

from ...core.processes.tree import is_headways_own
from ...core.system import identity
from ...core.text.arguments import shown_command


class Candidate(NamedTuple):
    pid: int
    started: int | None  # as `identity` gives it, to tell the process from a later one with its PID
    command: str
    started_at: float
    cpu_seconds: float


def running_processes() -> list[Candidate]:
    """The user's own, newest first, without this console and Headway's background processes."""
    found = []
    for process in psutil.process_iter(["uids", "cmdline", "create_time", "cpu_times"]):
        uids, words, times = (process.info[name] for name in ("uids", "cmdline", "cpu_times"))
        if uids and uids.real == os.getuid() and words and process.pid != os.getpid() and not is_headways_own(words):
            command = shown_command([os.path.basename(words[0]), *words[1:]], 1000)
            cpu = times.user + times.system if times else 0.0
            started_at = process.info["create_time"] or 0.0
            found.append(Candidate(process.pid, identity.start_time(process.pid), command, started_at, cpu))
    return sorted(found, key=lambda candidate: (-candidate.started_at, -candidate.pid))
