"""The filter's field, in the key bar's place. The jobs narrow as it is typed."""

from __future__ import annotations

from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from .dialog import Dialog, TextField, labelled


class FilterScreen(Dialog[None]):
    FIRST_FOCUS = "#search"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter,down", "keep", priority=True)]

    def __init__(self, search: str, apply: Callable[[str], None]) -> None:
        super().__init__()
        self._apply = apply
        self._field = TextField(
            search, placeholder="command, folder, tag or state; enter keeps, esc clears", id="search"
        )

    def compose(self) -> ComposeResult:
        yield labelled(" Filter", self._field)

    def on_mount(self) -> None:
        self._field.select_all()  # so that typing starts a new filter

    def on_input_changed(self) -> None:
        if self.is_active:
            self._apply(self._field.value)

    def action_keep(self) -> None:
        self._apply(self._field.value)
        self.close()

    def action_leave(self) -> None:
        self._apply("")
        self.close()
