"""Coding agents' incidents: what opens, escalates and resolves one. There is at most one of a kind for a session."""

from __future__ import annotations

from collections.abc import Sequence

from ..base.record import Record
from ..clock import Moment
from ..model import Diagnosis, Incident, Severity
from .decision import Entry

OPEN_PHASES = ("model", "streaming", "tool", "waiting")
ENDS = ("completed", "failed", "aborted")
FINISHED_AFTER_ALL = Entry(action="finish", detail="the turn had been up for review, and finished after all")
FOUND_WITHIN_SECONDS = 3.0  # of its start, a command is found by a watcher that was there
_RESOLUTIONS = {"completed": "completed", "failed": "failed", "aborted": "cancelled", "dead": "ended"}


class SessionRow(Record):
    """One live session. It holds no prompt, reply, tool input or tool output."""

    tag: str  # its incidents carry the same
    client: str
    phase: str  # model, streaming, tool, waiting, completed, failed, aborted, dead, idle (no turn yet) or unknown
    since: float  # wall time from which the present wait is counted
    open_calls: int = 0
    project: str = ""  # the working folder's name
    detail: str = ""  # in a few words: "approval for Bash", "3 retries"
    severity: str | None = None  # the worst that the detectors find: "warning" or "review"
    kind: str | None = None  # of that finding
    session_id: str = ""
    parent: str | None = None  # a subagent's parent's tag
    pid: int | None = None
    command_pid: int | None = None  # of its command that has been silent longest
    path: str = ""  # the log


class AgentFinding(Record):
    kind: str
    severity: Severity
    summary: str
    since: float
    pid: int | None = None  # of the command that it is about


class SessionReport(Record):
    row: SessionRow
    findings: Sequence[AgentFinding]
    turn_opened_at: float | None


class CommandNote(Record):
    """What a watcher leaves for the next about an agent's command."""

    pid: int
    started: int
    cpu: float  # of all its processes, when they were last looked at
    moved_at: float  # the wall time of its last progress


def silent_since(found: CommandNote, began: float, earlier: CommandNote | None, is_raised: bool) -> float:
    """Rule 2 for a command that has just been found: time in which nobody looked is silence only if it has not run.

    An open incident stands until progress is seen. 0 is for one that has only just begun, and counts from its call.
    """
    if earlier and earlier.started == found.started and (is_raised or earlier.cpu == found.cpu):
        return earlier.moved_at
    return 0.0 if not earlier and found.moved_at - began < FOUND_WITHIN_SECONDS else found.moved_at


def raised(
    report: SessionReport, finding: AgentFinding, before: Incident | None, diagnosis: Diagnosis | None, now: Moment
) -> tuple[Incident, Entry | None] | None:
    """The incident that a finding opens or changes, with an entry if its severity is new. None if nothing changes."""
    row, diagnosis = report.row, diagnosis if finding.kind == "tool" else None
    is_known = before is not None and before.severity == finding.severity
    if is_known and not diagnosis:
        return None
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
    entry = Entry(action="incident", detail=f"{finding.kind} ({finding.severity}): {finding.summary}")
    return incident.replace(severity=finding.severity, summary=summary, cause=cause), None if is_known else entry


def resolved(incident: Incident, report: SessionReport | None) -> tuple[str, Entry]:
    """The resolution of an incident whose finding has gone. Without a report, its session is no longer followed."""
    if report is None or report.row.phase == "unknown":
        resolution = "no longer watched"
    elif incident.kind == "needs_input" and report.row.phase in ("model", "streaming", "tool", "completed"):
        resolution = "answered"
    else:
        resolution = _RESOLUTIONS.get(report.row.phase, "progress")
    return resolution, Entry(action="resolve", detail=f"{incident.kind} is resolved: {resolution}")


def finished_after_review(turn_opened_at: float | None, report: SessionReport | None) -> bool | None:
    """Whether a turn that was up for review has completed. None while it is still open."""
    phase = report.row.phase if report and report.turn_opened_at == turn_opened_at else None
    return None if phase in OPEN_PHASES else phase == "completed"
