"""What happened to a job that has ended."""

from __future__ import annotations

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical

from ...core.model import Job
from ..data.frame import Frame
from ..keys import job_bindings
from ..widgets.canvas import Page, literal
from ..widgets.chips import KeyBar
from .briefing import history
from .dialog import Dialog
from .host import Host


class Story(Page, can_focus=True):
    pass


class EndedScreen(Dialog[None]):
    FIRST_FOCUS = "Story"
    BINDINGS: ClassVar[list[BindingType]] = job_bindings()

    def __init__(self, console: Host, job: Job) -> None:
        super().__init__()
        self._host, self.job = console, job
        self._story, self._keys = Story(id="facts"), KeyBar()

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_title = literal(f"What happened · {self.job.tag}")
            yield from (self._story, self._keys)

    def on_mount(self) -> None:
        self.show_frame(self._host.frame)
        self._host.refresh_soon()

    def show_frame(self, frame: Frame) -> None:
        if (detail := frame.detail) and detail.job.id == self.job.id:
            self._story.show(lambda width: history(frame, detail, width, self._story.size.height))
            stacks = [("x", "stacks", "app.stacks")] if detail.look.diagnosis and detail.look.diagnosis.stacks else []
            self._keys.show([("l", "all output", "app.logs"), *stacks, ("esc", "close", "leave")])
