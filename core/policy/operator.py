"""Rules 4 and 5: what an operator, or the job itself, may say about a live job."""

from __future__ import annotations

from collections.abc import Mapping

from ..clock import Moment
from ..errors import Refusal, UsageError
from ..model import Amount, Evidence, Job, Observation, Verdict
from ..text.durations import parse_duration, short_duration
from .classes import check_seconds, classify
from .decision import Decision, Entry, Rule, stated, without_incidents
from .progress import observe, reset_clock


def heartbeat(job: Job, note: str | None, now: Moment) -> Decision:
    _require_live(job, 4)
    if job.job_class == "image":
        raise Refusal(
            9, f"{job.tag} has a hard limit, so a heartbeat cannot restart its clock; only a finished item can"
        )
    example = f'headway heartbeat {job.tag} --note "WHAT NEW PROGRESS YOU SAW"'
    if not (note := stated(note)):
        raise Refusal(4, "a heartbeat needs a note that says what progress you saw: --note TEXT").instead(example)
    repeats = job.last_note is not None and _say_the_same(note, job.last_note, now)
    if repeats and job.state == "armed":
        raise Refusal(4, "this note only repeats the last one, so it shows no progress; say what is new").instead(
            example
        )
    verdict: Verdict = "weak" if repeats else "progress"
    after = without_incidents(reset_clock(job, "progress", now), "failure").replace(last_verdict=verdict)
    reason = "it repeats the last note" if repeats else None
    detail = "restored" if job.state == "stalled" else "clock reset"
    if repeats:
        detail += f", as weak evidence: {reason}"
    return Decision(
        job=after.replace(last_note=note, answered_revision=job.revision),
        reply=f"{job.tag}: {detail}; next review after {short_duration(job.timeout_seconds)} without progress",
        entry=Entry(action="heartbeat", detail=detail, justification=note),
        evidence=[Observation(source="heartbeat", verdict=verdict, text=note, reason=reason)],
        resolution="heartbeat",
    )


def reclassify(
    job: Job,
    job_class: str | None,
    seconds: float | str | None,
    thresholds: Mapping[str, float],
    *,
    why: str | None,
    cited: Evidence | None,
    observed: str | None,
) -> Decision:
    if job_class is None and seconds is None:
        raise UsageError("reclassify needs the new threshold: --class CLASS or -t DURATION")
    job_class, seconds = classify(job_class, seconds, thresholds)
    _require_live(job, 5)
    if "image" in (job.job_class, job_class):
        raise Refusal(9, "class image is a hard limit: no job moves into or out of it; disarm this job and arm another")
    words = "'" + (stated(why) or "WHY IT FITS").replace("'", "'\\''") + "'"
    flag = f"-t {short_duration(seconds)}" if parse_duration(short_duration(seconds)) == seconds else f"-t {seconds}"
    example = f'headway reclassify {job.tag} {flag} --why {words} --observed "WHAT YOU SAW"'
    if not (why := stated(why)):
        raise Refusal(5, "reclassifying needs a justification: --why TEXT").instead(example)
    observed = stated(observed)
    if cited is None and not observed:
        raise Refusal(
            5, "reclassifying needs evidence: cite a record with --evidence ID, or give --observed TEXT"
        ).instead(example)
    if cited and cited.verdict == "noise":
        raise Refusal(5, f"record {cited.id} is noise; cite another, or give --observed TEXT").instead(example)
    if cited and cited.revision <= job.classified_revision:
        raise Refusal(
            5, f"record {cited.id} predates the current class; cite a newer one, or give --observed TEXT"
        ).instead(example)
    account = Observation(source="operator", verdict="weak", text=observed) if observed else None
    detail = f"{job.job_class} ({job.timeout_seconds:g} s) to {job_class} ({seconds:g} s)"
    reply = f"{job.tag}: reclassified from {detail}"
    if seconds > job.window_seconds:
        reply += "; the current deadline stands, and the new threshold takes effect from the next progress or heartbeat"
    if job.state == "stalled":
        reply += "; it is still stalled"
    after = job.replace(
        job_class=job_class,
        timeout_seconds=seconds,
        window_seconds=min(seconds, job.window_seconds),
        why=why,
        unexplained=False,
        classified_revision=job.revision + 1,  # the revision that this decision is stored as
    )
    entry = Entry(action="reclassify", detail=detail, justification=why, cited=cited or account, attested=not cited)
    return Decision(job=after, reply=reply, entry=entry, evidence=[account] if account else [])


def citable(job: Job, evidence_id: int, record: Evidence | None, rule: int) -> Evidence:
    """Rules 5 and 6: only a record of the job itself can be cited."""
    if record is None or record.job_id != job.id:
        raise Refusal(rule, f"{job.tag} has no evidence record {evidence_id}; headway show {job.tag} lists them")
    return record


def before_heartbeat(job: Job, note: str | None, reclassifying: Rule, now: Moment) -> tuple[str, list[Rule]]:
    """For reclassifying and sending a heartbeat at once: the action to name in a refusal, and what comes first.

    Half an answer is not carried out, so a heartbeat that would be refused goes alone.
    """
    try:
        heartbeat(job, note, now)
    except Refusal:
        return "heartbeat", []
    return "reclassify", [reclassifying]


def report(
    job: Job, phase: str | None, count: float | None, total: float | None, failed: str | None, now: Moment
) -> Decision:
    """The job's own word: progress when a value changes."""
    phase = stated(phase)
    if (phase, count, total, failed) == (None, None, None, None):
        raise UsageError("report needs a value: --phase, --count, --total or --failed")
    _require_live(job, 1)
    after = job.replace(
        phase=phase or job.phase,
        count=job.count if count is None else count,
        total=job.total if total is None else total,
    )
    if failed is not None:
        seen = Observation(source="reports", verdict="failure", text=stated(failed) or "the job reported a failure")
    else:
        new_phase = phase is not None and (job.phase is None or not _say_the_same(phase, job.phase, now))
        changed = new_phase or (after.count, after.total) != (job.count, job.total)
        numbers = "/".join(f"{value:.15g}" for value in (after.count, after.total) if value is not None)
        seen = Observation(
            source="reports",
            verdict="progress" if changed else "noise",
            text=" ".join(filter(None, (after.phase, numbers))),
            reason=None if changed else "no value changed",
            amount=None if after.count is None else Amount(done=after.count, total=after.total),
        )
    reply = f"{job.tag}: recorded as {seen.verdict}" + (f" ({seen.reason})" if seen.reason else "")
    # A report is evidence, which is audited only when it opens or resolves an incident.
    decision = observe(after, seen, now)
    return decision.replace(reply=reply, entry=decision.entry and decision.entry.replace(action="report"))


def snooze(job: Job, seconds: float, now: Moment) -> Decision:
    """Hold back reminders, and nothing else: the clock runs on, and a new incident is still told once."""
    until, detail = snoozing(seconds, now)
    _require_live(job, 3)
    reply = f"{job.tag}: {detail}; it is still {job.state}"
    return Decision(job=job.replace(snoozed_until=until), reply=reply, entry=Entry(action="snooze", detail=detail))


def snoozing(seconds: float, now: Moment) -> tuple[float, str]:
    """Until when, and the words for it."""
    return now.wall + check_seconds(seconds, "--for"), f"reminders held back for {short_duration(seconds)}"


def _require_live(job: Job, rule: int) -> None:
    if not job.live:
        raise Refusal(rule, f"{job.tag} has ended ({job.outcome}), so it needs no answer")


def _say_the_same(one: str, other: str, now: Moment) -> bool:
    from ..text.tokens import gist

    return gist(one, now.wall) == gist(other, now.wall)
