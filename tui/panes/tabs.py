"""What each tab of the stream pane shows."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from ...core.queries.whole_output import why_no_output
from ...core.text.units import plural
from ..data.frame import Frame
from ..format.record_lines import AGENT_HEADINGS, agent_columns, agent_row, audit_rows, evidence_rows
from ..format.spans import Line, paragraph

VERDICT_FILTERS = {
    "every verdict": ("progress", "weak", "noise", "failure"),
    "without noise": ("progress", "weak", "failure"),
    **{f"only {verdict}": (verdict,) for verdict in ("progress", "weak", "noise", "failure")},
}


class Tab:
    name: str
    is_log = True  # new rows arrive at the end
    all_jobs = False
    wrap = False
    verdicts = "every verdict"

    def items(self, frame: Frame) -> Sequence[Any]:
        raise NotImplementedError

    def draw(self, item: Any, frame: Frame, width: int) -> list[Line]:
        raise NotImplementedError

    def when_empty(self, frame: Frame) -> str:
        raise NotImplementedError

    def identity(self, item: Any) -> Hashable:
        return item

    def scope(self, frame: Frame) -> str:
        return frame.detail.job.tag if frame.detail and not self.all_jobs else "all jobs"

    def remark(self, frame: Frame) -> str:
        return self.scope(frame)

    def alarming(self, frame: Frame) -> bool:
        return False

    def lines(self, items: Sequence[Any], frame: Frame, width: int) -> list[Line]:
        lines = [line for item in items for line in self.draw(item, frame, width)]
        return lines or paragraph(self.when_empty(frame), "muted", width)


class EvidenceTab(Tab):
    name = "evidence"

    def items(self, frame: Frame) -> Sequence[Any]:
        return [record for record in frame.evidence if record.verdict in VERDICT_FILTERS[self.verdicts]]

    def draw(self, item: Any, frame: Frame, width: int) -> list[Line]:
        return evidence_rows(item, frame.tags.get(item.job_id), width, self.wrap)

    def when_empty(self, frame: Frame) -> str:
        if self.verdicts != Tab.verdicts:
            return f"No evidence passes the filter “{self.verdicts}”. Press v to change it."
        return "No evidence yet. What the sources see shows here, judged as progress, weak, noise or failure."

    def identity(self, item: Any) -> Hashable:
        return item.id

    def scope(self, frame: Frame) -> str:
        return f"{super().scope(frame)} · {self.verdicts}"


class OutputTab(Tab):
    name = "output"

    def items(self, frame: Frame) -> Sequence[Any]:
        return frame.output or ()

    def draw(self, item: Any, frame: Frame, width: int) -> list[Line]:
        return paragraph(item, "", width) if self.wrap else [[(item, "")]]

    def when_empty(self, frame: Frame) -> str:
        return why_no_output(frame.detail.job) if frame.detail else "No job is selected."

    def remark(self, frame: Frame) -> str:
        return f"{self.scope(frame)} · l reads and searches all of it" if frame.output else self.scope(frame)

    def scope(self, frame: Frame) -> str:
        return frame.detail.job.tag if frame.detail else ""


class AuditTab(Tab):
    name = "audit"
    all_jobs = wrap = True

    def items(self, frame: Frame) -> Sequence[Any]:
        return frame.audit

    def draw(self, item: Any, frame: Frame, width: int) -> list[Line]:
        return audit_rows(item, width, self.wrap)

    def when_empty(self, frame: Frame) -> str:
        return "The audit log is empty. Every action and every refusal will show here."

    def identity(self, item: Any) -> Hashable:
        return item.seq

    def remark(self, frame: Frame) -> str:
        chain, state = frame.chain, "checking the chain…"
        if chain and chain.problem:
            state = f"CHAIN BROKEN: entry {chain.broken_at} {chain.problem}"
        elif chain:
            state = f"✓ chain intact, {plural(chain.entries, 'entry', 'entries')}"
        return f"{self.scope(frame)} · {state}"

    def alarming(self, frame: Frame) -> bool:
        return bool(frame.chain and frame.chain.problem)


class AgentsTab(Tab):
    name = "agents"
    is_log = False

    def items(self, frame: Frame) -> Sequence[Any]:
        return frame.agents

    def draw(self, item: Any, frame: Frame, width: int) -> list[Line]:
        lines = [agent_row(item, frame.now, width)]
        for incident in frame.incidents:
            if incident.job_id is None and incident.tag == item.tag:
                lines += paragraph(incident.summary, "muted", width, [("  └ ", "rule")], most=3)
        return lines

    def when_empty(self, frame: Frame) -> str:
        if frame.watching_agents:
            return "No coding agent has a live session."
        return (
            "Coding agents are not watched. `headway setup CLIENT` lets Headway read the session logs of Codex, "
            "Claude Code, Gemini CLI and others. It stores no prompt, reply or tool output."
        )

    def scope(self, frame: Frame) -> str:
        return ""

    def remark(self, frame: Frame) -> str:
        return plural(len(frame.agents), "session") if frame.watching_agents else "off"

    def lines(self, items: Sequence[Any], frame: Frame, width: int) -> list[Line]:
        header = [agent_columns([(heading, "muted") for heading in AGENT_HEADINGS], width)] if items else []
        return header + super().lines(items, frame, width)


TABS = (EvidenceTab, OutputTab, AuditTab, AgentsTab)
