"""What the modal screens share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar, TypeVar

from textual import events
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Input, Label

from ...core.text.durations import short_duration
from ...core.text.printable import printable
from ..format.spans import Line

Result = TypeVar("Result")


class Dialog(ModalScreen[Result]):
    CSS_PATH = "dialog.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "leave"), Binding("q", "app.quit")]
    FIRST_FOCUS: ClassVar[str]

    def on_mount(self) -> None:
        self.app.clear_notifications()
        # At once, not with the first layout: keys typed ahead must already find their field.
        self.set_focus(self.query_one(self.FIRST_FOCUS))

    @property
    def focus_chain(self) -> list[Widget]:
        """In the order of composition. Textual sorts by position, which a field that has just appeared lacks."""
        focusable = (widget for widget in self.query("*") if widget.focusable)
        return [widget for widget in focusable if all(node.display for node in widget.ancestors_with_self)]

    def action_leave(self) -> None:
        self.close()

    def close(self, result: Result | None = None) -> None:
        """`dismiss` closes whichever screen is on top, even if a slow answer arrives after this one has gone."""
        if self.app.screen is self:
            self.dismiss(result)


class TextField(Input):
    def __init__(self, value: str = "", *, placeholder: str = "", id: str) -> None:
        super().__init__(value, placeholder=placeholder, id=id, compact=True, select_on_focus=False)
        self.cursor_blink = False

    def replace(self, text: str, start: int, end: int) -> None:
        # Pasted text may hold escape sequences, which Input would send to the terminal.
        super().replace(printable(text), start, end)

    def _on_paste(self, event: events.Paste) -> None:
        """Input keeps only the first line of a paste; this keeps them all."""
        event.prevent_default().stop()
        self.replace(event.text, *self.selection)

    def on_resize(self) -> None:
        # Text typed before the field had a width has scrolled it out of view.
        self.scroll_to(x=max(0, self.cursor_position - self.size.width + 1), animate=False, force=True)


def labelled(label: str, field: Widget) -> Horizontal:
    return Horizontal(Label(label), field, classes="field")


def class_options(thresholds: Mapping[str, float]) -> dict[str, Line]:
    """A hard limit needs items to expect, so class image is for the command line."""
    return {
        name: [(name, ""), (f" {short_duration(seconds)}", "muted")]
        for name, seconds in thresholds.items()
        if name != "image"
    }
