"""The question before a stop or a retry. It names the job, and Enter alone declines."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalGroup

from ...core.model import Job
from ...core.text.printable import shorten
from ..data.answers import Draft, retry_command
from ..format.spans import Line, paragraph
from ..widgets.canvas import Page, literal
from ..widgets.chips import Choice, KeyBar
from .dialog import Dialog


class ConfirmScreen(Dialog[bool]):
    FIRST_FOCUS = "Choice"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "decide"),
        Binding("y", "dismiss(True)"),
    ]

    def __init__(self, jobs: Sequence[Job], draft: Draft, effect: str) -> None:
        super().__init__()
        self._jobs, self._draft, self._effect = jobs, draft, effect
        self._who = jobs[0].tag if len(jobs) == 1 else f"{len(jobs)} jobs"
        self._choice = Choice({"no": [("Cancel", "")], "yes": [(draft.answer.capitalize(), "")]}, id="decision")

    def compose(self) -> ComposeResult:
        question, keys = Page(), KeyBar()
        with VerticalGroup(classes="dialog urgent") as box:
            box.border_title = literal(f"{self._draft.answer.capitalize()} {self._who}?")
            yield from (question, self._choice, keys)
        self.call_later(question.show, self._question)
        self.call_later(keys.show, [("y", self._draft.answer, "dismiss(True)"), ("esc", "cancel", "leave")])

    def action_decide(self) -> None:
        self.close(self._choice.value == "yes")

    def on_click(self, event: events.Click) -> None:
        if event.widget is self._choice:
            self.action_decide()

    def _question(self, width: int) -> list[Line]:
        job, draft = self._jobs[0], self._draft
        if draft.answer == "stop":
            names = ", ".join(f"{one.tag} (pid {one.pid})" for one in self._jobs)
            whose, they = ("its", "The job") if len(self._jobs) == 1 else ("their", "They")
            words = f"This sends {draft['signal']} to {shorten(names, 300)} and {whose} workers."
            return paragraph(f"{words} {they} will end as {draft['reason']}, and unsaved work may be lost.", "", width)
        words = f"This {self._effect}. It runs nothing. To arm it and run a worker in one step, cancel and use:"
        return [*paragraph(words, "", width), [], *paragraph(retry_command(job), "accent", width)]
