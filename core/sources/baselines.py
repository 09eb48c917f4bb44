"""Logs' ends and items' signatures, noted at arming, since the first sample comes a little later."""

from __future__ import annotations

from typing import Any

from ..base.files import signature
from ..model import Job

ITEMS_KEY = "Items"


def at_arming(job: Job) -> dict[str, Any]:
    baselines: dict[str, Any] = {}
    if job.sandbox:
        return baselines
    for path in (*job.logs, *(file.path for file in job.output_files if file.start)):
        from .text.tail import end_position

        if position := end_position(path):
            baselines[log_key(path)] = baselines[pattern_key(path)] = position
            baselines |= {pattern_key(path, "--done-on"): position} if job.done_on else {}
    if stale := {path: found for path in job.expect if (found := signature(path))}:
        baselines[ITEMS_KEY] = {"stale": stale}
    return baselines


def log_key(path: str) -> str:
    return f"log {path}"


def pattern_key(path: str, flag: str = "--fail-on") -> str:
    return f"{flag[2:]} {path}"
