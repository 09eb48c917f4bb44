"""Classes and their thresholds."""

from __future__ import annotations

from collections.abc import Mapping

from ..errors import UsageError
from ..text.durations import FORMS, parse_duration

THRESHOLDS: Mapping[str, float] = {
    "fast": 180,
    "ordinary": 300,
    "heavy": 600,
    "delegated": 900,
    "marathon": 1800,
    "image": 180,
}
DEFAULT_CLASS = "ordinary"
LONGEST_SECONDS = 10 * 365 * 86400


def check_seconds(value: object, name: str, *, may_be_zero: bool = False) -> float:
    """A number, or a duration as text, in seconds."""
    seconds = parse_duration(value) if isinstance(value, str) else value
    if type(seconds) is not bool and isinstance(seconds, int | float):  # noqa: SIM102
        if 0 < seconds <= LONGEST_SECONDS or (may_be_zero and seconds == 0):
            return seconds
    least = "of 0 or more" if may_be_zero else "above 0"
    raise UsageError(f"{name} must be a duration {least} and within ten years, {FORMS}; not {value!r}")


def classify(job_class: str | None, seconds: float | str | None, thresholds: Mapping[str, float]) -> tuple[str, float]:
    """The class and threshold that the two flags mean together."""
    if job_class is not None and job_class not in thresholds:
        raise UsageError(f"unknown class {job_class!r}; choose from {', '.join(thresholds)}")
    if seconds is None:
        job_class = job_class or DEFAULT_CLASS
        return job_class, thresholds[job_class]
    seconds = check_seconds(seconds, "the threshold (-t, timeout_seconds)")
    # A hard limit is never taken by accident.
    matches = (name for name, value in thresholds.items() if value == seconds and name != "image")
    return job_class or next(matches, "custom"), seconds
