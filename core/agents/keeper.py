"""Brings the store in line with a survey: the sessions' rows, their incidents and the audit log."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from ..clock import Moment
from ..engine.ledger import safe
from ..model import Diagnosis, Incident
from .reviews import follow_reviews, note_review
from .sessions import SESSIONS, watching_agents

if TYPE_CHECKING:
    from ..engine.engine import Engine
    from .rows import Report
    from .turns.detectors import Finding

_RESOLUTIONS = {"completed": "completed", "failed": "failed", "aborted": "cancelled", "dead": "ended"}


def resolve(engine: Engine, incident: Incident, resolution: str, now: Moment) -> None:
    engine.store.incidents.save(incident.replace(resolved_at=now.wall, resolution=resolution))
    engine.ledger.audit("resolve", incident.tag, f"{incident.kind} is resolved: {resolution}", now)


def keep(engine: Engine, reports: Sequence[Report], diagnoses: Mapping[str, Diagnosis], now: Moment) -> None:
    """One transaction. `diagnoses` are those of tool calls, by tag."""
    state = engine.store.state
    with engine.store.database:
        if not watching_agents(engine.store):
            return
        by_tag = {report.row.tag: report for report in reports}
        stored = state.all(SESSIONS)
        for tag in stored.keys() - by_tag.keys():
            state.delete(SESSIONS, tag)
        for tag, report in by_tag.items():
            if (fields := report.row.as_dict()) != stored.get(tag):
                state.put(SESSIONS, tag, fields)
        unmatched = {(incident.tag, incident.kind): incident for incident in engine.store.incidents.open_of_agents()}
        for report in reports:
            for finding in report.findings:
                incident = unmatched.pop((report.row.tag, finding.kind), None)
                diagnosis = diagnoses.get(report.row.tag) if finding.kind == "tool" else None
                _raise(engine, report, finding, incident, diagnosis, now)
        for incident in unmatched.values():
            resolve(engine, incident, _resolution(incident, by_tag.get(incident.tag)), now)
        follow_reviews(engine, by_tag, now)


def _raise(
    engine: Engine, report: Report, finding: Finding, before: Incident | None, diagnosis: Diagnosis | None, now: Moment
) -> None:
    row = report.row
    if before and before.severity == finding.severity and not diagnosis:
        return
    incident = before or Incident(
        id=0,
        job_id=None,
        tag=row.tag,
        label=f"{row.client} in {row.project}" if row.project else row.client,
        program=row.client,
        kind=finding.kind,
        severity=finding.severity,
        summary="",
        opened_at=now.wall,
    )
    summary = f"{finding.summary}: {diagnosis.summary}" if diagnosis else finding.summary
    cause = diagnosis.cause if diagnosis else "input" if finding.kind == "needs_input" else None
    incident = engine.store.incidents.save(
        incident.replace(severity=finding.severity, summary=safe(summary), cause=cause)
    )
    if not before or before.severity != finding.severity:
        engine.ledger.audit("incident", row.tag, f"{finding.kind} ({finding.severity}): {finding.summary}", now)
    if finding.severity == "review":
        note_review(engine, report, incident)


def _resolution(incident: Incident, report: Report | None) -> str:
    if report is None or report.row.phase == "unknown":
        return "no longer watched"
    if incident.kind == "needs_input" and report.row.phase in ("model", "streaming", "tool", "completed"):
        return "answered"
    return _RESOLUTIONS.get(report.row.phase, "progress")
