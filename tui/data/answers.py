"""What an operator can answer, and the engine calls that each answer makes. Every rule is the engine's."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...core.engine.engine import Engine
from ...core.errors import HeadwayError, Refusal
from ...core.model import Job
from ...core.policy.classes import check_seconds
from ...core.queries.stored import Stored
from ...core.text.units import plural


class Answer(NamedTuple):
    key: str
    fields: tuple[str, ...]
    effect: str
    asks_first: bool = False


ANSWERS = {
    "heartbeat": Answer("h", ("note",), "keeps your note as evidence and restarts the clock"),
    "reclassify": Answer(
        "c", ("why", "job_class", "seconds", "observed", "cited"), "changes the threshold; the present deadline stands"
    ),
    "both": Answer(
        "b", ("note", "why", "job_class", "seconds", "cited"), "changes the threshold, then restarts the clock"
    ),
    "snooze": Answer("m", ("for",), "holds back reminders; the review stays open"),
    "disarm": Answer("d", ("note", "reason", "cited"), "ends the watch; the process is not signalled"),
    "stop": Answer("s", ("note", "reason", "signal", "cited"), "asks you to confirm, before it signals the job", True),
    "retry": Answer("r", (), "asks first, then arms the missing items under a new tag; it runs nothing", True),
}
SNOOZE = "1h"
WORDS = ("note", "why", "observed")  # the fields that are the operator's to fill
_FLAGS = re.compile(r"--(note|why|observed|evidence) (?:TEXT|ID)|--reason ")


@dataclass
class Draft:
    answer: str = "heartbeat"
    texts: dict[str, str] = field(default_factory=dict)  # by field
    cited: int | None = None

    def __getitem__(self, name: str) -> str:
        return self.texts.get(name, "")


def carry_out(engine: Engine, job: Job, incident_id: int | None, draft: Draft, *, rehearse: bool) -> str:
    """The engine's reply. The answer is meant for this very job and incident, which a tag alone does not say."""
    tag = job.tag
    if engine.job(tag).id != job.id:
        raise HeadwayError(f"this job has ended, and {tag} now names a newer one; nothing was sent")
    incident = None if incident_id is None else Stored(engine).incident(incident_id)
    if incident and incident.resolved_at is not None:
        raise HeadwayError(f"this review has been resolved ({incident.resolution}); nothing was sent")
    match draft.answer:
        case "heartbeat":
            return engine.heartbeat(tag, draft["note"], rehearse=rehearse).reply
        case "reclassify" | "both":
            return _reclassify(engine, tag, draft, rehearse)
        case "snooze":
            seconds = check_seconds(draft["for"].strip() or SNOOZE, "For")
            return engine.snooze(tag, seconds, rehearse=rehearse).reply
        case "retry":
            return _retry(engine, tag, rehearse)
    words = {"observed" if draft["reason"] == "failed" else "note": draft["note"]}
    grounds = {"note": words.get("note"), "observed": words.get("observed"), "evidence_id": draft.cited}
    if draft.answer == "stop":
        return engine.stop(tag, draft["reason"], force=draft["signal"] == "SIGKILL", rehearse=rehearse, **grounds).reply
    return engine.disarm(tag, draft["reason"], rehearse=rehearse, **grounds).reply


def vet(engine: Engine, job: Job, incident_id: int | None, draft: Draft) -> str:
    """What an answer that asks first would do. If it is refused, that is final, and is audited (rule 10).

    It is not sent just to be refused: the refusal might lapse on the way, and nobody has been asked.
    """
    try:
        return carry_out(engine, job, incident_id, draft, rehearse=True)
    except Refusal as refusal:
        engine.audit_refusal(draft.answer, job.tag, refusal, draft["reason"] if draft.answer == "stop" else None)
        raise


def for_each(jobs: Sequence[Job], work: Callable[[Job], str]) -> str:
    """The one reply, or one for all. An error names its job."""
    if len(jobs) == 1:
        return work(jobs[0])
    for job in jobs:
        try:
            work(job)
        except HeadwayError as error:
            error.args = (f"{job.tag}: {error}",)
            raise
    return f"Done for {', '.join(job.tag for job in jobs)}"


def retry_command(job: Job) -> str:
    return f"headway retry {job.tag} -- CMD {{missing}}"


def in_form_terms(message: str, answer: str) -> str:
    """A refusal names the command line's flags; here they are fields."""

    def field_name(flag: re.Match[str]) -> str:
        name = "note" if flag[1] == "observed" and "observed" not in ANSWERS[answer].fields else flag[1]
        return "" if name is None else "the Cite list" if name == "evidence" else f"the {name.capitalize()} field"

    return _FLAGS.sub(field_name, message)


def _reclassify(engine: Engine, tag: str, draft: Draft, rehearse: bool) -> str:
    job_class, seconds = (None, draft["seconds"]) if draft["seconds"].strip() else (draft["job_class"], None)
    terms = {"job_class": job_class, "timeout_seconds": seconds, "evidence_id": draft.cited}
    words: dict[str, Any]
    words = {"heartbeat": draft["note"]} if draft.answer == "both" else {"observed": draft["observed"]}
    return engine.reclassify(tag, why=draft["why"], rehearse=rehearse, **terms, **words).reply


def _retry(engine: Engine, tag: str, rehearse: bool) -> str:
    request = engine.retry_request(tag, rehearse=rehearse)
    items = plural(len(request.expect), "missing item")
    if not rehearse:
        return f"armed {engine.arm(request, action='retry').job.tag} for {items}; start a worker for them"
    # A retry follows the batch's latest generation, which need not be the job under review.
    latest = Stored(engine).job(request.retry_of or 0)
    ending = f"ends {latest.tag} as failed, " if latest and latest.live else ""
    return f"{ending}arms generation {request.generation} for {items} and starts its clock"
