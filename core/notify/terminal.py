"""Builds the escape sequences for a terminal's bell, and for the kind of pop-up that it supports.

A live `run` of release 0.1.0 imports `alert` from here, perhaps after an upgrade.
"""

from __future__ import annotations

import os
from collections.abc import Mapping

from ..text.printable import printable, shorten

BELL, ESC = "\a", "\x1b"
END = ESC + "\\"
LONGEST = 200  # keeps four-byte characters within OSC 99's limit on a chunk


def alert(title: str, body: str, variables: Mapping[str, str] = os.environ) -> str:
    """What to write to the terminal of a process with that environment. It draws nothing."""
    sequences = _pop_up(shorten(printable(title), LONGEST), shorten(printable(body), LONGEST), variables)
    if variables.get("TMUX"):
        sequences = [f"{ESC}Ptmux;{sequence.replace(ESC, ESC * 2)}{END}" for sequence in sequences]
    return BELL + "".join(sequences)


def _pop_up(title: str, body: str, variables: Mapping[str, str]) -> list[str]:
    term = variables.get("TERM", "")
    if term in ("dumb", "linux"):
        return []
    if term == "xterm-kitty" or "KITTY_WINDOW_ID" in variables:
        name = f"i=headway-{os.urandom(4).hex()}"  # a name used again would replace the last pop-up
        return [f"{ESC}]99;{name}:d=0;{title}{END}", f"{ESC}]99;{name}:p=body;{body}{END}"]
    if term.startswith(("foot", "rxvt")) or {"VTE_VERSION", "KONSOLE_VERSION"} & variables.keys():
        # Semicolons part this sequence's fields.
        return [f"{ESC}]777;notify;{title.replace(';', ',')};{body.replace(';', ',')}{END}"]
    text = f"{title}: {body}" if body else title
    # After "9;", a number would be read as another command, such as a progress bar.
    return [f"{ESC}]9;{' ' if text[:1].isdigit() else ''}{text}{BELL}"]
