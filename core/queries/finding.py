"""Which job a command that only reads is about."""

from __future__ import annotations

from ..engine.agents import stored_sessions
from ..engine.engine import Engine
from ..engine.intake import is_tag
from ..errors import HeadwayError
from ..model import Job
from ..policy.agents import SessionRow
from ..policy.verdicts import by_urgency
from ..text import job_words
from ..text.printable import shorten

NAMED = 5


def find_session(engine: Engine, name: str | None) -> SessionRow | None:
    """By its tag, or by a prefix that no other session and no job has."""
    if not name or not is_tag(name) or engine.store.jobs.by_tag(name):
        return None
    rows = [row for row in stored_sessions(engine.store) if row.tag.startswith(name)]
    is_alone = len(rows) == 1 and not engine.store.jobs.tags_from(name, 1)
    return next((row for row in rows if is_alone or row.tag == name), None)


def find_job(engine: Engine, name: str | None) -> Job:
    """By its tag, or by a prefix of one live job's or else of one job's. With no name, the one that most needs you."""
    jobs = engine.store.jobs
    if name is None:
        live = jobs.live()
        if job := next((job for job in by_urgency(live) if job.open_incidents), None) or jobs.newest():
            return job
        raise HeadwayError("there is no job yet").instead("headway run -- CMD")
    if not is_tag(name) or jobs.by_tag(name) or not (found := jobs.tags_from(name, NAMED + 1)):
        return engine.job(name)
    if len(tags := [tag for tag, is_live in found if is_live] or [tag for tag, _ in found]) > 1:
        named = ", ".join(f"{tag} ({shorten(job_words.name(engine.job(tag)), 30)})" for tag in tags[:NAMED])
        raise HeadwayError(f"{name!r} begins several tags: {named}{', …' * (len(tags) > NAMED)}")
    return engine.job(tags[0])
