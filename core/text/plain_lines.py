"""Terminal output as plain lines, for reading all of it. Unlike a `Screen` it cuts no line and moves no cursor."""

from __future__ import annotations

import re

from .printable import ESCAPE, printable


def plain_lines(data: bytes) -> list[str]:
    """Of a line that was drawn over and over, its last state. Tabs stay."""
    text = data.decode(errors="replace")
    if "\x1b" in text:
        text = re.sub(ESCAPE, "", re.sub(r"\x1b\[[01]?G", "\r", text))
    lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []
    return [line if line.isprintable() else _plain(line) for line in lines]


def _plain(line: str) -> str:
    last = next((part for part in reversed(line.split("\r")) if part.strip()), "")
    return "\t".join(map(printable, re.sub("[^\x08]\x08|[\x07\x08]", "", last).split("\t")))
