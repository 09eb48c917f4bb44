"""Rules 6 to 8: how a watch ends. Only an operator's word or the process's own exit ends one."""

from __future__ import annotations

import signal
from collections.abc import Sequence

from ..base.record import Record
from ..clock import Moment
from ..errors import Refusal, UsageError
from ..model import Evidence, Job, Look, Observation, Outcome
from .adopted import SERVES, shells_ending
from .decision import Decision, Entry, stated
from .progress import LIMIT_SOURCE, observe

# After Ctrl-C, a script may end its own process group, and a pipeline loses its reader.
CTRL_C_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGPIPE)
CRASH_SIGNALS = (signal.SIGILL, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGSEGV)
QUOTABLE_SOURCES = ("output", "logs")


class Grounds(Record):
    """Why an operator ends a job."""

    reason: str  # may carry the note or account after a colon
    note: str | None = None
    observed: str | None = None
    cited: Evidence | None = None
    failures: Sequence[Evidence] = ()  # the job's failure records, oldest first


def disarm(job: Job, grounds: Grounds, running: bool | None, now: Moment) -> Decision:
    """`running` is whether the job's process lives; None where that cannot be seen."""
    outcome, grounds = _parse(grounds, ("completed", "failed", "cancelled"), cancelling("disarm", job.tag))
    if not job.live:
        return _already_ended(job)
    if outcome == "completed" and job.runner_pid and running is not False:
        refusal = Refusal(6, f"the command of {job.tag} still runs; wait for it to exit, or disarm it as cancelled")
        raise refusal.instead(cancelling("disarm", job.tag))
    if outcome == "completed" and job.job_class == "image" and job.missing:
        raise Refusal(9, f"{_missing(job)}; wait for them, or disarm as failed or cancelled")
    entry, evidence = _gate(job, "disarm", outcome, grounds)
    words = entry.justification or (entry.cited.text if entry.cited else None)
    reply = f"{job.tag}: disarmed as {outcome}" + ("; its process was not signalled" if running else "")
    return Decision(
        job=_ended(job, outcome, words, now), reply=reply, entry=entry, evidence=evidence, resolution=outcome
    )


def stop(
    job: Job,
    grounds: Grounds,
    running: bool | None,
    force: bool,
    processes: Sequence[Sequence[int]] = (),
    daemons: str = "",
) -> Decision:
    """Record why the job is to be stopped. The engine signals it afterwards, and it is watched until it exits.

    `processes` are those to signal, as in `Job.stopped`; `daemons` names those that are left. A job that has ended
    can be stopped again while any process outlives the first stop.
    """
    outcome, grounds = _parse(grounds, ("failed", "cancelled"), cancelling("stop", job.tag))
    if not job.live and not (job.stop_reason and processes):
        return _already_ended(job)
    if job.pid is None:
        refusal = Refusal(8, f"{job.tag} has no process to stop; end its work yourself, then disarm it")
        raise refusal.instead(cancelling("disarm", job.tag))
    if running is None:
        raise Refusal(8, f"the process of {job.tag} is in another PID namespace, so it cannot be identified from here")
    entry, evidence = _gate(job, "stop", outcome, grounds)
    signals = "SIGKILL" if force else "SIGTERM and SIGCONT"
    left = f"; left running, as a daemon may serve others: {daemons}" if daemons else ""
    if job.live:
        reply = f"stopping it with {signals}; it will end as {outcome}"
    else:
        reply = f"had ended as {job.outcome}; sent {signals} to what was still running"
    return Decision(
        job=job.replace(stop_reason=outcome if job.live else job.stop_reason, stopped=processes),
        reply=f"{job.tag}: {reply}{left}",
        entry=entry.replace(detail=f"{entry.detail}, with {signals}{left}"),
        evidence=evidence,
    )


def cancelling(action: str, tags: str) -> str:
    return f'headway {action} {tags} --reason "cancelled: WHY"'


def is_end_told(job: Job, after_seconds: float) -> bool:
    """Whoever cancels a job, or leaves an editor or a server, knows of it."""
    ran_long = job.ended_at is not None and job.elapsed_seconds(job.ended_at) >= after_seconds
    was_left = job.resting is not None and (job.resting != SERVES or job.outcome != "failed")
    return ran_long and job.outcome != "cancelled" and not was_left


def is_completed(reason: str) -> bool:
    return _word(reason).lower() == "completed"


def awaits_exit(job: Job, status: int | None) -> bool:
    """Whether an exit still changes the job: a status that is known wins over an end whose status was not."""
    return job.live or (job.outcome == "ended" and status is not None)


def last_word(job: Job, seen: Observation, status: int | None, now: Moment) -> Decision:
    """Keep what was written just before an exit. A failure that the status does not show opens its incident."""
    if not awaits_exit(job, status):
        return Decision(job=job)
    if job.live and seen.verdict == "failure" and not status and not job.stop_reason:
        return observe(job, seen, now)
    return Decision(job=job, evidence=[seen])


def exited(
    job: Job, status: int | None, now: Moment, failures: Sequence[Evidence] = (), *, interrupted: bool = False
) -> Decision:
    """Rule 7. `status` is negative after death by a signal, and None where it cannot be known.

    `failures` are the job's failure records, its last words included. `interrupted` says that Ctrl-C came just before,
    which a command may answer with any status.
    """
    if not awaits_exit(job, status):
        return Decision(job=job)
    outcome: Outcome
    cited = None
    if status is None and job.api == "watch":
        outcome, words = "failed", "its process died inside the block"
    elif job.shell_pid and (in_a_shell := shells_ending(job, status)):
        outcome, words = in_a_shell
    elif status is None:
        outcome, words = "ended", "its process is gone; the exit status is unknown"
    else:
        outcome = "failed" if status else "completed"
        words = f"killed by {_signal_name(-status)}" if status < 0 else f"exit status {status}"
        if not status:
            cited = _newest_failure(job, failures)
            if flaw := _flaw(job, cited is not None):
                outcome, words = "failed", f"{words}, but {flaw}"
        if status == -signal.SIGINT or (interrupted and outcome == "failed" and _answers_ctrl_c(status) and not cited):
            outcome, words = "cancelled", f"interrupted; {words}"
    return _ends_itself(job, Entry(action="exit", detail="", cited=cited), "process", outcome, words, now)


def block_ended(job: Job, outcome: Outcome, words: str, now: Moment) -> Decision:
    """Rule 7 for a `watch()` block. `words` describe the exception that ended it, if one did."""
    if not job.live:
        return Decision(job=job)
    if outcome == "completed" and (flaw := _flaw(job, _has_open_failure(job))):
        outcome, words = "failed", f"the block ended, but {flaw}"
    ended = _ends_itself(job, Entry(action="disarm", detail=""), "reports", outcome, words, now)
    if ended.evidence:
        return ended.replace(entry=Entry(action="disarm", detail="failed", cited=ended.evidence[0]))
    return ended


def done(job: Job, line: Observation, now: Moment) -> Decision:
    """Rule 7 for a job that has no process, and whose log says that it is done."""
    if not job.live:
        return Decision(job=job)
    outcome: Outcome = "completed"
    words = "a line matches --done-on"
    if flaw := _flaw(job, _has_open_failure(job)):
        outcome, words = "failed", f"{words}, but {flaw}"
    return _ends_itself(job, Entry(action="disarm", detail="", cited=line), line.source, outcome, words, now)


def give_up(job: Job, look: Look, stopping: Decision) -> Decision:
    """Rule 8 for `--give-up-after`, once its time has passed."""
    may = job.given_up or (job.needs_review and not job.stop_reason and not look.blind)
    return stopping.replace(job=stopping.job.replace(given_up=True)) if may else Decision(job=job)


def _ends_itself(job: Job, entry: Entry, source: str, outcome: Outcome, words: str, now: Moment) -> Decision:
    failure = [Observation(source=source, verdict="failure", text=words)] if outcome == "failed" else []
    if job.stop_reason:
        outcome, words, failure = (
            job.stop_reason,
            "; ".join(filter(None, ("given up" if job.given_up else "stopped on request", words))),
            [],
        )
    return Decision(
        job=_ended(job, outcome, words or None, now),
        entry=entry.replace(detail=f"{outcome}: {words}" if words else outcome),
        evidence=failure,
        resolution=outcome,
    )


def _flaw(job: Job, unanswered_failure: bool) -> str | None:
    """Why work that says it succeeded has failed."""
    if job.job_class == "image" and job.missing:
        return _missing(job)
    return "failure evidence was not answered" if unanswered_failure else None


def _has_open_failure(job: Job) -> bool:
    return "failure" in job.open_incidents or "hard_limit" in job.open_incidents


def _answers_ctrl_c(status: int) -> bool:
    """A shell gives its child's death by a signal as 128 and the number."""
    return -status in CTRL_C_SIGNALS if status < 0 else status - 128 not in CRASH_SIGNALS


def _word(reason: str) -> str:
    return reason.partition(":")[0].strip()


def _parse(grounds: Grounds, allowed: Sequence[Outcome], example: str) -> tuple[Outcome, Grounds]:
    word, text = _word(grounds.reason), grounds.reason.partition(":")[2]
    outcome: Outcome | None = next((name for name in allowed if name == word.lower()), None)
    if outcome is None:
        raise UsageError(f"--reason must be {' or '.join(allowed)}, not {word!r}").instead(example)
    field = "observed" if outcome == "failed" else "note"
    parts = (stated(text), stated(getattr(grounds, field)))
    return outcome, grounds.replace(**{field: "; ".join(filter(None, parts)) or None})


def _gate(job: Job, action: str, outcome: Outcome, grounds: Grounds) -> tuple[Entry, list[Observation]]:
    note, cited = stated(grounds.note), grounds.cited
    if outcome == "cancelled" and not note:
        raise Refusal(6, "cancelling needs a note that says why: --note TEXT").instead(cancelling(action, job.tag))
    if outcome != "failed":
        return Entry(action=action, detail=outcome, justification=note), []
    if grounds.observed:
        if cited and not _is_failure(job, cited) and (cited.verdict == "noise" or cited.source not in QUOTABLE_SOURCES):
            raise Refusal(6, f"an account may cite a failure record or a line of output; record {cited.id} is neither")
        words = "; ".join(filter(None, (grounds.observed, note)))
        account = Observation(source="operator", verdict="failure", text=grounds.observed)
        return Entry(action=action, detail=outcome, justification=words, cited=cited, attested=True), [account]
    remedy = "give your own account of the failure with --observed TEXT, or use --reason cancelled"
    if cited and not _is_failure(job, cited):
        what = "has been answered" if cited.verdict == "failure" else f"is {cited.verdict}, not failure"
        raise Refusal(6, f"failed needs positive failure evidence, and record {cited.id} {what}; {remedy}")
    cited = cited or _newest_failure(job, grounds.failures)
    if cited is None:
        refusal = Refusal(
            6, "failed needs positive failure evidence, and silence is none; say what you saw, with --observed TEXT"
        )
        raise refusal.instead(f'headway {action} {job.tag} --reason "failed: WHAT YOU SAW GO WRONG"')
    return Entry(action=action, detail=outcome, justification=note, cited=cited), []


def _newest_failure(job: Job, failures: Sequence[Evidence]) -> Evidence | None:
    return next((record for record in reversed(failures) if _is_failure(job, record)), None)


def _is_failure(job: Job, record: Evidence) -> bool:
    """A heartbeat answers failure records. An image batch takes none, and a late item answers only its hard limit."""
    answerable = job.job_class != "image" or record.source == LIMIT_SOURCE
    return record.verdict == "failure" and not (answerable and record.revision <= job.answered_revision)


def _ended(job: Job, outcome: Outcome, words: str | None, now: Moment) -> Job:
    longest = max(job.longest_silence, job.silent_seconds(now))
    return job.replace(
        state="disarmed", outcome=outcome, ending=words, ended_at=now.wall, open_incidents=[], longest_silence=longest
    )


def _already_ended(job: Job) -> Decision:
    how = f" ({job.ending})" if job.ending else ""
    return Decision(job=job, reply=f"{job.tag} had already ended as {job.outcome}{how}; nothing changed")


def _missing(job: Job) -> str:
    return f"{len(job.missing)} of {len(job.expect)} expected items are missing"


def _signal_name(number: int) -> str:
    return next((known.name for known in signal.Signals if known == number), f"signal {number}")
