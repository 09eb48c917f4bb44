"""Copies what a command adds to its tmux pane into its job's spool, by comparing one capture with the next.

`pipe-pane` would give the bytes themselves, but would end a pipe of the user's own.
"""

from __future__ import annotations

import math
import re
import subprocess
import time
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher

from ..store.spool import Spool
from ..system.values import Blind
from .marks import CAPTURE

TMUX_SECONDS = 1.0
_OVERWRITE = "\r\x1b[K"
# As the terminal echoes it, wherever the cursor is; not as a word in a sentence.
_CTRL_C = re.compile(r"""(?<![\s'"`(\[|=/:,])\^C|\^C$""")
# What a shell says of a job in the background. Bash translates its states, so their wide column tells.
_JOB_NOTICE = re.compile(
    r"\[\d+\][-+ ]  [^\W\d][\w ()]{19} {4,7}\S.*"
    r"|(\[\d+\]  [-+]|^\[\d+\]   ) (\d+ )?[a-z][a-z\d ()]{8,}  \S.*"  # zsh
    r"|^\(p?wd now: .*|fish: Job \d+, '.*"
)


def capture(where: Mapping[str, str | None]) -> tuple[list[str], bool] | None:
    """The rows, and whether the cursor is within the last. None for a full-screen program's. Raises Blind."""
    socket, pane = (where["tmux_server"] or "").rpartition(",")[0], where["tmux_pane"] or ""
    facts = ("display-message", "-p", "-t", pane, "#{pane_tty} #{alternate_on} #{cursor_x}")
    try:
        argv = ["tmux", "-u", "-S", socket, *facts, ";", *CAPTURE, pane]
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=TMUX_SECONDS)
        head, _, text = done.stdout.decode(errors="replace").partition("\n")
        tty, is_full_screen, column = head.split()
    except (OSError, ValueError, subprocess.TimeoutExpired):
        raise Blind("tmux does not give its pane") from None
    if tty != where["tty"]:
        raise Blind("it runs on another terminal than its tmux pane")
    return None if is_full_screen == "1" else (rows_of(text), column != "0")


class Pane:
    def __init__(self, spool: Spool, earlier: list[str] | None) -> None:
        """`earlier` are the rows that are not the job's; without them, those of the first capture."""
        self._spool, self._rows = spool, earlier
        self._is_line_open = False
        self.ctrl_c_at = -math.inf  # on the monotonic clock, when a new row last showed one

    def add(self, rows: list[str], is_open: bool) -> None:
        before, self._rows = self._rows, rows
        if before is None or before == rows:
            return
        changes = SequenceMatcher(None, before, rows, autojunk=False).get_opcodes()
        # Rows before the first that the two share come from tmux's history, as after the pane has been resized.
        first = next((at for at, change in enumerate(changes) if change[0] == "equal"), -1)
        new = [row for kind, _, _, start, end in changes[first + 1 :] if kind != "equal" for row in rows[start:end]]
        self._write(new, changes[-1][0] == "replace" and changes[-1][2] - changes[-1][1] == 1, is_open)
        if any(map(_CTRL_C.search, new)):
            self.ctrl_c_at = time.monotonic()

    def skip(self) -> None:
        """What the pane gets until the next capture is not the job's."""
        self._rows = None

    def close(self) -> None:
        self._spool.close()

    def _write(self, rows: Sequence[str], overwrites: bool, is_open: bool) -> None:
        if rows:
            lead = (_OVERWRITE if overwrites else "\n") if self._is_line_open else ""
            self._spool.write((lead + "\n".join(rows) + "\n" * (not is_open)).encode())
            self._is_line_open = is_open


def rows_of(text: str) -> list[str]:
    """Without the shell's own notices."""
    rows = ((row, _JOB_NOTICE.sub("", row)) for row in text.split("\n"))
    text = "\n".join(rest for row, rest in rows if rest or not row)
    return [row.rstrip() for row in text.rstrip().split("\n")] if text.strip() else []
