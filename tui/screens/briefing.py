"""What the review tells the operator before they answer."""

from __future__ import annotations

from ...core.clock import time_of_day
from ...core.model import Incident
from ...core.queries.text_views import SHOWN_STACKS, stack_lines
from ..data.answers import retry_command
from ..data.frame import Detail, Frame
from ..format import job_sections
from ..format.spans import Line, paragraph
from ..panes.status_bar import problem_lines

LABEL_WIDTH = 10


def briefing(frame: Frame, detail: Detail, incident: Incident | None, width: int, roomy: bool) -> list[Line]:
    now, job, room = frame.now, detail.job, width - LABEL_WIDTH
    lines = problem_lines(frame, (), width)
    if incident and incident.resolved_at is not None:
        how = f"by {incident.resolution}" if job.live else f"as the job ended ({incident.resolution})"
        lines += paragraph(f"✓ Resolved {how} at {time_of_day(incident.resolved_at)}.", "good bold", width)
        incidents = []
    else:
        incidents = [incident] if incident else [other for other in detail.incidents if other.resolved_at is None]
    lines += job_sections.headline(detail, incidents, now, width)
    diagnosis = detail.look.diagnosis if job.live else None
    retriable = job.job_class == "image" and job.missing
    sections = {
        "Items": job_sections.missing_items(detail, room),
        "Retry": paragraph(retry_command(job), "accent", room) if retriable else [],
        "Progress": job_sections.last_progress(detail, now, room),
        "Since": job_sections.sources(detail, now, room, since_progress=True)
        or [[("no source has seen anything", "muted")]],
        "Output": job_sections.last_output(frame.output, 6 if roomy else 3),
        "Stacks": [[(line, "muted")] for line in stack_lines(diagnosis, SHOWN_STACKS)] if diagnosis else [],
        "Processes": job_sections.processes(detail, room),
        "Watch": job_sections.watch_terms(detail, room),
    }
    if lines and not roomy:
        lines.append([])
    for label, body in sections.items():
        if body and lines and roomy:
            lines.append([])
        lines += [[(f"{'' if y else label:{LABEL_WIDTH}}", "key"), *line] for y, line in enumerate(body)]
    return lines
