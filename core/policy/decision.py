"""What every rule returns."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from ..base.record import Record
from ..clock import Moment
from ..model import Evidence, Job, Observation


class Entry(Record):
    """The policy's part of an audit entry. The engine adds time, actor, before and after."""

    action: str
    detail: str
    justification: str | None = None
    cited: Evidence | Observation | None = None
    attested: bool = False


class Decision(Record):
    job: Job
    reply: str = ""
    entry: Entry | None = None
    evidence: Sequence[Observation] = ()
    summaries: Mapping[str, str] = {}  # for each kind of incident that opens
    cause: str | None = None
    resolution: str | None = None  # for each that closes


Rule = Callable[[Job, Moment], Decision]


def with_incident(job: Job, kind: str, stalled_by: str | None = None) -> Job:
    opened = job.replace(open_incidents=[*job.open_incidents, kind], stalled_by=stalled_by or job.stalled_by)
    return opened.replace(reviewed=job.reviewed or opened.needs_review)


def without_incidents(job: Job, *kinds: str) -> Job:
    return job.replace(open_incidents=[kind for kind in job.open_incidents if kind not in kinds])


def stated(text: str | None) -> str | None:
    """The text, unless it is blank."""
    return (text or "").strip() or None
