"""Headway's own lines on stderr, set apart from the command's output."""

from __future__ import annotations

import os

from ...core.text.printable import printable
from .channel import write_all

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from .channel import Channel


class Voice:
    def __init__(self, *, quiet: bool) -> None:
        self.channels: Sequence[Channel] = ()
        self._quiet = quiet
        self._said_unwatched = False

    def notice(self, text: str, pop_up: str | None = None) -> None:
        if not self._quiet:
            self.say(text, pop_up)

    def unwatched(self, cause: str) -> None:
        if not self._said_unwatched:
            self._said_unwatched = True
            self.say(f"this job runs unwatched: {cause}")

    def say(self, text: str, pop_up: str | None = None) -> None:
        on_terminal = os.isatty(2)
        newline = "\r\n" if on_terminal else "\n"
        line = f"headway: {printable(text)}{newline}"
        for channel in self.channels:
            if 2 in channel.streams and channel.mid_line:
                line, channel.mid_line = newline + line, False
        if pop_up and on_terminal:
            from ...core.notify.terminal import alert

            line += alert("Headway", pop_up)
        write_all(2, line.encode(errors="replace"), quietly=True)
