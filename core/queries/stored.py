"""The store's reads that an interface may use. None of them writes, and each returns plain values."""

from __future__ import annotations

from functools import partial

from ..engine.agents import stored_sessions
from ..engine.engine import Engine
from ..notify.incident_text import IncidentText


class Stored:
    def __init__(self, engine: Engine) -> None:
        store = engine.store
        self.version = store.database.data_version  # changes when another process has written
        self.is_gone = store.database.is_gone
        self.job = store.jobs.by_id
        self.jobs = store.jobs.by_ids
        self.live_jobs = store.jobs.live
        self.live_revisions = store.jobs.live_revisions
        self.ended_jobs = store.jobs.ended
        self.ended_ids = store.jobs.ended_ids
        self.count_ended_jobs = store.jobs.count_ended
        self.failed_since = store.jobs.failed_since
        self.recent_tags = store.jobs.recent_tags
        self.look = store.looks.get
        self.evidence_of = store.evidence.of_job
        self.recent_evidence = store.evidence.recent
        self.incident = store.incidents.by_id
        self.hold_of = store.incidents.hold_of
        self.incidents_of = store.incidents.of_job
        self.open_incidents_of = store.incidents.open_of_job
        self.open_incidents = store.incidents.open
        self.recent_incidents = store.incidents.recent
        self.count_incidents = store.incidents.count
        self.audit_entries = store.audit.entries
        self.count_audit_entries = store.audit.count
        self.audit_seqs = store.audit.seqs
        self.last_audit_seq = store.audit.last_seq
        self.verify_audit = store.audit.verify
        self.verify_audit_part = store.audit.verify_part
        self.verify_rest_of_audit = store.audit.verify_rest
        self.incident_text = partial(IncidentText, store)
        self.agent_sessions = partial(stored_sessions, store)
