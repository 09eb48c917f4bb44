"""What must be noted at the moment of arming, since the first sample comes a little later."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..home import Home
    from ..model import Job

ITEMS_KEY = "Items"


def at_arming(job: Job) -> dict[str, Any]:
    baselines: dict[str, Any] = {}
    for path in job.logs:
        if found := stat_or_none(path):
            baselines[log_key(path)] = baselines[pattern_key(path)] = [found.st_ino, found.st_size]
    if stale := {path: signature(found) for path in job.expect if (found := stat_or_none(path))}:
        baselines[ITEMS_KEY] = {"stale": stale}
    return baselines


def text_files(job: Job, home: Home) -> list[tuple[str, str]]:
    """The source's name and the path of each file that is judged as text."""
    outputs = [home.spool(job.id), *job.outputs] if job.runner_pid else []
    return [("output", path) for path in outputs] + [("logs", path) for path in job.logs]


def log_key(path: str) -> str:
    return f"log {path}"


def pattern_key(path: str) -> str:
    return f"fail-on {path}"


def signature(found: os.stat_result) -> list[int]:
    return [found.st_ino, found.st_size, found.st_mtime_ns]


def stat_or_none(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except OSError:
        return None
