"""Headway's own lines on stderr, set apart from the command's output."""

from __future__ import annotations

import os

from ...core.sources.spool import tail_bytes
from ...core.text.printable import printable
from .channel import write_all

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from .channel import Channel


class Voice:
    def __init__(self, *, quiet: bool, stderr_file: str | None) -> None:
        self.channels: Sequence[Channel] = ()
        self._quiet, self._stderr_file = quiet, stderr_file
        self._said_unwatched = False

    def notice(self, text: str, pop_up: str | None = None, *, about_a_prompt: bool = False) -> None:
        """Text would spoil a full-screen program, or a prompt that reads key by key; they get only the pop-up."""
        if self._quiet:
            return
        channel = self._channel()
        terminal = channel and not channel.closed and channel.terminal
        if not (channel and terminal and (channel.full_screen or (about_a_prompt and terminal.is_raw()))):
            prompt = channel.open_line if channel and terminal and about_a_prompt else b""
            self.say(text, then=prompt)
        if pop_up and os.isatty(2):
            from ...core.notify.terminal import alert

            write_all(2, alert("Headway", pop_up).encode(errors="replace"), quietly=True)

    def unwatched(self, cause: str) -> None:
        if not self._said_unwatched:
            self._said_unwatched = True
            self.say(f"this job runs unwatched: {cause}")

    def say(self, text: str, then: bytes = b"") -> None:
        newline, channel = "\r\n" if os.isatty(2) else "\n", self._channel()
        mid_line = bool(self._stderr_file) and tail_bytes(self._stderr_file or "", 1) not in (b"", b"\n")
        if channel:
            mid_line, channel.open_line = bool(channel.open_line), then
        line = f"{newline * mid_line}headway: {printable(text)}{newline}"
        write_all(2, line.encode(errors="replace") + then, quietly=True)

    def _channel(self) -> Channel | None:
        return next((channel for channel in self.channels if 2 in channel.streams), None)
