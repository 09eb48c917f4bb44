"""What the review tells the operator before they answer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...core.clock import time_of_day
from ...core.model import Incident, Job
from ...core.queries.text_views import SHOWN_STACKS, stack_lines
from ...core.queries.whole_output import why_no_output
from ..data.answers import retry_command
from ..data.frame import Detail, Frame
from ..format import job_sections
from ..format.job_rows import Columns
from ..format.spans import Line, paragraph
from ..format.timeline_rows import timeline_rows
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
        "Job": job_sections.identity(detail, now, room),
        "Timeline": timeline_rows(detail, now, room),
        "Watch": job_sections.watch_terms(detail, room),
    }
    return _with_sections(lines, sections, roomy)


def history(frame: Frame, detail: Detail, width: int, height: int) -> list[Line]:
    """Of an ended job. Its output takes the room that is left."""
    now, room, diagnosis = frame.now, width - LABEL_WIDTH, detail.look.diagnosis
    stall = [diagnosis.summary, diagnosis.where and f"in {diagnosis.where}"] if diagnosis else []
    failures = [record.text for record in detail.evidence if record.verdict == "failure"]
    sections = {
        "Job": job_sections.identity(detail, now, room),
        "Items": job_sections.missing_items(detail, room),
        "Failure": [
            line for text in failures[:2] if text != detail.job.ending for line in paragraph(text, "bad", room, most=2)
        ],
        "Stalled": [
            line for text in stall if text and detail.job.stalled_by for line in paragraph(text, "warn", room, most=4)
        ],
        "Timeline": timeline_rows(detail, now, room),
    }
    lines = _with_sections(job_sections.headline(detail, (), now, width), sections, False)
    output = job_sections.last_output(frame.output, max(3, height - len(lines) - 1))
    return _with_sections(lines, {"Output": output or paragraph(why_no_output(detail.job), "muted", room)}, False)


def roster(frame: Frame, jobs: Sequence[Job], width: int) -> list[Line]:
    latest = {job.id: job for job in frame.jobs}
    jobs = [latest.get(job.id, job) for job in jobs]
    columns = Columns(jobs, frame, width)
    return [columns.heading(), *map(columns.row, jobs)]


def _with_sections(lines: list[Line], sections: Mapping[str, list[Line]], roomy: bool) -> list[Line]:
    if lines and not roomy:
        lines.append([])
    for label, body in sections.items():
        if body and lines and roomy:
            lines.append([])
        lines += [[(f"{'' if y else label:{LABEL_WIDTH}}", "key"), *line] for y, line in enumerate(body)]
    return lines
