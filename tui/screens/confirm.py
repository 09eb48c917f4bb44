"""The question before a stop or a retry. It names the job, and Enter alone declines."""

from __future__ import annotations

from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalGroup

from ...core.model import Job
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
        Binding("n", "leave"),
    ]

    def __init__(self, job: Job, draft: Draft, effect: str) -> None:
        super().__init__()
        self._job, self._draft, self._effect = job, draft, effect
        self._choice = Choice({"no": [("Cancel", "")], "yes": [(draft.answer.capitalize(), "")]}, id="decision")

    def compose(self) -> ComposeResult:
        question, keys = Page(), KeyBar()
        with VerticalGroup(classes="dialog urgent") as box:
            box.border_title = literal(f"{self._draft.answer.capitalize()} {self._job.tag}?")
            yield from (question, self._choice, keys)
        self.call_later(question.show, self._question)
        self.call_later(keys.show, [("y", self._draft.answer, "dismiss(True)"), ("esc", "cancel", "leave")])

    def action_decide(self) -> None:
        self.close(self._choice.value == "yes")

    def on_click(self, event: events.Click) -> None:
        if event.widget is self._choice:
            self.action_decide()

    def _question(self, width: int) -> list[Line]:
        job, draft = self._job, self._draft
        if draft.answer == "stop":
            words = f"This sends {draft['signal']} to {job.tag} (pid {job.pid}) and its workers."
            return paragraph(f"{words} The job will end as {draft['reason']}, and unsaved work may be lost.", "", width)
        words = f"This {self._effect}. It runs nothing. To arm it and run a worker in one step, cancel and use:"
        return [*paragraph(words, "", width), [], *paragraph(retry_command(job), "accent", width)]
