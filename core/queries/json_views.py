"""The public JSON shapes, shared by the command line and the MCP server."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..clock import Moment, iso
from ..model import AuditEntry, Diagnosis, Evidence, Incident, Job, Look
from ..policy.pace import pace

if TYPE_CHECKING:
    from ..engine.engine import Engine
    from ..policy.decision import Decision

Json = dict[str, Any]


def job_view(job: Job, now: Moment) -> Json:
    return standing_view(job, now) | {
        "command": job.command,
        "cwd": job.cwd,
        "tty": job.tty,
        "tmux_pane": job.tmux_pane,
        "started_at": iso(job.started_at),
        "elapsed_seconds": round(job.elapsed_seconds(now.wall), 3),
        "stalled_by": job.stalled_by,
        "adopted_by": job.adopted_by,
        "resting": job.resting,
    }


def standing_view(job: Job, now: Moment) -> Json:
    """The keys that a job of release 0.1.0's `model` can give too; see `views`."""
    speed = pace(job, now)
    return {
        "tag": job.tag,
        "label": job.label,
        "state": job.state,
        "class": job.job_class,
        "timeout_seconds": job.timeout_seconds,
        "silent_seconds": round(job.silent_seconds(now), 3),
        "outcome": job.outcome,
        "generation": job.generation,
        "needs_review": job.needs_review,
        "open_incidents": list(job.open_incidents),
        "window_seconds": job.window_seconds,
        "why": job.why,
        "unexplained": job.unexplained,
        "pid": job.pid,
        "program": job.program,
        "armed_at": iso(job.armed_at),
        "progress_at": iso(job.progress_at),
        "ended_at": _optional_iso(job.ended_at),
        "ending": job.ending,
        "kind": job.kind,
        "thread": job.thread,
        "turn": job.turn,
        "phase": job.phase,
        "progress": speed and speed.as_dict(),
    }


def decision_view(decision: Decision, now: Moment) -> Json:
    return job_view(decision.job, now) | {"message": decision.reply}


def detail_view(engine: Engine, job: Job, look: Look | None = None) -> Json:
    """What `show` prints."""
    look, incidents = look or engine.store.looks.get(job.id), engine.store.incidents
    return job_view(job, engine.clock()) | {
        "watch": list(job.watch),
        "logs": list(job.logs),
        "expect": list(job.expect),
        "cgroup": job.cgroup,
        "container": job.container,
        "missing": job.missing,
        "evidence": [evidence_view(record) for record in engine.store.evidence.of_job(job.id)],
        "incidents": [
            incident_view(one) | {"diagnosis": diagnosis_view(incidents.diagnosis(one.id))}
            for one in incidents.of_job(job.id)
        ],
        **look_view(look if job.live else look.replace(diagnosis=None)),
    }


def look_view(look: Look) -> Json:
    return {
        "diagnosis": diagnosis_view(look.diagnosis),
        "blind": [{"source": source, "reason": reason} for source, reason in look.blind],
        "processes": [row.as_dict() for row in look.processes],
    }


def diagnosis_view(diagnosis: Diagnosis | None) -> Json | None:
    if diagnosis is None:
        return None
    fields = diagnosis.as_dict()
    blocked = fields.pop("endless_since") is not None
    return fields | {"blocked": blocked}


def evidence_view(record: Evidence) -> Json:
    fields = ("id", "at", "source", "verdict", "text", "reason", "count")
    return {name: getattr(record, name) for name in fields} | {"at": iso(record.at)}


def incident_view(incident: Incident) -> Json:
    fields = ("id", "tag", "label", "kind", "severity", "summary", "cause", "resolution")
    times = {name: _optional_iso(getattr(incident, name)) for name in ("opened_at", "resolved_at", "snoozed_until")}
    return {name: getattr(incident, name) for name in fields} | times | {"agent": incident.job_id is None}


def audit_view(entry: AuditEntry) -> Json:
    fields = vars(entry).copy()
    return {**fields.pop("facts"), **fields}


def _optional_iso(wall: float | None) -> str | None:
    return None if wall is None else iso(wall)
