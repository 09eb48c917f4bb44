"""What the kernel knows of the writes of a command under `run`: how many bytes, and where its descriptors stand."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from ...model import Job
from ...processes.job_processes import JobProcesses
from ...system.current import this_system
from ...system.identity import is_running
from ...system.own_process import WITNESS_NAME
from ...system.values import Blind


def bytes_written(job: Job) -> int | None:
    """By all that the relay has started, to any file; None if that cannot be read."""
    if not (relay := job.runner_pid) or JobProcesses(job).alive() is None or not is_running(relay, job.runner_started):
        return None
    system = this_system()
    try:
        # Twice, since one that is reaped during the walk is missed.
        return max(
            system.written_by_reaped(relay) + sum(system.io(pid).written for pid in _below(relay)) for _ in range(2)
        )
    except Blind:
        return None


def offsets_in(path: str, relay: int | None) -> list[int]:
    """Of the descriptors that can write to that file: in the processes below `relay`, or else in all."""
    system, files = this_system(), []
    for pid in _below(relay) if relay else system.pids():
        with suppress(Blind):
            files += [system.open_file(pid, fd) for fd, one in system.descriptors(pid).items() if one.path == path]
    return [file.offset for file in files if file and file.writable]


def _below(relay: int) -> Iterator[int]:
    """Each parent before its children."""
    system = this_system()
    for pid in (pids := system.children(relay, 0)):
        if (stat := system.stat(pid)) and stat.name != WITNESS_NAME:
            yield pid
            pids += system.children(pid, stat.threads)
