"""A list with a cursor that stays on its item when rows move."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Generic, TypeVar

from textual import events
from textual.message import Message

from ..format.spans import Line, fit, toned
from .canvas import Scroller

Item = TypeVar("Item")


class Picker(Scroller, Generic[Item], can_focus=True):
    HEADER_ROWS = 0
    items: Sequence[Item] = ()
    cursor = 0

    class Moved(Message):
        """The user moved the cursor."""

    class Opened(Message):
        """The user double-clicked an item."""

    def identity(self, item: Item) -> Hashable:
        raise NotImplementedError

    def draw(self, item: Item, width: int) -> Line:
        raise NotImplementedError

    @property
    def selected(self) -> Item | None:
        return self.items[self.cursor] if self.items else None

    def offer(self, items: Sequence[Item]) -> None:
        before, self.items = self.items, items
        if before:
            self.select(self.identity(before[self.cursor]))
        else:
            self.paint()

    def select(self, identity: Hashable) -> None:
        """Where there is no such item, the cursor stays on its row."""
        found = (index for index, item in enumerate(self.items) if self.identity(item) == identity)
        self.cursor = next(found, max(0, min(self.cursor, len(self.items) - 1)))
        self.paint()

    def count(self, width: int) -> int:
        return len(self.items)

    def row(self, index: int, width: int) -> Line:
        line = self.draw(self.items[index], width - 1)
        return (
            toned([("▌", "accent"), *fit(line, width - 1)], "selected") if index == self.cursor else [(" ", ""), *line]
        )

    def room(self) -> int:
        """How many items can be in view."""
        return self.size.height - self.HEADER_ROWS

    def pinned(self, height: int) -> int:
        """How many of the first items do not scroll."""
        return 0

    def indexes(self, height: int) -> Sequence[int]:
        pinned = max(0, self.pinned(height))
        return [*range(pinned), *range(self.top + pinned, min(self.top + height, len(self.items)))]

    def reveal_cursor(self, height: int) -> None:
        self.top = max(
            0, min(self.cursor - self.pinned(height), len(self.items) - height, max(self.top, self.cursor - height + 1))
        )

    def rows(self, width: int, height: int) -> Sequence[Line]:
        self.reveal_cursor(height)
        return super().rows(width, height)

    def action_move(self, rows: int) -> None:
        self.cursor = max(0, min(self.cursor + rows, len(self.items) - 1))
        self.paint()
        self.post_message(self.Moved())

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        y = offset.y - self.HEADER_ROWS if offset else -1
        if 0 <= y < len(indexes := self.indexes(self.room())):
            self.action_move(indexes[y] - self.cursor)
            if event.chain == 2:
                self.post_message(self.Opened())
