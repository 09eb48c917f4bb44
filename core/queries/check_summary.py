"""What `--check` reports."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..base.record import Record
from ..engine.engine import Engine
from ..model import RECENT_FAILURE_SECONDS, Incident, Job
from ..policy.telling import SEVERITY_RANK
from ..policy.verdicts import check_code

MOST_LINES = 50


class Checked(Record):
    code: int
    counts: Mapping[str, int]
    incidents: Sequence[Incident]  # the worst first
    failed: Sequence[Job]  # the newest of those that `counts` counts


def named_job_ids(engine: Engine, tags: Sequence[str], *, agents: bool) -> list[int]:
    """Raises for a tag that is neither a job's nor, with `agents`, that of an agent's open incident."""
    of_agents = {incident.tag for incident in engine.store.incidents.open_of_agents()} if agents else ()
    return [engine.job(tag).id for tag in tags if tag not in of_agents]


def check(engine: Engine, tags: Sequence[str], ids: Sequence[int], *, agents: bool, watcher_fails: bool) -> Checked:
    """With no tags, of all jobs."""
    jobs = engine.store.jobs
    named = [job for job_id in ids if (job := jobs.by_id(job_id))]
    if tags:
        armed, stalled = (sum(job.state == state for job in named) for state in ("armed", "stalled"))
        failed = [job for job in named if job.outcome == "failed"]
        failures = len(failed)
    else:
        (armed, stalled), since = jobs.counts(), engine.clock().wall - RECENT_FAILURE_SECONDS
        failed, failures = jobs.failed_since(since, MOST_LINES), jobs.count_ended(since, failed=True)
    incidents = [one for one in engine.store.incidents.open() if agents or one.job_id is not None]
    incidents = [one for one in incidents if not tags or one.tag in tags]
    incidents.sort(key=lambda one: -SEVERITY_RANK[one.severity])
    reviews, warnings = (
        len({one.tag for one in incidents if one.severity == level}) for level in ("review", "warning")
    )
    counts = {"armed": armed, "stalled": stalled, "reviews": reviews, "warnings": warnings, "failed": failures}
    code = check_code(incidents, named, watcher_fails=watcher_fails)
    return Checked(code=code, counts=counts, incidents=incidents, failed=failed)
