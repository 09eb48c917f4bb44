"""What must be noted at the moment of arming, since the first sample comes a little later."""

from __future__ import annotations

import os
from typing import Any

from ..model import Job

ITEMS_KEY = "Items"


def at_arming(job: Job) -> dict[str, Any]:
    baselines: dict[str, Any] = {}
    for path in (*job.logs, *(file.path for file in job.output_files if file.start)):
        from .text.tail import end_position

        if position := end_position(path):
            baselines[log_key(path)] = baselines[pattern_key(path)] = position
    if stale := {path: signature(found) for path in job.expect if (found := stat_or_none(path))}:
        baselines[ITEMS_KEY] = {"stale": stale}
    return baselines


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
