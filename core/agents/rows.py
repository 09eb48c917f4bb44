"""Builds the row that lists a session: its tag, its project and a few words on its phase."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any
from zlib import crc32

from ..clock import iso
from ..errors import HeadwayError
from ..policy.agents import AgentFinding, SessionReport, SessionRow
from ..text.printable import printable, shorten
from ..text.safe import safe
from .clients import readers, titles
from .logs.follow import SessionLog
from .session import Session
from .turns.standing import Standing

_WINDOW_WORDS = {"post_tool": "no new request yet", "response": "nothing back yet"}


@lru_cache(maxsize=1024)
def tag_of(client: str, session_id: str) -> str:
    """The client's name and the end of the id, whose start may be a timestamp."""
    return f"{client.replace(':', '-')}-{re.sub(r'[^A-Za-z0-9]', '', session_id)[-8:] or 'session'}"


@lru_cache(maxsize=1024)
def project_of(folder: str) -> str:
    return shorten(safe(os.path.basename(folder.rstrip(os.sep))[:255]), 80)


def tags_of(sessions: Sequence[Session]) -> dict[Session, str]:
    tags = {session: tag_of(session.client, session.session_id) for session in sessions}
    taken: Counter[str] = Counter()
    for session, tag in tags.items():
        taken[tag] += 1
        if taken[tag] > 1:
            tags[session] = f"{tag}-{crc32(os.fsencode(session.log.path if session.log else session.key)):08x}"
    return tags


def report_of(
    session: Session, standing: Standing, findings: Sequence[AgentFinding], tag: str, parent: str | None
) -> SessionReport:
    worst = findings[0] if findings else None
    row = SessionRow(
        tag=tag,
        client=session.client,
        phase=standing.phase,
        since=standing.since,
        open_calls=len(standing.calls),
        project=project_of(session.folder),
        detail="silent since before it was found" if session.is_history and standing.open else describe(standing),
        severity=worst and worst.severity,
        kind=worst and worst.kind,
        session_id=printable(session.session_id),
        parent=parent,
        pid=session.process.pid if session.process and session.alive else None,
        path=printable(session.log.path) if session.log else "",
    )
    opened_at = session.log and session.log.turn.opened_at
    return SessionReport(row=row, findings=findings, folder=session.folder, turn_opened_at=opened_at)


def describe(standing: Standing) -> str:
    """What the phase alone leaves out, in a few words."""
    if standing.phase == "waiting":
        return f"for {standing.waiting_for}"
    calls = standing.calls or ([standing.polled] if standing.polled else [])
    tools = list(dict.fromkeys(f"polling with {call.name}" if call.polls else call.name for call in calls))
    parts = [
        *tools[:3],
        _WINDOW_WORDS.get(standing.window or ""),
        f"retries: {standing.retries}" if standing.retries else None,
        "repeating itself" if standing.loop else None,
        standing.note,
    ]
    return ", ".join(filter(None, parts))


def read_alone(path: str, wall: float) -> SessionRow:
    """What one log shows without its side files."""
    log = SessionLog(path, readers())
    try:
        log.catch_up(wall)
    except OSError as error:
        raise HeadwayError(f"cannot read {path}: {error.strerror}") from None
    standing, reader = log.standing(), log.reader
    if log.empty:
        raise HeadwayError(f"{path} is not understood: it holds no whole line yet")
    if reader is None:
        raise HeadwayError(f"{path} is not understood: it is no log of {titles()}")
    if standing.phase == "unknown":
        raise HeadwayError(f"{path} is not understood: it looks like a {reader.client} log, but of an unknown version")
    return SessionRow(
        tag=tag_of(reader.client, reader.session_id),
        client=reader.client,
        phase=standing.phase,
        since=standing.since,
        open_calls=len(standing.calls),
        project=project_of(reader.folder),
        detail=describe(standing),
        session_id=reader.session_id,
        parent=tag_of(reader.client, reader.parent_id) if reader.parent_id else None,
        path=path,
    )


def session_view(row: SessionRow, wall: float) -> dict[str, Any]:
    return row.as_dict() | {"since": iso(row.since), "silent_seconds": round(max(0.0, wall - row.since), 3)}
