"""A terminal's modes, apart from what belongs to the device: its speed and framing, and EXTPROC."""

from __future__ import annotations

import sys
import termios
from typing import Any

IFLAG, OFLAG, LFLAG, CC = range(4)
# With this, a pty passes its input on untouched: no echo, editing or signals. Python's termios lacks the name.
EXTPROC = 0o200000 if sys.platform == "linux" else 0x800


def modes_of(terminal: int) -> list[Any]:
    iflag, oflag, _, lflag, _, _, characters = termios.tcgetattr(terminal)
    return [iflag, oflag, lflag & ~EXTPROC, characters]


def set_modes(terminal: int, modes: list[Any]) -> None:
    _, _, cflag, lflag, ispeed, ospeed, _ = termios.tcgetattr(terminal)
    lflag = modes[LFLAG] | lflag & EXTPROC
    termios.tcsetattr(terminal, termios.TCSANOW, [modes[IFLAG], modes[OFLAG], cflag, lflag, ispeed, ospeed, modes[CC]])


def set_extproc(terminal: int) -> None:
    attributes = termios.tcgetattr(terminal)
    if not attributes[3] & EXTPROC:
        attributes[3] |= EXTPROC
        termios.tcsetattr(terminal, termios.TCSANOW, attributes)
