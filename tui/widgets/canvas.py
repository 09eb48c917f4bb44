"""Widgets that draw spans. They build only the rows in view, and repaint only those that changed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import ClassVar

from rich.segment import Segment
from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Region, Size
from textual.strip import Strip
from textual.widget import Widget

from ...core.text.printable import printable
from ..format.spans import Line, fit
from ..palette import styles_of

FAR = 10**9


class Canvas(Widget):
    ALLOW_SELECT = False
    _rows: Sequence[Line] = ()
    _rows_size = Size()
    _captions: tuple[object, object] = ("", "")

    def rows(self, width: int, height: int) -> Sequence[Line]:
        raise NotImplementedError

    def paint(self) -> None:
        """Call it when what `rows` draws from has changed."""
        before, size = self._rows, self.size
        self._rows_size, self._rows = size, self.rows(*size) if size else ()
        changed = [y for y in range(size.height) if before[y : y + 1] != self._rows[y : y + 1]]
        if changed:
            self.refresh(*(Region(0, y, size.width, 1) for y in changed))

    def caption(self, title: str | Content, subtitle: str | Content = "") -> None:
        if (title, subtitle) != self._captions:
            self._captions = (title, subtitle)
            self.border_title, self.border_subtitle = map(literal, self._captions)

    def render_line(self, y: int) -> Strip:
        if self._rows_size != (size := self.size):
            self._rows_size, self._rows = size, self.rows(*size)
        style_of, width = styles_of(self.app, self.visual_style.rich_style), size.width
        line = fit(self._rows[y] if y < len(self._rows) else [], width)
        return Strip([Segment(text, style_of(tones)) for text, tones in line if text], width)


class Scroller(Canvas):
    """Rows from `top` on, with a thumb in the last column when there are more than fit."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)"),
        Binding("down,j", "move(1)"),
        Binding("pageup", "page(-1)"),
        Binding("pagedown", "page(1)"),
        Binding("home,g", f"move(-{FAR})"),
        Binding("end,G", f"move({FAR})"),
    ]
    top = 0

    def count(self, width: int) -> int:
        raise NotImplementedError

    def row(self, index: int, width: int) -> Line:
        raise NotImplementedError

    def indexes(self, height: int) -> Sequence[int]:
        """Of the rows in view, if there are enough."""
        return range(self.top, self.top + height)

    def rows(self, width: int, height: int) -> Sequence[Line]:
        count = self.count(width - 1)
        self.top = max(0, min(self.top, count - height))
        rows = [self.row(index, width - 1) for index in self.indexes(height) if index < count]
        if 0 < height < count:
            length = max(1, height * height // count)
            start = self.top * (height - length) // (count - height)
            for y in range(start, start + length):
                rows[y] = [*fit(rows[y], width - 1), ("▐", "rule")]
        return rows

    def action_move(self, rows: int) -> None:
        self.top += rows
        self.paint()

    def action_page(self, pages: int) -> None:
        self.action_move(pages * max(1, self.size.height - 1))

    def on_mouse_scroll_down(self, _: events.MouseScrollDown) -> None:
        self.action_move(1)

    def on_mouse_scroll_up(self, _: events.MouseScrollUp) -> None:
        self.action_move(-1)


class Page(Scroller):
    """Text that is laid out afresh for each width."""

    _lines: Sequence[Line] = ()
    _width: int | None = None
    _write: Callable[[int], Sequence[Line]] | None = None

    def show(self, write: Callable[[int], Sequence[Line]]) -> None:
        before, self._write, self._width = len(self._lines), write, None
        self.paint()
        if self.styles.is_auto_height and (not self.size or len(self._lines) != before):
            self.refresh(layout=True)

    def count(self, width: int) -> int:
        if self._write and width != self._width:
            self._width, self._lines = width, self._write(width)
        return len(self._lines)

    def row(self, index: int, width: int) -> Line:
        return self._lines[index]

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return self.count(width - 1)


def literal(text: str | Content) -> Content:
    """For the places where Textual would read a string as markup."""
    return text if isinstance(text, Content) else Content(printable(text))
