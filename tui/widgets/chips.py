"""One-line rows of things to click: key hints, and a choice among a few options."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message

from ..format.spans import Line, toned, width_of
from .canvas import Canvas

Hint = tuple[str, str, str]  # key, label, action


class Chips(Canvas):
    def chips(self, width: int) -> Mapping[str, Line]:
        raise NotImplementedError

    async def pick(self, name: str) -> None:
        raise NotImplementedError

    def rows(self, width: int, height: int) -> Sequence[Line]:
        return [[span for chip in self.chips(width).values() for span in chip]]

    async def on_click(self, event: events.Click) -> None:
        edge = self.gutter.left
        for name, chip in self.chips(self.size.width).items():
            edge += width_of(chip)
            if event.x < edge:
                await self.pick(name)
                return


class KeyBar(Chips):
    """The keys that work now. Where they do not all fit, the last two stay."""

    _hints: Sequence[Hint] = ()

    def show(self, hints: Sequence[Hint]) -> None:
        self._hints = hints
        self.paint()

    def chips(self, width: int) -> Mapping[str, Line]:
        chips = [(action, [(f" {key}", "key"), (f" {label} ", "")]) for key, label, action in self._hints]
        while len(chips) > 2 and sum(width_of(chip) for _, chip in chips) > width:
            del chips[-3]
        return dict(chips)

    async def pick(self, name: str) -> None:
        # Run by the app, as a key's action is: this widget may be gone before the action ends.
        self.app.call_later(self.app.run_action, name, self.screen)


class Choice(Chips, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("left", "step(-1)"), Binding("right", "step(1)")]

    class Changed(Message):
        """The user picked an option."""

    def __init__(self, options: Mapping[str, Line] | None = None, *, id: str) -> None:
        super().__init__(id=id)
        self.options = options or {}
        self.value = next(iter(self.options), "")

    def offer(self, options: Mapping[str, Line], value: str) -> None:
        self.options, self.value = options, value if value in options else next(iter(options))
        self.paint()

    def chips(self, width: int) -> Mapping[str, Line]:
        tone = "chosen" if self.has_focus else "selected bold"
        return {
            name: toned([("›", ""), *label, (" ", "")], tone) if name == self.value else [(" ", ""), *label, (" ", "")]
            for name, label in self.options.items()
        }

    async def pick(self, name: str) -> None:
        self.value = name
        self.paint()
        self.post_message(self.Changed())

    async def action_step(self, by: int) -> None:
        names = list(self.options)
        await self.pick(names[(names.index(self.value) + by) % len(names)])

    def watch_has_focus(self, _has_focus: bool) -> None:
        super().watch_has_focus(_has_focus)
        self.paint()


def plain_options(*names: str) -> dict[str, Line]:
    return {name: [(name, "")] for name in names}
