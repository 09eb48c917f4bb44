"""A session as people see it."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING
from zlib import crc32

from ..base.record import Record
from ..engine.ledger import safe
from ..text.printable import printable, shorten
from .sessions import SessionRow
from .turns.detectors import Finding
from .turns.standing import Standing

if TYPE_CHECKING:
    from .session import Session

_WINDOW_WORDS = {"post_tool": "no new request yet", "response": "nothing back yet"}


class Report(Record):
    row: SessionRow
    findings: Sequence[Finding]
    folder: str
    turn_opened_at: float | None


@lru_cache(maxsize=1024)
def tag_of(client: str, session_id: str) -> str:
    """With the end of the id, whose start may be a timestamp."""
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
    session: Session, standing: Standing, findings: Sequence[Finding], tag: str, parent: str | None
) -> Report:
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
    return Report(row=row, findings=findings, folder=session.folder, turn_opened_at=opened_at)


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
