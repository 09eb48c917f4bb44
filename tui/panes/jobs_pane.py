"""The jobs pane: one row a job, those that need review first."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from ...core.model import Job
from ...core.policy.pace import activity
from ...core.text.units import stopwatch
from ..data.frame import Frame
from ..format.job_status import news_of, state_of
from ..format.spans import Line, fit, gauge, paragraph, sparkline
from ..widgets.picker import Picker

WELCOME = (
    ("headway run -- make -j8", "watch a command, from any terminal"),
    ("a", "watch a process that already runs"),
    ("e", "show the jobs that have ended"),
    ("headway demo", "see this console on sample jobs"),
)


class JobsPane(Picker[Job]):
    HEADER_ROWS = 1
    frame: Frame
    search = ""
    _listed: tuple[Sequence[Job], str] = ((), "")
    _state_width = _tag_width = _name_width = _class_width = _time_width = 0

    def show(self, frame: Frame) -> None:
        self.frame = frame
        if frame.jobs is self._listed[0] and self.search == self._listed[1]:
            self.paint()
        else:
            self._listed = (frame.jobs, self.search)
            words = self.search.casefold().split()
            self.offer([job for job in frame.jobs if _matches(job, words)] if words else frame.jobs)
        remarks = [f"/{self.search}: {len(self.items):,} of {len(frame.jobs):,}"] if self.search else []
        if frame.query.ended:
            shown = sum(not job.live for job in frame.jobs)
            remarks.append(f"{shown:,} of {frame.ended_count:,} ended")
        self.caption("Jobs", " · ".join(remarks))

    def in_view(self) -> Sequence[Job]:
        return self.items[self.top : self.top + self.size.height]

    def identity(self, item: Job) -> Hashable:
        return item.id

    def rows(self, width: int, height: int) -> Sequence[Line]:
        if not self.items:
            return self._empty(width)
        self.reveal_cursor(height - 1)
        self._measure(self.items[self.top : self.top + height - 1])
        name, bar, spark, _ = self._columns(width - 2)
        headings = zip(
            ("STATE", "JOB", "CLASS", "SILENCE", "ACTIVITY" if spark > 7 else "PACE"),
            (self._state_width, name, self._class_width, bar + 1 + self._time_width, spark),
            strict=True,
        )
        header = " ".join(f"{heading:{room}}" for heading, room in headings if room)
        return [[(f" {header} NOW", "muted")], *super().rows(width, height - 1)]

    def draw(self, item: Job, width: int) -> Line:
        job, now = item, self.frame.now
        name, bar, spark, news = self._columns(width)
        state = state_of(job)
        label = [(f" {job.label}", "" if job.live else "muted")] if job.label != job.tag else []
        tag = [(job.tag.ljust(self._tag_width) if label else job.tag, "bold" if job.live else "muted")]
        cells = [
            fit([state], self._state_width),
            fit(tag + label, name),
            fit([(job.job_class, "muted")], self._class_width),
        ]
        if job.live:
            silence = job.silent_seconds(now)
            share = silence / job.window_seconds
            tone = "bad" if share >= 1 else "warn" if share >= 0.5 else "good"
            cells += [
                gauge(share, bar, tone),
                [(stopwatch(silence).rjust(self._time_width), tone if share >= 0.5 else "")],
            ]
            cells += (
                [sparkline(activity(job, now), spark, "warn" if job.last_verdict == "weak" else "accent")]
                if spark
                else []
            )
        cells.append([news_of(job, self.frame, news)])
        return [span for cell in cells for span in (*cell, (" ", ""))][:-1]

    def _measure(self, jobs: Sequence[Job]) -> None:
        """Columns are as wide as the rows in view need."""
        now = self.frame.now
        self._state_width = max([9, *(len(state_of(job)[0]) for job in jobs)])
        self._tag_width = min(14, max([0, *(len(job.tag) for job in jobs)]))
        self._name_width = max([3, *(max(len(job.tag), self._tag_width) + 1 + len(job.label) for job in jobs)])
        self._class_width = max([5, *(len(job.job_class) for job in jobs)])
        self._time_width = max([5, *(len(stopwatch(job.silent_seconds(now))) for job in jobs)])

    def _columns(self, width: int) -> tuple[int, int, int, int]:
        """The widths of the name, the gauge, the sparkline and the news."""
        free = width - self._state_width - self._class_width - self._time_width - 6
        name = min(self._name_width, max(12, min(free - 23, free * 11 // 20)))
        bar = max(5, min(16, (free - name) // 5))
        spark = 0 if width < 68 else max(5, min(32, (free - name - bar - 14) // 2))
        return name, bar, spark, free - name - bar - spark

    def _empty(self, width: int) -> list[Line]:
        if self.search:
            return paragraph(f"No job matches “{self.search}”. Esc clears the filter.", "muted", width, [(" ", "")])
        if self.frame.store_problem:
            return [[(" The jobs cannot be read yet.", "muted")]]
        ways = [[(f" {way:25}", "key"), (effect, "muted")] for way, effect in WELCOME]
        return [[(" Nothing is being watched.", "bold")], [], *ways]


def _matches(job: Job, words: Sequence[str]) -> bool:
    text = " ".join(
        filter(None, (job.tag, job.label, job.job_class, job.state, state_of(job)[0], job.kind, job.thread))
    )
    return all(word in text.casefold() for word in words)
