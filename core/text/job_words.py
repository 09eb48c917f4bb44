"""The words by which a person knows a job, in lists and in the console."""

from __future__ import annotations

import os

from ..model import Job

STALLS = {
    "input": "waited for input",
    "lock": "stalled on a lock",
    "network": "stalled on the network",
    "pipe": "stalled on a pipe",
    "threads": "stalled on its threads",
    "disk": "stalled on a disk",
    "stopped": "stalled while stopped",
    "sleeping": "stalled in a sleep",
    "polling": "stalled while polling",
    "listening": "stalled while listening",
    "idle": "stalled while idle",
    "working": "stalled while busy",
}


def name(job: Job) -> str:
    """Its command, after the label if it was given one. The program stands without its folder."""
    program, space, arguments = (job.command or "").partition(" ")
    command = (os.path.basename(program) if program.startswith("/") else program) + space + arguments
    if job.label in (job.program, job.tag):
        return command or job.label
    return f"{job.label}: {command}" if command and job.label not in command else command or job.label


def folder(job: Job, longest: int | None = None) -> str:
    """Where it is too long, its end."""
    path, home = job.cwd or "", os.path.expanduser("~").rstrip("/")
    if home and f"{path}/".startswith(f"{home}/"):
        path = "~" + path.removeprefix(home)
    return path if longest is None or len(path) <= longest else "…" + path[len(path) - longest + 1 :]


def terminal(job: Job) -> str:
    return f"tmux {job.tmux_pane}" if job.tmux_pane else (job.tty or "").removeprefix("/dev/")


def stall(job: Job) -> str:
    return STALLS.get(job.stalled_by, "stalled") if job.stalled_by else ""


def aftermath(job: Job) -> str:
    """What is worth knowing of an ended job, beyond its outcome."""
    return "; ".join(filter(None, (stall(job), None if job.ending == "exit status 0" else job.ending)))
