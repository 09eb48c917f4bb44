"""The selected job: what it waits for, its processes, and each source's last sign of life."""

from __future__ import annotations

from ...core.text import job_words
from ..data.frame import Frame
from ..format import job_sections
from ..format.spans import Line, paragraph
from ..format.timeline_rows import timeline_rows
from ..widgets.canvas import Page

ROOMY_ROWS = 10
OUTPUT_ROWS = 8


class DetailPane(Page, can_focus=True):
    _job_id: int | None = None

    def show_frame(self, frame: Frame) -> None:
        job = frame.detail and frame.detail.job
        if (job and job.id) != self._job_id:
            self._job_id, self.top = job and job.id, 0
        names = job and dict.fromkeys((job.tag, job_words.name(job)))
        self.caption(" · ".join(names or ["Job"]))
        self.show(lambda width: self._describe(frame, width))

    def _describe(self, frame: Frame, width: int) -> list[Line]:
        detail, now = frame.detail, frame.now
        if detail is None:
            return paragraph("The selected job shows here, with what it waits for.", "muted", width)
        roomy = self.size.height >= ROOMY_ROWS
        incidents = [incident for incident in detail.incidents if incident.resolved_at is None]
        lines = job_sections.headline(detail, incidents, now, width)
        sections = {
            "Job": job_sections.identity(detail, now, width),
            "Timeline": timeline_rows(detail, now, width),
            "Items": job_sections.missing_items(detail, width),
            "Processes": job_sections.processes(detail, width),
            "Sources": job_sections.sources(detail, now, width) or [[("No evidence yet.", "muted")]],
            "Last output": job_sections.last_output(frame.output, OUTPUT_ROWS) if roomy else [],
            "Watch": job_sections.watch_terms(detail, width),
        }
        for heading, body in sections.items():
            if body and roomy:
                if lines:
                    lines.append([])
                lines.append([(heading, "key"), (" " + "─" * (width - len(heading) - 1), "rule")])
            lines += body
        return lines
