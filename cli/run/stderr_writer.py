"""Writes Headway's own lines to stderr, each on a new line whatever the command has left there."""

from __future__ import annotations

import os
import time
from contextlib import suppress

from ...core.store.spool import tail_bytes
from ...core.text.printable import printable
from .fd_operations import write_all
from .pump import Pump
from .streams import Streams

RECOVERED_SECONDS = 5.0  # without trouble, after which a job counts as watched again


class StderrWriter:
    def __init__(self, *, quiet: bool) -> None:
        self._pump: Pump | None = None
        self._file: str | None = None
        self._quiet = quiet
        self._troubled_at: float | None = None
        self.written = 0  # bytes
        self.is_on_github = os.environ.get("GITHUB_ACTIONS") == "true"

    def follow(self, streams: Streams) -> None:
        """From now on, mind what the command has left on stderr."""
        self._pump = next((pump for pump in streams.pumps if pump.destination == 2), None)
        self._file = streams.files[2].path if 2 in streams.files else None

    def notice(self, text: str, pop_up: str | None = None, *, about_a_prompt: bool = False) -> None:
        """Text would spoil a full-screen program, or a prompt that reads key by key; they get only the pop-up."""
        if self._quiet:
            return
        terminal = self._pump if os.isatty(2) else None
        if not (terminal and (terminal.full_screen or (about_a_prompt and terminal.is_raw()))):
            self.say(text, then=terminal.open_line if terminal and about_a_prompt else b"")
        if pop_up:
            self.pop_up(pop_up)

    def pop_up(self, text: str) -> None:
        if not self._quiet and os.isatty(2):
            from ...core.notify.terminal import alert

            self.write(alert("Headway", text).encode(errors="replace"))

    def annotate(self, level: str, text: str) -> None:
        """On GitHub Actions, whose runner decodes a workflow command's message."""
        if self.is_on_github and not self._quiet:
            from ...core.policy.telling import ANNOTATIONS

            self.say(text.replace("%", "%25"), prefix=ANNOTATIONS[level])

    def unwatched(self, cause: object) -> None:
        before, self._troubled_at = self._troubled_at, time.monotonic()
        if before is None:
            self.say(f"this job runs unwatched: {str(cause) or type(cause).__name__}")

    def watched(self) -> None:
        """Withdraws `unwatched`, which is called again and again for as long as its cause lasts."""
        if self._troubled_at is not None and time.monotonic() - self._troubled_at > RECOVERED_SECONDS:
            self._troubled_at = None
            self.say("this job is watched again")

    def say(self, text: str, then: bytes = b"", prefix: str = "headway: ") -> None:
        newline, mid_line = "\r\n" if os.isatty(2) else "\n", False
        if self._pump:
            mid_line, self._pump.open_line = bool(self._pump.open_line), then
        elif self._file:
            mid_line = tail_bytes(self._file, 1) not in (b"", b"\n")
        start = newline if mid_line else ""
        self.write(f"{start}{prefix}{printable(text)}{newline}".encode(errors="replace") + then)

    def write(self, data: bytes) -> None:
        self.written += len(data)
        with suppress(OSError):
            write_all(2, data)
