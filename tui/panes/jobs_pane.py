"""The jobs pane: one row a job. Those that need review come first, and stay in view when the rest scroll."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from textual import events
from textual.message import Message

from ...core.model import Job
from ...core.text import job_words
from ...core.text.units import stopwatch
from ..data.frame import Frame
from ..format.job_rows import Columns
from ..format.job_status import state_of
from ..format.record_lines import agent_sign
from ..format.spans import Line, paragraph
from ..widgets.picker import Picker

WELCOME = (
    ("headway run -- make -j8", "watch a command, from any terminal"),
    ("a", "watch a process that already runs"),
    ("e", "show the jobs that have ended"),
    ("headway demo", "see this console on sample jobs"),
)
# The first is the order in which a frame has them.
SORTS: dict[str, Callable[[Job], Any]] = {
    "urgency": lambda _: 0,
    "newest": lambda job: -job.started_at,
    "silence": lambda job: job.reset_mono if job.live else -job.longest_silence,
    "time run": lambda job: job.started_at if job.ended_at is None else job.started_at - job.ended_at,
    "command": lambda job: job_words.name(job).casefold(),
    "folder": lambda job: job.cwd or "",
}


class JobsPane(Picker[Job]):
    HEADER_ROWS = 1
    frame: Frame
    search, sort = "", "urgency"
    marked: frozenset[int] = frozenset()
    _listed: tuple[Sequence[Job], str, str] = ((), "", "")
    _due = 0
    _columns: Columns

    class SessionClicked(Message):
        """The user clicked a coding agent's row."""

    def show(self, frame: Frame) -> None:
        self.frame = frame
        if frame.jobs is self._listed[0] and (self.search, self.sort) == self._listed[1:]:
            self.paint()
            return
        self._listed = (frame.jobs, self.search, self.sort)
        words = self.search.casefold().split()
        jobs = [job for job in frame.jobs if _matches(job, words)] if words else frame.jobs
        if self.sort != "urgency":
            jobs = sorted(jobs, key=lambda job: (not job.needs_review, not job.live, SORTS[self.sort](job)))
        self._due = sum(job.needs_review for job in jobs)
        self.marked = self.marked and self.marked & {job.id for job in jobs if job.live}
        self.offer(jobs)

    def paint(self) -> None:
        super().paint()
        frame = self.frame
        in_view = sum(job.needs_review for job in self.in_view()) if self.size else self._due
        remarks = [
            self._due > in_view and f"{self._due - in_view:,} more to review",
            self.marked and f"{len(self.marked):,} marked",
            self.sort != "urgency" and f"by {self.sort}",
            self.search and f"/{self.search}: {len(self.items):,} of {len(frame.jobs):,}",
            frame.query.ended and f"{sum(not job.live for job in frame.jobs):,} of {frame.ended_count:,} ended",
        ]
        self.caption("Jobs", " · ".join(remark for remark in remarks if isinstance(remark, str) and remark))

    def toggle_mark(self) -> None:
        if (job := self.selected) and job.live:
            self.marked ^= {job.id}
        self.action_move(1)

    def in_view(self) -> Sequence[Job]:
        return [self.items[index] for index in self.indexes(self.room())]

    def identity(self, item: Job) -> Hashable:
        return item.id

    def room(self) -> int:
        return super().room() - self._session_height()

    def pinned(self, height: int) -> int:
        return min(self._due, height // 2)

    def rows(self, width: int, height: int) -> Sequence[Line]:
        sessions = self._session_rows(width)
        if not self.items:
            return sessions or self._empty(width)
        self.reveal_cursor(room := self.room())
        indent = 2 if self.marked else 0
        self._columns = Columns(self.in_view(), self.frame, width - 2 - indent)
        return [[(" " * (1 + indent), ""), *self._columns.heading()], *super().rows(width, room), *sessions]

    def draw(self, item: Job, width: int) -> Line:
        mark = [("* " if item.id in self.marked else "  ", "key")] if self.marked else []
        return [*mark, *self._columns.row(item)]

    def on_click(self, event: events.Click) -> None:
        offset, end = event.get_content_offset(self), len(self._rows)
        if offset and end - len(self._session_rows(self.size.width)) <= offset.y < end:
            self.post_message(self.SessionClicked())

    def _session_height(self) -> int:
        """Sessions take the rows that the jobs leave, and half of all if they need them."""
        height, sessions = self.size.height, len(self.frame.needing_you)
        if not self.items:
            return height if sessions else 0
        return min(2 * sessions, max(1, (height - 1) // 2, height - 1 - len(self.items)))

    def _session_rows(self, width: int) -> list[Line]:
        """The coding agents that need their user, below the jobs. They take no answer, so they cannot be selected."""
        sessions, height, lines = self.frame.needing_you, self._session_height(), list[Line]()
        for number, session in enumerate(sessions[:height], 1):
            incident = next((one for one in self.frame.incidents if one.tag == session.tag), None)
            waited = stopwatch(max(0, self.frame.now.wall - session.since))
            sign, tone = agent_sign(session)
            lines.append([(f" {sign} {session.tag}", tone), (f"  {session.project}  {waited}", "muted")])
            words, spare = (
                incident.summary if incident else session.detail,
                height - len(lines) - len(sessions) + number,
            )
            if number == height < len(sessions):
                lines[-1].append((f"  and {len(sessions) - height} more; press 4", "warn"))
            elif spare > 0:
                lines += paragraph(words, "muted", width, [("   └ ", "rule")], most=1 if self.items else min(3, spare))
            else:
                lines[-1].append((f"  {words}", "muted"))
        return lines

    def _empty(self, width: int) -> list[Line]:
        if self.search:
            return paragraph(f"No job matches “{self.search}”. Esc clears the filter.", "muted", width, [(" ", "")])
        if self.frame.store_problem:
            return [[(" The jobs cannot be read yet.", "muted")]]
        ways = [[(f" {way:25}", "key"), (effect, "muted")] for way, effect in WELCOME]
        return [[(" Nothing is being watched.", "bold")], [], *ways]


def _matches(job: Job, words: Sequence[str]) -> bool:
    names = (job.tag, job.label, job.job_class, job.state, state_of(job)[0], job.kind, job.thread, job.stalled_by)
    places = (job.command, job.cwd, job_words.folder(job), job.tty, job_words.terminal(job))
    text = " ".join(filter(None, (*names, *places))).casefold()
    return all(word in text for word in words)
