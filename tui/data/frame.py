"""What the console asks the store for, and the finished, frozen answer that its widgets draw."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...core.base.record import Record
from ...core.clock import Moment
from ...core.model import AuditEntry, Chain, Evidence, Incident, Job, Look
from ...core.policy.agents import SessionRow
from ...core.policy.classes import THRESHOLDS


class Query(Record):
    job_id: int | None = None  # the job to read in detail; None for the most urgent
    in_view: Sequence[int] = ()  # the jobs whose rows are on screen
    ended: bool = False
    tab: str = "evidence"
    all_jobs: bool = False  # whether the tab shows every job


class Detail(Record):
    job: Job
    look: Look  # of an ended job, only the diagnosis of its last incident
    evidence: Sequence[Evidence]
    incidents: Sequence[Incident]
    earlier_runs: str | None


class Health(Record):
    watcher: str = "idle"  # "ok", "idle", "down" or "stuck"
    problems: Sequence[str] = ()
    thresholds: Mapping[str, float] = THRESHOLDS
    ended_after_seconds: float = 60
    rings: bool = True  # the user wants notices on the terminal


class Frame(Record):
    now: Moment
    query: Query = Query()
    health: Health = Health()
    store_problem: str | None = None  # with one, the rest is as it was last read
    jobs: Sequence[Job] = ()  # the most urgent first, ended ones last
    ended_count: int = 0  # of all that are stored; counted only when they are asked for
    looks: Mapping[int, Look] = {}  # of the jobs in view
    noisy: Sequence[int] = ()  # those of them that have given only noise for a while
    incidents: Sequence[Incident] = ()  # the open ones
    holds: Mapping[int, float] = {}  # for each of those, how long it must stay open to ring
    detail: Detail | None = None
    output: Sequence[str] | None = None  # of the job in detail; None while it is being read
    evidence: Sequence[Evidence] = ()
    tags: Mapping[int, str] = {}  # of the jobs that `evidence` belongs to
    audit: Sequence[AuditEntry] = ()
    chain: Chain | None = None  # None while it is being checked
    agents: Sequence[SessionRow] = ()
    watching_agents: bool = False

    @property
    def needing_you(self) -> list[SessionRow]:
        return [session for session in self.agents if session.severity]

    @property
    def reviews(self) -> list[Incident]:
        """Those of jobs, oldest first. An agent's incident takes no answer."""
        return [
            incident for incident in self.incidents if incident.severity == "review" and incident.job_id is not None
        ]
