"""How a watch begins: `arm`, `run` and `retry`."""

from __future__ import annotations

from ..errors import Refusal
from ..model import ArmRequest, Job
from .classes import classify
from .decision import Decision, Entry, stated

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from ..clock import Moment


def arm(
    draft: Job, request: ArmRequest, thresholds: Mapping[str, float], namesake: Job | None, now: Moment, action: str
) -> Decision:
    """Start the clock of `draft`, which names the job and its sources. `namesake` last had the same tag."""
    job_class, seconds = classify(request.job_class, request.timeout_seconds, thresholds)
    if namesake and namesake.live:
        raise Refusal(1, f"the tag {draft.tag} belongs to a job that is {namesake.state}; disarm it or choose another")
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


def retry_request(job: Job, worker_running: bool | None) -> ArmRequest:
    """The next generation of an image batch: its missing items alone, and never its command."""
    if job.job_class != "image":
        raise Refusal(9, f"only an image batch can be retried, and {job.tag} is {job.job_class}; arm a new job")
    if worker_running:
        raise Refusal(9, f"the worker of {job.tag} (pid {job.pid}) still runs; end it first: headway stop {job.tag}")
    if worker_running is None:
        raise Refusal(9, f"the worker of {job.tag} is in another PID namespace and may still run; retry from there")
    if job.live:
        raise Refusal(9, f"{job.tag} is still {job.state}; once its worker has ended, disarm it, then retry")
    if not job.missing:
        raise Refusal(9, f"{job.tag} has no missing items, so there is nothing to retry")
    return ArmRequest(
        label=job.label,
        job_class="image",
        timeout_seconds=job.timeout_seconds,
        why=f"retry of {job.tag}",
        expect=job.missing,
        watch=job.watch,
        logs=job.logs,
        fail_on=job.fail_on,
        kind=job.kind,
        thread=job.thread,
        turn=job.turn,
        generation=job.generation + 1,
    )
