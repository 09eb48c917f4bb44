"""Durations as people type them: `90`, `90s`, `10m`, `1h30m`."""

from __future__ import annotations

import re

UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
FORMS = "such as 90, 90s, 10m or 1h30m"


def parse_duration(text: str) -> float | None:
    """In seconds; None if it is no duration. A bare number may be any, so check its range."""
    try:
        seconds = float(text)
    except ValueError:
        part = r"(\d+(?:\.\d*)?|\.\d+) ?(ms|[dhms])(?:(?<=m)in)? ?"
        if len(text) > 100 or not re.fullmatch(f"(?:{part})+", text := text.strip().lower()):
            return None
        parts = re.findall(part, text)
        if (sizes := [UNITS[unit] for _, unit in parts]) != sorted(set(sizes), reverse=True):
            return None
        seconds = round(sum((float(number) * UNITS[unit] for number, unit in parts), 0.0), 6)  # or 4.1m is not 246
    return int(seconds) if seconds.is_integer() and abs(seconds) < 1e15 else seconds


def short_duration(seconds: float) -> str:
    """The form that `parse_duration` reads, with at most two units: "45s", "10m", "1h30m"."""
    if seconds < 60:
        return f"{seconds:.3g}s"
    large, small = next(pair for pair in (("d", "h"), ("h", "m"), ("m", "s")) if seconds >= UNITS[pair[0]])
    whole, rest = divmod(int(seconds), int(UNITS[large]))
    return f"{whole}{large}" + (f"{count}{small}" if (count := rest // int(UNITS[small])) else "")
