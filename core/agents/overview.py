"""What `headway agents` answers: a fresh look, whether or not a watcher has had one."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..clock import iso
from ..config import settings
from ..errors import HeadwayError
from .folders import own_folders, remember_folders
from .logs.follow import SessionLog
from .rows import describe, project_of, tag_of
from .sessions import SessionRow, by_urgency

if TYPE_CHECKING:
    from ..engine.engine import Engine


def live_sessions(engine: Engine) -> list[SessionRow]:
    from .tracker import Survey

    # The watcher is to see what this command sees.
    remember_folders(engine.store, own_folders())
    reports = Survey(engine.store).look(engine.clock(), settings.load(engine.home).detectors)
    return by_urgency([report.row for report in reports])


def read_alone(path: str, wall: float) -> SessionRow:
    """What one log shows without its side files."""
    log = SessionLog(path)
    try:
        log.catch_up(wall)
    except OSError as error:
        raise HeadwayError(f"cannot read {path}: {error.strerror}") from None
    standing, reader = log.standing(), log.reader
    if log.empty:
        raise HeadwayError(f"{path} is not understood: it holds no whole line yet")
    if reader is None:
        raise HeadwayError(
            f"{path} is not understood: it is no log of Codex, Claude Code, Gemini CLI or Headway's format"
        )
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
