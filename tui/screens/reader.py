"""A long text on the whole screen, to read and to search: a job's output, or its stacks."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Awaitable, Callable, Sequence
from typing import ClassVar

from rich.cells import chop_cells
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical

from ...core.errors import HeadwayError
from ..format.spans import Line, paragraph
from ..widgets.canvas import FAR, Scroller, literal
from ..widgets.chips import KeyBar
from .dialog import Dialog, TextField, labelled

REREAD_SECONDS = 1.0
Read = Callable[[], Awaitable[tuple[Sequence[str], str]]]  # the lines, and what to say if there are none


class LongText(Scroller, can_focus=True):
    """Lines wrap, so that all of each can be read. Only those in view are laid out."""

    lines: Sequence[str] = ()
    when_empty = "Reading…"
    pattern: re.Pattern[str] | None = None
    current: int | None = None  # the line of the match that was last gone to
    _rows_of: tuple[object, int, list[tuple[int, str]]] = ((), 0, [])

    @property
    def is_at_end(self) -> bool:
        return self.top >= self.count(self.size.width - 1) - self.size.height

    def action_move(self, rows: int) -> None:
        self.current = None if rows >= FAR else self.current  # at the end, a log is followed again
        super().action_move(rows)

    def reveal(self, line: int) -> None:
        self.current = line
        self.top = bisect_left(self._wrapped(self.size.width - 1), (line, "")) - self.size.height // 3
        self.paint()

    def first_in_view(self) -> int:
        rows = self._wrapped(self.size.width - 1)
        return rows[min(self.top, len(rows) - 1)][0] if rows else 0

    def count(self, width: int) -> int:
        return len(self._wrapped(width))

    def rows(self, width: int, height: int) -> Sequence[Line]:
        return super().rows(width, height) if self.lines else paragraph(self.when_empty, "muted", width)

    def row(self, index: int, width: int) -> Line:
        line, text = self._wrapped(width)[index]
        parts = self.pattern.split(text) if self.pattern else [text]
        plain, found = ("selected", "chosen") if line == self.current else ("", "warn bold")
        return [(part, found if at % 2 else plain) for at, part in enumerate(parts)]

    def _wrapped(self, width: int) -> list[tuple[int, str]]:
        if self._rows_of[0] is not self.lines or self._rows_of[1] != width:
            rows, room = [], max(8, width)
            for number, line in enumerate(self.lines):
                line = line.expandtabs()
                if line.isascii():
                    rows += [(number, line[at : at + room]) for at in range(0, len(line) or 1, room)]
                else:
                    rows += [(number, part) for part in chop_cells(line, room)]
            self._rows_of = (self.lines, width, rows)
        return self._rows_of[2]


class ReaderScreen(Dialog[None]):
    FIRST_FOCUS = "LongText"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "ask"),
        Binding("enter", "find", priority=True),
        Binding("n", "step(1)"),
        Binding("p", "step(-1)"),
    ]

    def __init__(self, title: str, read: Read, *, is_log: bool) -> None:
        """A log opens at its end, and grows for as long as that is in view."""
        super().__init__()
        self._read, self._is_log = read, is_log
        self._text, self._keys = LongText(), KeyBar()
        self._field = TextField(placeholder="text to find, in any case", id="search")
        self._asking = labelled("Find", self._field)
        self._box = Vertical(self._text, self._asking, self._keys, classes="dialog")
        self._box.border_title, self._asking.display = literal(title), False
        self._matches: list[int] = []

    def compose(self) -> ComposeResult:
        yield self._box

    def on_mount(self) -> None:
        self._show_keys()
        self._load()
        if self._is_log:
            self.set_interval(REREAD_SECONDS, self._load)

    def action_ask(self) -> None:
        self._asking.display, self._field.value = True, ""
        self.set_focus(self._field)
        self._show_keys()

    def action_find(self) -> None:
        if not self._asking.display:
            return
        self._stop_asking()
        words = self._field.value
        self._text.pattern, self._text.current = re.compile(f"({re.escape(words)})", re.I) if words else None, None
        self._search()
        # The first error of a build is the one that matters.
        self._go_to(0)

    def action_step(self, by: int) -> None:
        current = self._text.current
        at = bisect_left(self._matches, self._text.first_in_view() if current is None else current)
        self._go_to(at + by if current is not None or by < 0 else at)

    def action_to(self, end: int) -> None:
        self._text.action_move(end * FAR)

    def action_leave(self) -> None:
        if self._asking.display:
            self._stop_asking()
        else:
            self.close()

    @work(group="reading")
    async def _load(self) -> None:
        text = self._text
        if text.lines and (not text.is_at_end or text.current is not None):
            return
        try:
            lines, text.when_empty = await self._read()
        except (HeadwayError, OSError) as error:
            lines, text.when_empty = (), f"It cannot be read: {error}"
        if lines != text.lines:
            is_first, text.lines, text.top = not text.lines, lines, FAR if self._is_log else 0
            self._search()
            if is_first and self._matches:
                self._go_to(0)
        text.paint()
        self._show_keys()

    def _search(self) -> None:
        pattern = self._text.pattern
        self._matches = [at for at, line in enumerate(self._text.lines) if pattern.search(line)] if pattern else []

    def _go_to(self, match: int) -> None:
        if self._matches:
            self._text.reveal(self._matches[match % len(self._matches)])
        self._text.paint()
        self._show_keys()

    def _stop_asking(self) -> None:
        self._asking.display = False
        self.set_focus(self._text)
        self._show_keys()

    def _show_keys(self) -> None:
        text, count = self._text, len(self._matches)
        place = f"match {bisect_left(self._matches, text.current or 0) + 1:,} of {count:,}" if count else "no match"
        self._box.border_subtitle = f"{len(text.lines):,} lines" + (f" · {place}" if text.pattern else "")
        if self._asking.display:
            self._keys.show([("enter", "find", "find"), ("esc", "back", "leave")])
            return
        steps = [("n", "next", "step(1)"), ("p", "previous", "step(-1)")] if count else []
        ends = [("g", "top", "to(-1)"), ("G", "end", "to(1)")]
        self._keys.show([("/", "find", "ask"), *steps, *ends, ("esc", "close", "leave")])
