"""The top of the console: the counts, the watcher's state, and anything that keeps Headway from watching."""

from __future__ import annotations

from collections.abc import Sequence

from ...core.clock import time_of_day
from ...core.model import RECENT_FAILURE_SECONDS
from ..data.frame import Frame
from ..format.spans import Line, Span, paragraph, spread
from ..widgets.canvas import Page

WATCHER_TONES = {"ok": "muted", "idle": "muted", "down": "bad bold", "stuck": "bad bold"}
MOST_PROBLEMS = 3


class StatusPane(Page):
    def show_frame(self, frame: Frame, notes: Sequence[str]) -> None:
        self.show(lambda width: [_summary(frame, width), *problem_lines(frame, notes, width)])


def review_count(count: int) -> str:
    return f"{count:,} need{'s' if count == 1 else ''} review"


def problem_lines(frame: Frame, notes: Sequence[str], width: int) -> list[Line]:
    problems = [*frame.health.problems, *notes]
    if frame.chain and frame.chain.problem:
        problems.append(f"The audit log's chain is broken: entry {frame.chain.broken_at} {frame.chain.problem}.")
    if frame.store_problem:
        problems.insert(0, f"Not live since {time_of_day(frame.now.wall)}: {frame.store_problem}")
    if len(problems) > MOST_PROBLEMS:
        problems[MOST_PROBLEMS - 1] += f" (and {len(problems) - MOST_PROBLEMS} more)"
    lead = [(" ! ", "alarm"), (" ", "")]
    return [line for text in problems[:MOST_PROBLEMS] for line in paragraph(text, "bad", width, lead, most=3)]


def _summary(frame: Frame, width: int) -> Line:
    armed = sum(job.state == "armed" for job in frame.jobs)
    parts: list[Span] = [(f"{armed:,} armed", "")]
    if reviews := len({incident.job_id for incident in frame.reviews}):
        parts.append((f" {review_count(reviews)} ", "alarm"))
    if waiting := sum(incident.kind == "needs_input" and incident.job_id is not None for incident in frame.incidents):
        parts.append((f"{waiting:,} want{'s' if waiting == 1 else ''} input", "warn bold"))
    since = frame.now.wall - RECENT_FAILURE_SECONDS
    if failed := sum(job.outcome == "failed" and (job.ended_at or 0) >= since for job in frame.jobs):
        parts.append((f"{failed:,} failed", "bad"))
    watcher = frame.health.watcher
    parts.append(
        ("store unreadable", "bad bold") if frame.store_problem else (f"watcher {watcher}", WATCHER_TONES[watcher])
    )
    line = [span for part in parts for span in ((" · ", "muted"), part)][1:]
    return spread([(" Headway  ", "key"), *line], [(time_of_day(frame.now.wall), "muted")], width)
