"""Frames of Python stacks, for people."""

from __future__ import annotations

import os
import re


def is_library_file(file: str) -> bool:
    return "/site-packages/" in file or "/dist-packages/" in file


def is_own_file(file: str) -> bool:
    """Neither a library's, nor Python's own, nor a script that only starts an installed program."""
    return not (is_library_file(file) or re.search(r"^<frozen |/lib(?:64)?/python3[^/]*/|/bin/[^/.]+$", file))


def place_of(function: str, file: str, line: int) -> str:
    return f"{function} ({os.path.basename(file)}:{line})"
