"""Where a bash script stands. Before it starts a command, bash seeks its script's descriptor to that command's end."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress

from ..base.files import read_range
from ..processes.tree import Member
from ..system.interface import System
from ..system.values import Blind

SCRIPT_FD = 255
LARGEST_SCRIPT = 1 << 20


def place_in_script(system: System, line: Iterable[Member]) -> str | None:
    """Of the nearest script in a line of ancestors. In a loop, it is the loop's end; in a function, its call."""
    for member in line:
        with suppress(Blind, OSError):
            script, file = system.descriptor(member.pid, SCRIPT_FD), system.open_file(member.pid, SCRIPT_FD)
            if script and script.kind == "file" and file and 0 < file.offset <= LARGEST_SCRIPT and _is_bash(member):
                text = read_range(system.path_of(member.pid, SCRIPT_FD), 0, file.offset)
                return f"the command that ends at {os.path.basename(script.path)}:{len(text.splitlines())}"
    return None


def _is_bash(member: Member) -> bool:
    return any(os.path.basename(word) == "bash" for word in member.command[:1])
