"""Lines of text as spans, each with a tone that the theme colours. A span's text is never read as markup."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from ...core.text.printable import printable, shorten

Span = tuple[str, str]  # text, and space-separated tones from `palette`
Line = list[Span]

VERDICT_TONES = {"progress": "good", "weak": "warn", "noise": "muted", "failure": "bad"}
SEVERITY_TONES = {"review": "bad", "warning": "warn", "info": "warn"}
_BARS = "▁▂▃▄▅▆"  # a full block would merge with the row above
# Text that is printable and takes one cell a character: ASCII, and what lines and bars are drawn with.
_is_plain = re.compile("[ -~·×…─-▟○●◐]*").fullmatch
_MEASURER = Console(color_system=None)


def width_of(line: Line) -> int:
    text = "".join([text for text, _ in line])
    return len(text) if _is_plain(text) else sum(cell_len(text) for text, _ in line)


def clip(line: Line, width: int) -> Line:
    """The line made printable, and cut with an ellipsis if it is wider than `width`."""
    clipped: Line = []
    line = [(printable(text), tone) for text, tone in line]
    if width_of(line) <= width:
        return line
    for text, tone in line:
        if cell_len(text) >= width:
            return [*clipped, (set_cell_size(text, width - 1) + "…", tone)] if width > 0 else clipped
        clipped.append((text, tone))
        width -= cell_len(text)
    return clipped


def fit(line: Line, width: int) -> Line:
    """Exactly `width` cells."""
    text = "".join([text for text, _ in line])
    if (used := len(text)) > width or not _is_plain(text):
        used = width_of(line := clip(line, width))
    return [*line, (" " * (width - used), "")]


def spread(left: Line, right: Line, width: int) -> Line:
    """`right` at the right edge, where there is room for both."""
    gap = width - width_of(left) - width_of(right)
    return [*left, (" " * gap, ""), *right] if gap > 0 else left


def toned(line: Line, tone: str) -> Line:
    return [(text, f"{own} {tone}") for text, own in line]


def paragraph(text: str, tone: str, width: int, lead: Sequence[Span] = (), most: int = 12) -> list[Line]:
    """`text` wrapped to at most `most` lines, hanging from `lead`."""
    indent = width_of(list(lead))
    rows = _wrapped(text, max(8, width - indent), most)
    return [[*(lead if index == 0 else [(" " * indent, "")]), (row, tone)] for index, row in enumerate(rows)]


def gauge(share: float, width: int, tone: str) -> Line:
    filled = min(width, int(share * width))
    return [("━" * filled, tone), ("─" * (width - filled), "rule")]


def sparkline(levels: Sequence[int], width: int, tone: str) -> Line:
    """The newest `width` levels. Only a slice with no activity at all gets the lowest bar."""
    top = max(4, *levels)
    return [(_BARS[-(-level * (len(_BARS) - 1) // top)], tone if level else "rule") for level in levels[-width:]]


@lru_cache(1024)
def _wrapped(text: str, width: int, most: int) -> tuple[str, ...]:
    text = shorten(printable(text), width * (most + 1))
    if cell_len(text) <= width:
        return (text,)
    rows = [row.plain.rstrip() for row in Text(text).wrap(_MEASURER, width)]
    if len(rows) > most:
        rows[most - 1 :] = [set_cell_size(rows[most - 1], width - 1).rstrip() + "…"]
    return tuple(rows)
