"""The columns of the jobs pane: which fit a width, and one job's cells in them."""

from __future__ import annotations

import os
from collections.abc import Sequence

from ...core.clock import moment_of_day
from ...core.model import Job
from ...core.policy.pace import activity
from ...core.text import job_words
from ...core.text.units import size, stopwatch
from ..data.frame import Frame
from .job_status import news_of, state_of
from .spans import Line, fit, gauge, sparkline

LONGEST_TAG, LONGEST_FOLDER = 16, 24
LEAST_NAME, LEAST_NEWS, LEAST_GAUGE = 36, 14, 5
ORDER = ("STATE", "JOB", "FOLDER", "TERMINAL", "RAN", "SILENCE", "CPU", "MEMORY", "ACTIVITY", "NOW")


class Columns:
    """As wide as these jobs need. Those that can be left out come in as the width allows."""

    def __init__(self, jobs: Sequence[Job], frame: Frame, width: int) -> None:
        def widest(texts: Sequence[str], least: int = 0) -> int:
            return max([least, *map(len, texts)])

        self._frame, now = frame, frame.now
        self._tag = min(LONGEST_TAG, widest([job.tag for job in jobs]))
        self._silence = widest([stopwatch(job.silent_seconds(now)) for job in jobs], 5)
        name = self._tag + 1 + widest([job_words.name(job) for job in jobs])
        widths = {
            "STATE": widest([state_of(job)[0] for job in jobs], 9),
            "JOB": 0,
            "RAN": widest([stopwatch(job.elapsed_seconds(now.wall)) for job in jobs], 5),
            "SILENCE": LEAST_GAUGE + 1 + self._silence,
            "NOW": LEAST_NEWS,
        }
        free = width - sum(widths.values()) - len(widths) + 1
        widths["JOB"] = min(name, LEAST_NAME, free)
        free -= widths["JOB"]
        folder = widest([job_words.folder(job, LONGEST_FOLDER) for job in jobs])
        terminal = widest([job_words.terminal(job) for job in jobs])
        has_usage = any(look.process_count for look in frame.looks.values())
        wishes = (
            {"FOLDER": min(12, folder and max(6, folder))},
            {"CPU": 4 * has_usage, "MEMORY": 8 * has_usage},
            {"JOB": min(name, 48)},
            {"TERMINAL": terminal and max(8, terminal)},
            {"ACTIVITY": 8},
            {"NOW": 22},
            {"FOLDER": folder and max(6, folder)},
            {"SILENCE": 11 + self._silence},
            {"JOB": name},
            {"ACTIVITY": 24},
        )
        for wish in wishes:
            cost = sum(room - widths.get(column, -1) for column, room in wish.items() if room)
            if 0 < cost <= free and ("ACTIVITY" in widths or wish.get("ACTIVITY", 0) <= 8):
                widths, free = widths | {column: room for column, room in wish.items() if room}, free - cost
        widths["JOB"] += (more := free if "FOLDER" not in widths else max(0, min(free, name - widths["JOB"])))
        widths["NOW"] += free - more
        self._widths = {column: widths[column] for column in ORDER if column in widths}

    def heading(self) -> Line:
        to_the_right = ("RAN", "CPU", "MEMORY")
        cells = (name.rjust(room) if name in to_the_right else name.ljust(room) for name, room in self._widths.items())
        return [(" ".join(cells), "muted")]

    def row(self, job: Job) -> Line:
        line: Line = []
        for column, room in self._widths.items():
            if column == "SILENCE" and not job.live:
                words = (f"ended {moment_of_day(job.ended_at or 0, self._frame.now.wall)}", job_words.aftermath(job))
                return [*line, (": ".join(filter(None, words)), "muted")]
            line += [*fit(self._cell(job, column, room), room), (" ", "")]
        return line[:-1]

    def _cell(self, job: Job, column: str, room: int) -> Line:
        now, look = self._frame.now, self._frame.looks.get(job.id)
        match column:
            case "STATE":
                return [state_of(job)]
            case "JOB":
                return self._name(job)
            case "FOLDER":
                return [(job_words.folder(job, room), "muted")]
            case "TERMINAL":
                return [(job_words.terminal(job), "muted")]
            case "RAN":
                return [(stopwatch(job.elapsed_seconds(now.wall)).rjust(room), "muted")]
            case "SILENCE":
                share = (silence := job.silent_seconds(now)) / job.window_seconds
                tone = "bad" if share >= 1 else "warn" if share >= 0.5 else "good"
                words = stopwatch(silence).rjust(self._silence + 1)
                return [*gauge(share, room - len(words), tone), (words, tone if share >= 0.5 else "")]
            case "CPU" | "MEMORY" if look and look.process_count:
                words = f"{look.cpu_percent:.0f}%" if column == "CPU" else size(look.memory_bytes, "%.0f")
                return [(words.rjust(room), "muted")]
            case "ACTIVITY":
                return sparkline(activity(job, now), room, "warn" if job.last_verdict == "weak" else "accent")
        return [news_of(job, self._frame, room)] if column == "NOW" else []

    def _name(self, job: Job) -> Line:
        name = job_words.name(job)
        line = [*fit([(job.tag, "bold" if job.live else "muted")], self._tag), (" ", "")]
        line += [(name, "" if job.live else "muted")] if name != job.tag or len(name) > self._tag else []
        if job.cwd and "FOLDER" not in self._widths:
            place = f" in {os.path.basename(job_words.folder(job)) or '/'}"
            line += [(place, "muted")] if self._tag + 1 + len(name) + len(place) <= self._widths["JOB"] else []
        return line
