"""Times, sizes and counts for people."""

from __future__ import annotations

import humanize

from .pace import Pace


def duration(seconds: float) -> str:
    """Exact enough to act on: "4 minutes and 10 seconds"."""
    if seconds < 1:
        return f"{seconds:.1f} seconds" if seconds >= 0.05 else f"{seconds * 1000:.0f} ms"
    if seconds >= 3600:
        return humanize.precisedelta(int(seconds // 60 * 60), minimum_unit="minutes", format="%d")
    return humanize.precisedelta(int(seconds), format="%d")


def ago(seconds: float) -> str:
    """A casual age: "2 minutes ago"."""
    return humanize.naturaltime(seconds) if seconds >= 1 else "just now"


def stopwatch(seconds: float) -> str:
    """For columns that tick: "10:04", "2:10:04"."""
    minutes, second = divmod(int(seconds), 60)
    hours, minute = divmod(minutes, 60)
    return f"{hours}:{minute:02}:{second:02}" if hours else f"{minute}:{second:02}"


def size(count: float, form: str = "%.1f") -> str:
    return humanize.naturalsize(count, binary=True, format=form)


def plural(count: int, noun: str, many: str | None = None) -> str:
    return f"{humanize.intcomma(count)} {noun if count == 1 else many or noun + 's'}"


def quantity(value: float, unit: str) -> str:
    if unit == "bytes":
        return size(value)
    return (humanize.intcomma(round(value)) if value >= 100 else f"{value:.3g}") + unit


def describe_pace(pace: Pace) -> str:
    """Such as "41 of 900, 2/s, 7 minutes left"."""
    parts = [quantity(pace.done, pace.unit)]
    if pace.total is not None and pace.unit != "%":
        parts[0] += f" of {quantity(pace.total, pace.unit)}"
    if pace.rate:
        parts.append(f"{quantity(pace.rate, pace.unit)}/s")
    if pace.eta_seconds is not None:
        parts.append(f"{humanize.naturaldelta(min(pace.eta_seconds, 1e10))} left")
    return ", ".join(parts)
