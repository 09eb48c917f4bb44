"""How a watch begins: `arm`, `run` and `retry`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..clock import Moment
from ..errors import Refusal
from ..model import ArmRequest, Evidence, Job
from .classes import classify
from .decision import Decision, Entry, stated
from .ending import Grounds, disarm


def arm(
    draft: Job, request: ArmRequest, thresholds: Mapping[str, float], namesake: Job | None, now: Moment, action: str
) -> Decision:
    """Start the clock of `draft`, which names the job and its sources. `namesake` last had the same tag."""
    job_class, seconds = classify(request.job_class, request.timeout_seconds, thresholds)
    if namesake and namesake.live:
        words = (
            f"the tag {draft.tag} belongs to a job that is {namesake.state}; disarm it, or choose another tag or none"
        )
        raise Refusal(None, words)
    why = stated(request.why)
    job = draft.replace(
        job_class=job_class,
        timeout_seconds=seconds,
        window_seconds=seconds,
        why=why,
        unexplained=seconds != thresholds.get(job_class) and not why and not stated(request.label),
        armed_at=now.wall,
        progress_at=now.wall,
        clock_boot=now.boot,
        reset_mono=now.mono,
        strong_mono=now.mono,
    )
    detail = f"armed {job.label} as {job_class}, {seconds:g} s"
    if job.generation != 1:
        detail += f", generation {job.generation}"
    if job.unexplained:
        detail += ", unexplained"
    return Decision(job=job, reply=job.tag, entry=Entry(action=action, detail=detail, justification=why))


def give_up(job: Job, worker_running: bool | None, failures: Sequence[Evidence], now: Moment) -> Decision:
    """Rule 9's gate for a retry. A batch with no process is ended by it, on the evidence of its expired limit."""
    if job.retried_as:
        raise Refusal(9, f"{job.tag} has just been retried by another command; headway list shows the new generation")
    if job.job_class != "image":
        raise Refusal(9, f"only an image batch can be retried, and {job.tag} is {job.job_class}; arm a new job")
    if worker_running:
        remedy = f"headway stop {job.tag} --reason failed" if job.live else "end it yourself"
        raise Refusal(9, f"the worker of {job.tag} still runs; first: {remedy}")
    if worker_running is None:
        raise Refusal(9, f"the worker of {job.tag} is in another PID namespace and may still run; retry from there")
    if not job.missing:
        raise Refusal(9, f"{job.tag} has no missing items, so there is nothing to retry")
    if not job.live:
        return Decision(job=job)
    if job.pid or "hard_limit" not in job.open_incidents:
        raise Refusal(9, f"{job.tag} is still {job.state}, so its worker may live; disarm it first, then retry")
    return disarm(job, Grounds(reason="failed", note="given up for a retry", failures=failures), False, now)


def hand_over(job: Job, successor: Job) -> Decision:
    """Name the next generation, which was planned before the store was locked."""
    if list(successor.expect) != job.missing:
        raise Refusal(9, f"the missing items of {job.tag} have changed since this retry began; retry again")
    return Decision(job=job.replace(retried_as=successor.id))


def next_generation(job: Job) -> ArmRequest:
    """Its missing items alone, and never its command."""
    return ArmRequest(
        **job.options() | {"expect": job.missing, "generation": job.generation + 1},
        label=job.label,
        job_class="image",
        timeout_seconds=job.timeout_seconds,
        why=f"retry of {job.tag}",
        retry_of=job.id,
    )
