"""The console: wires the reader's frames to the screens, and the screens' answers to the engine."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import ClassVar

from textual import events
from textual.app import SystemCommand
from textual.binding import Binding, BindingType
from textual.screen import Screen

from ..core import clock as system_clock
from ..core.clock import Moment
from ..core.config.home import Home
from ..core.engine.engine import Engine
from ..core.errors import HeadwayError
from ..core.model import Job
from ..core.text.printable import printable
from ..core.wiring import open_engine
from .appearance import Appearance
from .bell_and_title import BellAndTitle
from .data.frame import Frame, Query
from .data.frame_reader import Reader
from .data.review_queue import Reviews, Subject
from .data.worker_thread import WorkerThread
from .keys import ALL_KEYS
from .ordered_keys import OrderedKeysApp
from .screens.dashboard import Dashboard

POLL_SECONDS = 0.25
READ_BUSY_SECONDS = 0.2
ACT_BUSY_SECONDS = 3.0


class Console(OrderedKeysApp):
    TITLE = "Headway"
    CSS_PATH = "console.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+c", "quit", priority=True),
        Binding("ctrl+z", "suspend_process", priority=True),
    ]

    def __init__(
        self, home: Home, clock: Callable[[], Moment] = system_clock.now, *, starts_watcher: bool = True
    ) -> None:
        # With the terminal's own colours, Textual honours NO_COLOR by sending none, rather than shades of grey.
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        self.animation_level = "none"
        opening = partial(open_engine, home, "console", clock, starts_watcher=starts_watcher)
        self.acts = WorkerThread(partial(opening, busy_seconds=ACT_BUSY_SECONDS))
        self.reads = WorkerThread(partial(opening, busy_seconds=ACT_BUSY_SECONDS))
        self._reader = Reader(partial(opening, busy_seconds=READ_BUSY_SECONDS), clock)
        self._clock, self._wake, self._refreshing = clock, asyncio.Event(), asyncio.Lock()
        self._bell = BellAndTitle(self.write_to_terminal, self.tell)
        self.frame, self.reviews, self.appearance = Frame(now=clock()), Reviews(), Appearance(self, home)
        self.dashboard = Dashboard(self)

    def get_default_screen(self) -> Screen[None]:
        return self.dashboard

    async def on_load(self) -> None:
        """With the jobs known before the panes are laid out, that is done once."""
        self.frame = await self._reader.read(Query())

    def on_mount(self) -> None:
        self._take(self.frame)

    def on_ready(self) -> None:
        # Asked for on mounting, it would begin before the first paint, and the audit log's check would hold that up.
        self.call_after_refresh(self.run_worker, self._poll)

    def on_unmount(self) -> None:
        self.acts.close()
        self.reads.close()
        self._reader.close()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste | events.MouseDown):
            self.reviews.touch(self._clock())
        await super().on_event(event)

    @property
    def _nothing_is_open(self) -> bool:
        # A frame may arrive while the app shuts down, when there is no screen at all.
        return self.screen_stack == [self.dashboard]

    def refresh_soon(self) -> None:
        self._wake.set()

    async def refresh_now(self) -> None:
        async with self._refreshing:
            frame = await self._reader.read(self.dashboard.wanted())
            if frame is not self.frame and not self._exit:
                self._take(frame)

    def _take(self, frame: Frame) -> None:
        self.frame = frame
        self.reviews.update(frame)
        self._bell.update(frame)
        for screen in self.screen_stack:
            if screen.is_mounted and screen.is_attached and (show := getattr(screen, "show_frame", None)):
                show(frame)

    async def act(self, work: Callable[[Engine], str]) -> str:
        """Change something, and show the result. If the form is closed meanwhile, the outcome is still told."""
        outcome = asyncio.ensure_future(self.acts.run(work))
        try:
            reply = await asyncio.shield(outcome)
            await self.refresh_now()
        except asyncio.CancelledError:
            outcome.add_done_callback(self._tell_outcome)
            raise
        return reply

    def job(self, job_id: int) -> Job | None:
        return next((job for job in self.frame.jobs if job.id == job_id), None)

    def select_job(self, job_id: int) -> None:
        self.dashboard.jobs.select(job_id)

    async def open_review(self, subject: Subject, answer: str | None = None, others: Sequence[Job] = ()) -> None:
        from .screens.review import ReviewScreen  # screens with input fields would slow the first paint

        if self._nothing_is_open and (job := self.job(subject.job_id)):
            await self.push_screen(review := ReviewScreen(self, subject, job, others))
            if answer:
                review.action_choose(answer)

    def show_tab(self, name: str) -> None:
        self.dashboard.action_tab(name)

    def unmark(self) -> None:
        self.dashboard.jobs.marked = frozenset()
        self.dashboard.jobs.paint()

    def tell(self, message: str) -> None:
        """A screen may have a place of its own for it, as a toast would hide its title."""
        self.clear_notifications()
        if self.screen_stack and (tell := getattr(self.screen, "tell", None)):
            tell(message)
        else:
            self.notify(printable(message), markup=False)

    def write_to_terminal(self, sequence: str) -> None:
        if self._driver:
            self._driver.write(sequence)

    async def action_help(self) -> None:
        from .screens.help import HelpScreen

        await self.push_screen(HelpScreen())

    async def action_logs(self) -> None:
        from .job_tools import show_output

        if job := self.dashboard.job_in_focus():
            await show_output(self, self, job)

    async def action_stacks(self) -> None:
        from .job_tools import show_stacks

        if job := self.dashboard.job_in_focus():
            await show_stacks(self, self, job)

    async def action_copy_step(self) -> None:
        from .job_tools import copy_step

        if job := self.dashboard.job_in_focus():
            with suppress(HeadwayError):  # the top bar names a store that cannot be read
                self.tell(await copy_step(self, self, job))

    async def action_go_to_pane(self) -> None:
        from .job_tools import go_to_pane

        if (job := self.dashboard.job_in_focus()) and (problem := await go_to_pane(job)):
            self.tell(problem)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action != "command_palette" or self._nothing_is_open

    def get_system_commands(self, screen: Screen[object]) -> Iterable[SystemCommand]:
        for key in ALL_KEYS:
            if key.action != "app.command_palette":
                yield SystemCommand(
                    key.purpose, f"key: {key.key}", partial(self.run_action, key.action, self.dashboard)
                )
        for name in self.available_themes:
            yield SystemCommand(f"Theme: {name}", "remembered", partial(self.appearance.choose, "theme", name))

    def _tell_outcome(self, outcome: asyncio.Future[str]) -> None:
        if not outcome.cancelled():
            self.tell(f"Not done: {outcome.exception()}" if outcome.exception() else outcome.result())

    async def _poll(self) -> None:
        while True:
            self._wake.clear()
            await self.refresh_now()
            if self.reviews.is_quiet(self._clock()) and (self.reviews.waiting() or not self._nothing_is_open):
                self.call_later(self.open_due_review)
            # In step with the clock, so that the seconds on screen tick evenly.
            timer = asyncio.get_running_loop().call_later(
                POLL_SECONDS - time.monotonic() % POLL_SECONDS, self._wake.set
            )
            await self._wake.wait()
            timer.cancel()

    async def open_due_review(self) -> None:
        # Asked again in the queue that keys pass through, so that none can slip in between.
        if not self.reviews.is_quiet(now := self._clock()):
            return
        if self.screen_stack and (leave_if_stale := getattr(self.screen, "leave_if_stale", None)):
            leave_if_stale(now)
        elif subject := self.reviews.waiting():
            await self.open_review(subject)
