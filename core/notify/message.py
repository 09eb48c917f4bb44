"""Builds a notice's fields, title and body from incidents. Pure.

Notices leave the machine, so they are built from `news` alone, which takes nothing that could hold a job's arguments,
paths or output.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..clock import iso
from ..model import Incident, Job
from ..policy.telling import ENDED_AS, FINISHED_AFTER_ALL, SEVERITY_RANK, TROUBLES
from ..text.printable import shorten
from ..text.units import duration

News = dict[str, Any]  # one event of one incident, as JSON
Notice = dict[str, Any]  # the most urgent of its news, plus `title`, `body`, `count` and `incidents`

MOST_TOLD_SINGLY = 3
NAMED_IN_SUMMARY = 8


def news(event: str, incident: Incident, wall: float, outcome: str | None = None) -> News:
    """`event` is "opened", "escalated", "reminder", "resolved" or "finished", and `wall` when that happened."""
    is_over = event in ("resolved", "finished") and incident.resolved_at is not None
    return {
        "event": event,
        "at": iso(wall),
        **{name: getattr(incident, name) for name in ("id", "tag", "label", "program", "kind", "severity", "cause")},
        "agent": incident.job_id is None,
        "opened_at": iso(incident.opened_at),
        "resolved_at": iso(incident.resolved_at or 0) if is_over else None,
        "open_seconds": round(max(0.0, min(wall, incident.resolved_at or wall) - incident.opened_at), 3),
        "resolution": incident.resolution if is_over else None,
        "outcome": outcome,
        "job_id": incident.job_id,
        "elapsed_seconds": None,
    }


def ending_news(job: Job, review: Incident | None) -> News:
    """Of a job that was never up for review, the incident's keys are null."""
    at = job.ended_at or 0
    names = {"tag": job.tag, "label": job.label, "program": job.program}
    stand_in = Incident(id=0, job_id=job.id, kind="", severity="info", summary="", opened_at=at, **names)
    item = news("finished", review or stand_in, max(at, (review or stand_in).opened_at), job.outcome)
    nulls = {} if review else dict.fromkeys(("id", "kind", "opened_at", "open_seconds"))
    return item | nulls | {"elapsed_seconds": round(job.elapsed_seconds(at), 3)}


def first_bundle(waiting: Sequence[News]) -> list[int]:
    """The positions of what the next notice tells: the oldest news, with all of its event if many jobs share that."""
    alike, passed_over = [], set()
    for position, item in enumerate(waiting):
        # One job's news stays in order, or "resolved" could be the last word on a job that has stalled again.
        if item["event"] == waiting[0]["event"] and item["tag"] not in passed_over:
            alike.append(position)
        else:
            passed_over.add(item["tag"])
    return alike if len({waiting[position]["tag"] for position in alike}) > MOST_TOLD_SINGLY else [0]


def compose(bundle: Sequence[News]) -> Notice:
    """One notice, for one incident or as a summary of several with the same event."""
    ranked = sorted(bundle, key=lambda item: (item["outcome"] != "failed", -SEVERITY_RANK[item["severity"]]))
    title, body = _single(ranked[0]) if len(ranked) == 1 else _summary(ranked)
    return ranked[0] | {"title": f"Headway: {title}", "body": body, "count": len(ranked), "incidents": ranked}


def trial_notice(wall: float) -> Notice:
    """For `test-notify`. It has every key of a real notice, so that it also tries a command's parsing."""
    incident = Incident(
        id=0, job_id=0, tag="test", label="test", kind="test", severity="info", summary="", opened_at=wall
    )
    words = {"title": "Headway: test notice", "body": "This channel works. No job needs anything."}
    return compose([news("test", incident, wall)]) | words


def _single(item: News) -> tuple[str, str]:
    tag, event, lasted = item["tag"], item["event"], duration(item["open_seconds"] or 0)
    name = _beside(item["label"], None if item["agent"] else item["program"])
    if event == "finished":
        ran = f" after {duration(item['elapsed_seconds'])}" if item.get("elapsed_seconds") else ""
        if not item["kind"]:
            look = f" Look: headway logs {tag}" * (item["outcome"] == "failed")
            return f"{tag} {item['outcome']}", f"{name}: {item['outcome']}{ran}.{look}"
        ending = FINISHED_AFTER_ALL if item["outcome"] in ("completed", "ended") else f"{ENDED_AS} {item['outcome']}"
        return f"{tag} {ending}", f"{name}: {item['outcome']}{ran}. It had been up for review."
    if event == "resolved":
        how = f" ({item['resolution']})" if item["resolution"] else ""
        return f"{tag} is resolved", f"{name}: resolved after {lasted}{how}. It was: {_trouble(item)}."
    since = f" Open for {lasted}." if event == "reminder" else ""
    return f"{tag} {_need([item], 'needs')}", f"{name}: {_trouble(item)}.{since} Look: headway show {tag}"


def _summary(ranked: Sequence[News]) -> tuple[str, str]:
    by_tag: dict[str, News] = {}
    for item in ranked:
        by_tag.setdefault(item["tag"], item)
    named = list(by_tag.values())[:NAMED_IN_SUMMARY]
    lines = [f"{_beside(item['tag'], item['label'])}: {item['outcome'] or _trouble(item)}" for item in named]
    if len(by_tag) > len(named):
        lines.append(f"and {len(by_tag) - len(named)} more")
    over = {"resolved": "are resolved", "finished": "have ended"}
    title = f"{len(by_tag)} jobs {over.get(ranked[0]['event']) or _need(list(by_tag.values()), 'need')}"
    return title, "\n".join(
        [*lines, f"Look: headway {'list' if ranked[0]['event'] == 'finished' else 'incidents'} --all"]
    )


def _beside(name: str, other: str | None) -> str:
    return shorten(name, 200) + (f" ({shorten(other, 40)})" if other and other != name else "")


def _need(items: Sequence[News], verb: str) -> str:
    what = "review" if all(item["severity"] == "review" for item in items) else "attention"
    return f"{'still ' if items[0]['event'] == 'reminder' else ''}{verb} {what}"


def _trouble(item: News) -> str:
    trouble = TROUBLES.get(item["kind"]) or item["kind"].replace("_", " ")
    return f"{trouble}, cause: {item['cause']}" if item["cause"] not in (None, "unknown", "input") else trouble
