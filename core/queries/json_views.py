"""The public JSON shapes, shared by the command line and the MCP server."""

from __future__ import annotations

import json
from json.encoder import encode_basestring_ascii as _quoted
from typing import TYPE_CHECKING, Any

from ..base.lru import remember
from ..clock import Moment, iso
from ..model import AuditEntry, Diagnosis, Evidence, Incident, Job, Look
from ..policy.pace import pace

if TYPE_CHECKING:
    from ..engine.engine import Engine
    from ..policy.decision import Decision

Json = dict[str, Any]
_facts_seen: dict[str, str] = {}  # most entries have the same few


def job_view(job: Job, now: Moment) -> Json:
    view = standing_view(job, now)
    view |= {
        "command": job.command,
        "cwd": job.cwd,
        "tty": job.tty,
        "tmux_pane": job.tmux_pane,
        "started_at": iso(job.started_at) if job.ran_before else view["armed_at"],
        "elapsed_seconds": round(job.elapsed_seconds(now.wall), 3),
        "stalled_by": job.stalled_by,
        "adopted_by": job.adopted_by,
        "resting": job.resting,
    }
    return view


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


def audit_json(entry: AuditEntry) -> str:
    """Its facts and columns as one object. It is put together as text, at a third of the cost of `json.dumps`."""
    seq, at, actor, action, tag, refused, detail, facts, hashed = entry
    if (known := _facts_seen.get(facts)) is None:
        known = json.dumps(found)[1:-1] + ", " if (found := entry.facts) else ""
        remember(_facts_seen, facts, known, 256)
    try:
        return (
            f'{{{known}"seq": {seq}, "at": {_quoted(at)}, "actor": {_quoted(actor)}, "action": {_quoted(action)}, '
            f'"tag": {"null" if tag is None else _quoted(tag)}, "refused": {"true" if refused else "false"}, '
            f'"detail": {_quoted(detail)}, "hash": {_quoted(hashed)}}}'
        )
    except TypeError:  # whoever tampers with a row can put bytes in it
        return audit_json(AuditEntry._make(str(one) if isinstance(one, bytes) else one for one in entry))


def _optional_iso(wall: float | None) -> str | None:
    return None if wall is None else iso(wall)
