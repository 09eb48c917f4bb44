"""What a command's completed runs say about its normal silences."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from ..base.record import Record
from ..engine.engine import Engine
from ..model import Job
from ..policy.classes import DEFAULT_CLASS
from ..text.units import duration, plural

RECENT_RUNS = 20
ENOUGH_RUNS = 3
# The longest silence seen so far is not the longest there will be, and a false stall is the worst verdict.
MARGIN = 1.5
HELD_UP = ("input", "lock", "stopped", "disk")


class Suggestion(Record):
    job_class: str  # "custom" where no class is long enough
    timeout_seconds: float
    enough_history: bool
    reason: str


def earlier_runs(engine: Engine, command_key: str | None) -> list[Job]:
    """Newest first: the completed runs whose silences were the command's own.

    One that stalled is left out, unless most did and nothing outside held them up: then the threshold is too tight.
    """
    runs = engine.store.jobs.completed_runs(command_key, RECENT_RUNS) if command_key else []
    stalled = {run.id for run in runs if run.reviewed or run.stalled_by}
    own = {run.id for run in runs if run.id in stalled and run.stalled_by not in HELD_UP}
    left_out = stalled - own if len(own) > max(1, len(runs) / 2) else stalled
    return [run for run in runs if run.id not in left_out]


def earlier_runs_note(engine: Engine, job: Job) -> str | None:
    """Such as "3 earlier runs were silent for up to 4 minutes"; None if the job's command has none."""
    silences = [run.longest_silence for run in earlier_runs(engine, job.command_key) if run.id < job.id]
    return _fact(silences) if silences else None


def suggest(silences: Sequence[float], thresholds: Mapping[str, float]) -> Suggestion:
    """The tightest class that leaves a margin over `silences`, the longest of each run."""
    enough = len(silences) >= ENOUGH_RUNS
    needed = max(silences, default=0) * MARGIN
    default = thresholds[DEFAULT_CLASS]
    # A few runs can show that the default is too tight, but not that it is too loose.
    if not enough and needed <= default:
        job_class, seconds, ground = DEFAULT_CLASS, default, "the default"
    elif fitting := {name: limit for name, limit in thresholds.items() if limit >= needed and name != "image"}:
        job_class = min(fitting, key=fitting.__getitem__)
        seconds, ground = fitting[job_class], f"the tightest class that allows {MARGIN:g} times as long"
    else:
        job_class, seconds = "custom", math.ceil(needed / 60) * 60
        ground = f"needed, as no class allows {MARGIN:g} times as long"
    sentences = [
        _fact(silences) if silences else "This command has no completed run to learn from",
        f"A threshold of {duration(seconds)} ({job_class}) is {ground}",
    ]
    if not enough:
        sentences.insert(1, f"That is too little to go on: a suggestion needs {ENOUGH_RUNS} completed runs")
    reason = " ".join(f"{sentence}." for sentence in sentences)
    return Suggestion(job_class=job_class, timeout_seconds=seconds, enough_history=enough, reason=reason)


def _fact(silences: Sequence[float]) -> str:
    runs = plural(len(silences), "earlier run was", "earlier runs were")
    return f"{runs} silent for up to {duration(max(silences))}"
