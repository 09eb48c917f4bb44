"""Arm a running process, picked from a list."""

from __future__ import annotations

import asyncio
from collections.abc import Hashable, Mapping, Sequence
from typing import ClassVar

from textual import events, on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.widgets import Input

from ...core.engine.engine import Engine
from ...core.errors import HeadwayError
from ...core.model import ArmRequest
from ...core.policy.classes import DEFAULT_CLASS
from ...core.system import identity
from ...core.text.units import stopwatch
from ..data import armable_processes
from ..data.armable_processes import Candidate
from ..format.spans import Line, paragraph
from ..widgets.canvas import Page
from ..widgets.chips import Choice, KeyBar
from ..widgets.picker import Picker
from .dialog import Dialog, TextField, class_options, labelled
from .host import Host


class ProcessList(Picker[Candidate], can_focus=False):
    HEADER_ROWS = 1
    now = 0.0
    armed: Mapping[int | None, str] = {}

    def identity(self, item: Candidate) -> Hashable:
        return item.pid

    def draw(self, item: Candidate, width: int) -> Line:
        times = f"{stopwatch(max(0, self.now - item.started_at)):>10} {stopwatch(item.cpu_seconds):>8}  "
        armed = [(f"(armed as {self.armed[item.pid]}) ", "good")] if item.pid in self.armed else []
        return [(f"{item.pid:>7}", "bold"), (times, "muted"), *armed, (item.command, "")]

    def rows(self, width: int, height: int) -> Sequence[Line]:
        header = [(f" {'PID':>7}{'RUNNING':>10} {'CPU':>8}  COMMAND", "muted")]
        return [header, *(super().rows(width, height - 1) or [[(" None of your processes matches.", "muted")]])]


class ArmScreen(Dialog[None]):
    FIRST_FOCUS = "#search"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "arm", priority=True),
        Binding("up", "move(-1)", priority=True),
        Binding("down", "move(1)", priority=True),
    ]

    def __init__(self, console: Host) -> None:
        super().__init__()
        self._host = console
        self._search = TextField(placeholder="part of a command, or a PID", id="search")
        self._list, self._class, self._message, self._keys = (
            ProcessList(),
            Choice(id="job_class"),
            Page(id="message"),
            KeyBar(),
        )
        self._label = TextField(placeholder="a name for people (default: the program's)", id="label")
        self._running_now: list[Candidate] = []
        self._arming = False

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_title = "Arm a running process"
            yield from (labelled("Find", self._search), self._list)
            yield from (labelled("Class", self._class), labelled("Label", self._label), self._message, self._keys)

    @on(events.Mount)
    async def _list_processes(self) -> None:
        frame = self._host.frame
        self._class.offer(class_options(frame.health.thresholds), DEFAULT_CLASS)
        hints = [("enter", "arm", "arm"), ("↑↓", "pick", "move(1)"), ("tab", "fields", "app.focus_next")]
        self._keys.show([*hints, ("esc", "close", "leave")])
        self._say("Headway only watches it. The process is never signalled.", "muted")
        self._list.now, self._list.armed = frame.now.wall, {job.pid: job.tag for job in frame.jobs if job.live}
        self._running_now = await asyncio.to_thread(armable_processes.running_processes)
        self._narrow()

    @on(Input.Changed, "#search")
    def _narrow(self) -> None:
        words = self._search.value.casefold().split()
        matching = [
            one for one in self._running_now if all(word in f"{one.pid} {one.command}".casefold() for word in words)
        ]
        matching.sort(key=lambda one: str(one.pid) not in words)
        if matching != self._list.items:
            self._list.items, self._list.cursor = (), 0
            self._list.offer(matching)

    def action_move(self, rows: int) -> None:
        self._narrow()
        self._list.action_move(rows)

    @on(Picker.Opened)
    def action_arm(self) -> None:
        self._narrow()
        if (picked := self._list.selected) and not self._arming:
            self._arming = True
            self._arm(picked, ArmRequest(pid=picked.pid, job_class=self._class.value, label=self._label.value or None))

    @work
    async def _arm(self, picked: Candidate, request: ArmRequest) -> None:
        def arm(engine: Engine) -> str:
            if not identity.is_running(picked.pid, picked.started):
                raise HeadwayError(f"process {picked.pid} has ended since this list was made")
            return f"armed pid {picked.pid} as {engine.arm(request).job.tag}"

        try:
            reply = await self._host.act(arm)
        except HeadwayError as error:
            self._arming = False
            self._say(f"Not armed: {error}", "bad bold")
            return
        self._host.tell(reply)
        self._host.select_job(max((job.id for job in self._host.frame.jobs if job.pid == picked.pid), default=0))
        self.close()

    def _say(self, words: str, tone: str) -> None:
        self._message.show(lambda width: paragraph(words, tone, width, most=3))
