"""Classes and their thresholds."""

from __future__ import annotations

from collections.abc import Mapping

from ..errors import UsageError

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


def check_seconds(value: object, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value <= LONGEST_SECONDS:
        raise UsageError(f"{name} must be a number of seconds above 0 and within ten years, not {value!r}")
    return value


def classify(job_class: str | None, seconds: float | None, thresholds: Mapping[str, float]) -> tuple[str, float]:
    """The class and threshold that the two flags mean together."""
    if job_class is not None and job_class not in thresholds:
        raise UsageError(f"unknown class {job_class!r}; choose from {', '.join(thresholds)}")
    if seconds is None:
        job_class = job_class or DEFAULT_CLASS
        return job_class, thresholds[job_class]
    check_seconds(seconds, "the threshold (--timeout-seconds)")
    # A hard limit is never taken by accident.
    matches = (name for name, value in thresholds.items() if value == seconds and name != "image")
    return job_class or next(matches, "custom"), seconds
