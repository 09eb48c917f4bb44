"""The main screen: the panes, how they are laid out, and what its keys do to them."""

from __future__ import annotations

from typing import ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container
from textual.screen import Screen

from ...core.model import Job
from ..data.frame import Frame, Query
from ..data.review_queue import Subject
from ..format.spans import paragraph
from ..keys import ALL_KEYS, bindings
from ..layout import LAYOUTS, SMALLEST, arrangement
from ..panes.detail import DetailPane
from ..panes.jobs_pane import SORTS, JobsPane
from ..panes.status_bar import StatusPane
from ..panes.stream import StreamPane
from ..widgets.canvas import Page
from ..widgets.chips import KeyBar
from ..widgets.picker import Picker
from .host import Host

LESSER = ("m", "space", "T", "S", "a")  # the first to leave a narrow key bar


class Dashboard(Screen[None]):
    AUTO_FOCUS = "JobsPane"
    BINDINGS: ClassVar[list[BindingType]] = bindings()

    def __init__(self, console: Host) -> None:
        super().__init__()
        self._host = console
        self.status, self.jobs, self.detail, self.stream = StatusPane(), JobsPane(), DetailPane(), StreamPane()
        self.jobs.frame = console.frame
        self._panes = Container(self.jobs, self.detail, self.stream, id="panes")
        self._keys, self._too_small = KeyBar(), Page(id="too-small")
        self._ended = False
        self._zoomed = False
        self._arranged: object = None

    def compose(self) -> ComposeResult:
        yield from (self.status, self._panes, self._too_small, self._keys)

    def job_in_focus(self) -> Job | None:
        """The one that an open screen is about, or else the selected one."""
        opened = filter(None, (getattr(screen, "job", None) for screen in self.app.screen_stack))
        return next(opened, self.jobs.selected)

    def wanted(self) -> Query:
        job, tab = self.job_in_focus(), self.stream.tab
        in_view = [job.id for job in self.jobs.in_view() if job.live]
        return Query(
            job_id=job and job.id,
            in_view=in_view,
            ended=self._ended,
            tab=tab.name,
            all_jobs=tab.all_jobs,
        )

    def show_frame(self, frame: Frame) -> None:
        self.status.show_frame(frame, self._host.appearance.problems)
        self.jobs.show(frame)
        if not self.jobs.items:
            frame = frame.replace(
                detail=None, output=None, evidence=() if frame.detail and not frame.query.all_jobs else frame.evidence
            )
        self.detail.show_frame(frame)
        self.stream.show_frame(frame)
        self._arrange_panes()

    def on_mount(self) -> None:
        self.show_frame(self._host.frame)

    def on_resize(self) -> None:
        self._arrange_panes()

    def on_descendant_focus(self) -> None:
        self._arrange_panes()

    @on(events.ScreenResume)
    @on(Picker.Moved)
    def _changed(self) -> None:
        self._host.refresh_soon()

    async def on_picker_opened(self) -> None:
        await self.action_review()

    def on_jobs_pane_session_clicked(self) -> None:
        self.action_tab("agents")

    async def action_review(self, answer: str | None = None) -> None:
        marked = [job for job in self.jobs.items if job.id in self.jobs.marked]
        if not (job := marked[0] if marked else self.jobs.selected):
            self._host.tell("No job is selected. Press a to watch a running process.")
        elif len(marked) > 1:
            await self._host.open_review(Subject(job.id), answer, marked[1:])
        elif job.live or (answer == "retry" and job.expect) or (answer == "stop" and job.stop_reason):
            await self._host.open_review(self._host.reviews.of_job(job.id), answer)
        elif answer:
            self._host.tell(f"{job.tag} has ended, and needs no answer. Enter shows what happened.")
        else:
            from .ended import EndedScreen

            await self.app.push_screen(EndedScreen(self._host, job))

    def action_mark(self) -> None:
        self.jobs.toggle_mark()

    def action_cycle_sort(self) -> None:
        names = list(SORTS)
        self.jobs.sort = names[(names.index(self.jobs.sort) + 1) % len(names)]
        self._redraw()

    async def action_arm(self) -> None:
        from .arm import ArmScreen

        await self.app.push_screen(ArmScreen(self._host))

    async def action_filter(self) -> None:
        from .filter import FilterScreen

        await self.app.push_screen(FilterScreen(self.jobs.search, self._search))

    def action_toggle_ended(self) -> None:
        self._ended = not self._ended
        self._changed()

    def action_tab(self, name: str) -> None:
        self.stream.tab = self.stream.tabs[name]
        if self._zoomed:
            self.stream.display = True
            self.set_focus(self.stream)
        self._redraw()

    def action_toggle_scope(self) -> None:
        self.stream.tab.all_jobs = not self.stream.tab.all_jobs
        self._redraw()

    def action_cycle_verdicts(self) -> None:
        self.stream.cycle_verdicts()
        self._redraw()

    def action_toggle_wrap(self) -> None:
        self.stream.tab.wrap = not self.stream.tab.wrap
        self._redraw()

    def action_zoom(self) -> None:
        self._zoomed = not self._zoomed
        self._arrange_panes()

    def action_back(self) -> None:
        if self._zoomed:
            self.action_zoom()
        elif self.jobs.marked:
            self._host.unmark()
        elif self.jobs.search:
            self._search("")
        else:
            self.set_focus(self.jobs)

    def action_cycle_layout(self) -> None:
        self._host.appearance.cycle("layout", LAYOUTS)
        self._redraw()

    def action_cycle_theme(self) -> None:
        self._host.appearance.cycle("theme", list(self.app.available_themes))
        self._redraw()

    def _search(self, text: str) -> None:
        self.jobs.search = text.strip()
        self._redraw()

    def _redraw(self) -> None:
        self.show_frame(self._host.frame)
        self._changed()

    def _arrange_panes(self) -> None:
        focused, (width, height) = self.focused or self.jobs, self.app.size
        rows = len(self._host.frame.jobs) + 2 * len(self._host.frame.needing_you)
        plan = arrangement(self._host.appearance.chosen["layout"], width, height, rows)
        if (plan, self._zoomed and focused, width, height) != self._arranged:
            self._arranged = (plan, self._zoomed and focused, width, height)
            self._panes.display, self._too_small.display = plan is not None, plan is None
            words = f"The window is {width}×{height}; the console needs {SMALLEST[0]}×{SMALLEST[1]}."
            self._too_small.show(lambda width: paragraph(words, "warn", width))
            for pane in (self.jobs, self.detail, self.stream):
                pane.display = not self._zoomed or pane is focused
            if plan:
                columns, rows = ("1fr", "1fr") if self._zoomed else plan
                span = 2 if " " in columns else 1
                self._panes.set_styles(f"grid-size: {span}; grid-columns: {columns}; grid-rows: {rows};")
                self.detail.styles.row_span = span
                self._panes.refresh(layout=True)
        bars = ("any", "stream" if focused is self.stream else "jobs")
        job = self.jobs.selected
        fits = {"h": job and job.live, "s": job and job.live, "l": job, "T": job and job.tmux_pane}
        fits |= {"m": self.jobs.marked or (job and job.open_incidents), "space": len(self.jobs.items) > 1}
        keys = (key for key in ALL_KEYS if key.bar in bars and fits.get(key.key, True))
        self._keys.show(
            [
                (key.key, key.label, key.action)
                for key in sorted(keys, key=lambda key: (key.bar == "any", key.key in LESSER))
            ]
        )
