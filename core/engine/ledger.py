"""Turns a decision into rows: the job, its evidence and incidents, and the audit entry (rule 10).

All text is cleaned and masked here, on its way into the store.
"""

from __future__ import annotations

import os
import pwd
from typing import Any

from ..clock import Moment, iso
from ..model import SEVERITIES, Incident, Job, Observation
from ..policy.decision import Decision, Entry
from ..policy.timeline import with_evidence
from ..store import Store
from ..store.state import ENDED_JOBS
from ..text.printable import printable
from ..text.safe import safe


class Ledger:
    """Every method is called inside a transaction."""

    def __init__(self, store: Store, interface: str) -> None:
        self._store = store
        self._actor = f"{user_name()} via {interface}"  # now, as it may ask a directory server

    def write(self, before: Job | None, decision: Decision, now: Moment) -> Job:
        job = decision.job
        if job is before and not decision.evidence and not decision.entry:
            return job
        if decision.evidence and job.live:
            job = with_evidence(job, (seen.verdict for seen in decision.evidence), now)
        job = self._store.jobs.save(job)
        if before and before.live and not job.live:
            self._store.state.put(ENDED_JOBS, str(job.id), True)
        for seen in decision.evidence:
            self._store.evidence.add(job, _cleaned(seen), now.wall)
        was_open = list(before.open_incidents) if before else []
        if list(job.open_incidents) != was_open or (before and before.snoozed_until != job.snoozed_until):
            self._reconcile_incidents(job, was_open, decision, now)
        if decision.entry:
            self._write_entry(before, job, decision.entry, now)
        return job

    def audit(
        self, action: str, tag: str | None, detail: str, now: Moment, refused: bool = False, **facts: Any
    ) -> None:
        """`facts` must already be safe."""
        self._store.audit.append(iso(now.wall), self._actor, action, tag, refused, safe(detail), facts)

    def raise_incident(self, incident: Incident, now: Moment, entry: Entry | None = None) -> Incident:
        """Opens an incident, or stores its new severity and summary. A job's has its entry in the job's decision."""
        return self._save_incident(incident.replace(summary=safe(incident.summary)), now, entry)

    def resolve_incident(
        self, incident: Incident, now: Moment, resolution: str | None, entry: Entry | None = None
    ) -> None:
        """One that is resolved already keeps its time, and takes the new resolution."""
        resolved_at = now.wall if incident.resolved_at is None else incident.resolved_at
        self._save_incident(incident.replace(resolved_at=resolved_at, resolution=resolution), now, entry)

    def snooze_incident(self, incident: Incident, until: float | None) -> None:
        self._store.incidents.save(incident.replace(snoozed_until=until))

    def _save_incident(self, incident: Incident, now: Moment, entry: Entry | None) -> Incident:
        if entry:
            self.audit(entry.action, incident.tag, entry.detail, now)
        return self._store.incidents.save(incident)

    def _reconcile_incidents(self, job: Job, was_open: list[str], decision: Decision, now: Moment) -> None:
        for incident in self._store.incidents.open_of_job(job.id):
            if incident.kind not in job.open_incidents:
                self.resolve_incident(incident, now, decision.resolution)
            elif incident.snoozed_until != job.snoozed_until:
                self.snooze_incident(incident, job.snoozed_until)
        for kind in job.open_incidents:
            if kind not in was_open:
                incident = Incident(
                    id=0,
                    job_id=job.id,
                    tag=job.tag,
                    label=job.label,
                    program=job.program,
                    kind=kind,
                    severity=SEVERITIES[kind],
                    summary=decision.summaries[kind],
                    cause=decision.cause,
                    opened_at=now.wall,
                    snoozed_until=job.snoozed_until,
                )
                self.raise_incident(incident, now)

    def _write_entry(self, before: Job | None, job: Job, entry: Entry, now: Moment) -> None:
        detail, copy = entry.detail, None
        justification = safe(entry.justification) if entry.justification else None
        if justification:
            detail += f": {justification}"
        if cited := entry.cited:
            if isinstance(cited, Observation) and cited.verdict == "failure":  # it has only just been stored
                cited = self._store.evidence.failures(job.id)[-1]
            copy = {name: getattr(cited, name, None) for name in ("id", "source", "verdict")} | {
                "text": safe(cited.text)
            }
            detail += f" [{cited.verdict} from {cited.source}: {copy['text']}]"
        if entry.attested:
            detail += " (attested)"
        facts = {
            "before": before and audited_state(before),
            "after": audited_state(job),
            "justification": justification,
        }
        self.audit(
            entry.action, job.tag, detail, now, **facts, evidence=copy, **({"attested": True} if entry.attested else {})
        )


def audited_state(job: Job) -> dict[str, Any]:
    """What an audit entry keeps of a job as its before and after."""
    return {"state": job.state, "class": job.job_class, "timeout_seconds": job.timeout_seconds, "outcome": job.outcome}


def _cleaned(seen: Observation) -> Observation:
    return seen.replace(text=safe(seen.text), reason=seen.reason and safe(seen.reason))


def user_name() -> str:
    try:
        return printable(pwd.getpwuid(os.getuid()).pw_name)
    except KeyError:
        return f"uid {os.getuid()}"
