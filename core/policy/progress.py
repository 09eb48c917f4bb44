"""Rules 1 to 3: what evidence and time do to a job. Nothing here can end one."""

from __future__ import annotations

from ..clock import Moment
from ..model import Job, Look, Observation, Verdict
from . import pace
from .adopted import is_resting, rested
from .decision import Decision, Entry, with_incident, without_incidents

# Thresholds of weak evidence alone: until the warning, and until it no longer holds a job that is not computing.
WEAK_THRESHOLDS, LAST_WEAK_THRESHOLD = 3, 12
# The sources that can be progress for a job that reports a count.
OWN_WORD = ("reports", "output", "logs", "paths", "items")
INPUT_SECONDS, BLOCKED_SECONDS = 2.0, 10.0
LIMIT_SOURCE = "limit"


def observe(job: Job, observation: Observation, now: Moment) -> Decision:
    if not job.live:
        return Decision(job=job)
    if observation.verdict == "noise":
        return Decision(job=job, evidence=[observation])
    if observation.verdict == "failure":
        return _failure(job, observation)
    if observation.item is not None:
        # What a worker leaves behind once it is told to stop may be cut short.
        if job.stop_reason or (credited := with_items(job, observation)) is job:
            return Decision(job=job)
        if observation.verdict == "progress":
            job = credited
    if observation.verdict == "progress" and _is_counting(job) and observation.source not in OWN_WORD:
        observation = observation.replace(verdict="weak", reason="the count that it reports stands still", amount=None)
    job = pace.track(job, observation, now)
    if job.job_class == "image" and observation.item is None:
        return Decision(job=job, evidence=[observation])
    after = reset_clock(job, observation.verdict, now)
    if (held_until := _held_until(after, observation)) < now.mono + after.timeout_seconds:
        # The clock is reset only so far that it runs out at the bound.
        if now.mono < held_until:
            after = after.replace(reset_mono=max(job.reset_mono, held_until - after.window_seconds))
        else:
            after = job if job.state == "stalled" else job.replace(last_verdict="weak")
    return _restored(job, after, observation, now)


def for_outer_job(inner: Decision, outer: Job, now: Moment) -> Decision:
    """What a job reports is also the progress of the job that it runs in, and a block's count measures both."""
    job, ids = inner.job, {*outer.counting_within}
    ids = ids | {job.id} if job.id and job.live and job.api == "watch" and _is_counting(job) else ids - {job.id}
    if outer.live and ids != {*outer.counting_within}:
        outer = outer.replace(counting_within=sorted(ids))
    for seen in inner.evidence:
        if (seen.source, seen.verdict) == ("reports", "progress"):
            return observe(
                outer, Observation(source="reports", verdict="progress", text=f"{job.tag}: {seen.text}"), now
            )
    return Decision(job=outer)


def with_items(job: Job, observation: Observation) -> Job:
    """The job with the observation's items finished, or the very same job if none of them was missing."""
    named = {observation.item, *observation.more_items}
    if not (paths := [path for path in job.missing if path in named]):
        return job
    answered = job.revision if job.job_class == "image" else job.answered_revision
    return job.replace(finished=[*job.finished, *paths], answered_revision=answered)


def reset_clock(job: Job, verdict: Verdict, now: Moment) -> Job:
    """Rule 1. This is also when a longer threshold takes effect."""
    resolved = ["no_progress", "hard_limit"]
    if verdict == "progress":
        resolved.append("weak_evidence")
    return without_incidents(job, *resolved).replace(
        state="armed",
        window_seconds=job.timeout_seconds,
        longest_silence=max(job.longest_silence, job.silent_seconds(now)),
        progress_at=now.wall,
        clock_boot=now.boot,
        reset_mono=now.mono,
        strong_mono=now.mono if verdict == "progress" or now.boot != job.clock_boot else job.strong_mono,
        last_verdict=verdict,
    )


def is_due(job: Job, now: Moment) -> bool:
    return job.due_mono is not None and now.boot == job.clock_boot and now.mono >= job.due_mono


def expire(job: Job, look: Look, now: Moment) -> Decision:
    """Rule 3. The caller has just sampled every source (rule 2), and `look` is what it found."""
    if not is_due(job, now):
        return Decision(job=job)
    if is_resting(job, look):
        return Decision(job=rested(job, now))
    from ..text.units import duration

    silence = duration(job.silent_seconds(now))
    overdue_item = job.job_class == "image" and (bool(job.missing) or not job.expect)
    kind = "hard_limit" if overdue_item else "no_progress"
    headline = (
        f"no finished item for {silence}, past the hard limit." if overdue_item else f"no progress for {silence}."
    )
    sentences = [headline]
    if (
        not overdue_item
        and job.last_verdict == "weak"
        and (weak := now.mono - job.strong_mono) > 2 * job.window_seconds
    ):
        sentences = [f"no progress for {duration(weak)}, only weak evidence."]
    if look.diagnosis:
        sentences.append(look.diagnosis.summary)
    if look.blind:
        sentences.append(f"It could not be observed in full: {'; '.join(': '.join(pair) for pair in look.blind)}.")
    summary = " ".join(sentences)
    return Decision(
        job=with_incident(job, kind, look.diagnosis.cause if look.diagnosis else "unknown").replace(state="stalled"),
        entry=Entry(action="expire", detail=summary),
        evidence=[Observation(source=LIMIT_SOURCE, verdict="failure", text=headline)] if overdue_item else [],
        summaries={kind: summary},
        cause=look.diagnosis.cause if look.diagnosis else None,
    )


def note_input_wait(job: Job, look: Look, now: Moment) -> Decision:
    """Open or resolve `needs_input`. A job that works while it listens for a key is not waiting for anyone."""
    diagnosis = look.diagnosis if look.diagnosis and look.diagnosis.cause == "input" else None
    if "needs_input" in job.open_incidents:
        if diagnosis is None:
            entry = Entry(action="resolve", detail="it no longer waits for input")
            return Decision(job=without_incidents(job, "needs_input"), entry=entry, resolution="answered")
    elif diagnosis and job.silent_seconds(now) >= INPUT_SECONDS and not is_resting(job, look):
        return _opened(job, "needs_input", diagnosis.summary, "input")
    return Decision(job=job)


def note_endless_wait(job: Job, look: Look, now: Moment) -> Decision:
    """Open or resolve `blocked`."""
    since = look.diagnosis.endless_since if look.diagnosis and not is_resting(job, look) else None
    if "blocked" in job.open_incidents:
        if since is None:
            entry = Entry(action="resolve", detail="it is no longer blocked")
            return Decision(job=without_incidents(job, "blocked"), entry=entry, resolution="unblocked")
    elif look.diagnosis and since is not None and min(now.mono - since, job.silent_seconds(now)) >= BLOCKED_SECONDS:
        return _opened(job, "blocked", look.diagnosis.summary, look.diagnosis.cause)
    return Decision(job=job)


WAIT_RULES = (note_input_wait, note_endless_wait)


def excuse(job: Job, seconds: float, now: Moment) -> Decision:
    """Rule 2: `seconds` for which the machine stood still are not silence, and a reboot restarts the clock."""
    if not job.live:
        return Decision(job=job)
    if now.boot != job.clock_boot:
        restarted = {"clock_boot": now.boot, "reset_mono": now.mono, "strong_mono": now.mono}
        return Decision(job=job.replace(**restarted, gauge=None, activity=[]))
    reset, strong = (min(now.mono, mono + seconds) for mono in (job.reset_mono, job.strong_mono))
    return Decision(job=job.replace(reset_mono=reset, strong_mono=strong))


def _is_counting(job: Job) -> bool:
    return bool(job.counting_within) or (job.count is not None and (job.total is None or job.count < job.total))


def _held_until(job: Job, observation: Observation) -> float:
    """Rule 1's bound on weak evidence."""
    if observation.verdict == "progress" or observation.item or (observation.computing and not _is_counting(job)):
        return float("inf")
    return job.strong_mono + (WEAK_THRESHOLDS if _is_counting(job) else LAST_WEAK_THRESHOLD) * job.timeout_seconds


def _restored(before: Job, job: Job, observation: Observation, now: Moment) -> Decision:
    decision = Decision(job=job)
    if resolved := [kind for kind in before.open_incidents if kind not in job.open_incidents]:
        detail = f"{' and '.join(resolved)} resolved by new evidence"
        decision = Decision(job=job, entry=Entry(action="restore", detail=detail, cited=observation))
    elif (
        job.state == "armed"
        and "weak_evidence" not in job.open_incidents
        and not (job.unread_output or job.resting)
        and not is_due(job, now)
        and ((weak_for := now.mono - job.strong_mono) >= WEAK_THRESHOLDS * job.timeout_seconds)
    ):
        from ..text.units import duration

        summary = f"only weak evidence for {duration(weak_for)} ({observation.text})."
        decision = _opened(job, "weak_evidence", summary).replace(cause="working")
    return decision.replace(evidence=[observation], resolution="progress")


def _failure(job: Job, observation: Observation) -> Decision:
    if "failure" in job.open_incidents:
        return Decision(job=job, evidence=[observation])
    summary = f"failure evidence from {observation.source}: {observation.text}"
    return _opened(job, "failure", summary).replace(evidence=[observation])


def _opened(job: Job, kind: str, summary: str, stalled_by: str | None = None) -> Decision:
    opened, entry = with_incident(job, kind, stalled_by), Entry(action=kind, detail=summary)
    return Decision(job=opened, entry=entry, summaries={kind: summary}, cause=stalled_by)
