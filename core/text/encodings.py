"""Text files that are not UTF-8."""

from __future__ import annotations

import codecs
import re

HEAD_BYTES = 1024
# Each with its code unit's size. UTF-32's little-endian mark starts like UTF-16's, so it comes first.
WIDE = {"utf-32-le": 4, "utf-32-be": 4, "utf-16-le": 2, "utf-16-be": 2}
_BOM = "\ufeff"
_ASCII_IN_UTF_16 = rb"(?:\xff\xfe|\xfe\xff\0)?+((?:[\t-~]\0){3,}+)"


def wide_encoding(head: bytes) -> str | None:
    """Which of `WIDE` a file is in, by its byte order mark or else by the zero bytes between its first letters."""
    if b"\0" not in head and len(head) > len(codecs.BOM_UTF16):
        return None
    for encoding, unit in WIDE.items():
        start = head[: min(8, len(head) // unit) * unit].decode(encoding, "replace")
        letters = "".join(start.split())
        if start.startswith(_BOM) or (len(letters) >= 4 and max(letters) <= "\xff" and letters.isprintable()):
            return encoding
    return None


def to_utf_8(data: bytes, encoding: str) -> tuple[bytes, int]:
    """The whole characters of `data`, and how many of its bytes they take."""
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    return decoder.decode(data).replace(_BOM, "").encode(), len(data) - len(decoder.getstate()[0])


def decode_lines(data: bytes) -> tuple[str, bool]:
    """The text, and whether some of it is not UTF-8.

    A line that is not UTF-8 is read as Windows-1252, which covers Latin-1. UTF-16 that was appended to other text
    keeps its ASCII, and any other zero byte ends a line.
    """
    if b"\0" in data:
        data = re.sub(_ASCII_IN_UTF_16, lambda run: run[1][::2], data).replace(b"\0", b"\n")
    if (text := _as_utf_8(data)) is not None:
        return text.replace(_BOM, ""), False
    lines = (_as_utf_8(line) or line.decode("cp1252", "replace") for line in data.splitlines(keepends=True))
    return "".join(lines).replace(_BOM, ""), True


def _as_utf_8(data: bytes) -> str | None:
    try:
        return codecs.utf_8_decode(data, "strict", False)[0]  # a full buffer may end in the middle of a character
    except UnicodeDecodeError:
        return None
