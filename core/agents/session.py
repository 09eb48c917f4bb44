"""One session: combines its log, side files, hooks and client's process into one standing, and builds its row."""

from __future__ import annotations

import math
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
from .clients import reader_of, readers, titles
from .clients.client import ClientHome, Sighting
from .logs.follow import SessionLog
from .logs.reader import LogReader
from .process import ClientProcess, approved_at
from .turns.standing import Standing
from .turns.turn import HookHistory

# A process table is read no more often than this, for a session that waits for approval.
_APPROVAL_SECONDS = 2.0
_NEWS_SECONDS = 60.0
_WINDOW_WORDS = {"post_tool": "no new request yet", "response": "nothing back yet"}


class Session:
    """`log` is None for one that is known only from its hooks."""

    def __init__(self, log: SessionLog | None, home: ClientHome | None, client: str = "", session_id: str = "") -> None:
        self.log, self.home = log, home
        self.client, self.session_id, self.parent_id, self.folder = client, session_id, "", ""
        self.standing = Standing(phase="idle", since=0.0)
        self.process: ClientProcess | None = None
        self.alive: bool | None = None
        self.active_at = 0.0  # when any of its files was last written
        self.looked_at = 0.0
        self.unreadable = ""
        self.spans: list[tuple[float, float]] = []  # from when to when its last calls were open
        self._gone: tuple[ClientProcess | None, float] | None = None
        self._resumed_at = self._sought_at = 0.0
        self._history_until: float | None = None

    @property
    def key(self) -> str:
        return f"{self.client} {self.session_id}"

    @property
    def reader(self) -> LogReader | type[LogReader]:
        """The log's, or for a session without one, the class that says what its client's tools mean."""
        return (self.log and self.log.reader) or reader_of(self.client)

    @property
    def is_history(self) -> bool:
        """A turn that was long silent when it was found, with no sign of a client, was most likely just abandoned."""
        return self.standing.moved_at <= (self._history_until or -1.0) and not self.alive

    @property
    def at_rest(self) -> bool:
        """Its standing cannot change until one of its files is written."""
        return self.is_history or not (self.alive or self.standing.open)

    def read(self, wall: float) -> bool:
        """Whether the log changed. Raises FileNotFoundError once it is gone."""
        if (log := self.log) is None:
            return False
        try:
            changed, self.unreadable = log.catch_up(wall) or bool(self.unreadable), ""
        except FileNotFoundError:
            raise
        except OSError as error:
            changed, self.unreadable = not self.unreadable, f"the log cannot be read: {error.strerror}"
            self.active_at = self.active_at or wall
        if changed:
            self._identify(log)
        return changed

    def look(self, hooks: HookHistory | None, wall: float, history_seconds: float) -> None:
        standing = self.log.standing() if self.log else Standing(phase="idle", since=self.active_at)
        if hooks and not standing.since:  # no log says since when
            standing = standing.replace(since=hooks.facts["at"])
        if self.unreadable:
            standing = Standing(phase="unknown", since=self.active_at, note=self.unreadable)
        if hooks:
            standing = hooks.refine(standing)
            self.folder, self.parent_id = hooks.facts["folder"] or self.folder, self.parent_id or hooks.facts["parent"]
            self.active_at = max(self.active_at, hooks.facts["at"])
        hooks_ask = standing.phase == "waiting" and standing.waiting_for.startswith("approval")
        standing = standing.without_finished()
        seen = self.home.sight(self.log, standing) if self.home and self.log else Sighting(standing=standing)
        self._judge_life(seen, hooks, wall)
        standing = self._after_approval(seen, wall) if hooks_ask else seen.standing
        if standing.open and self.alive is False:
            standing = standing.ended("dead", standing.last_at, "the client is gone, in the middle of a turn")
        if self.standing.phase == "waiting" and standing.phase != "waiting" and not hooks_ask:
            self._resumed_at = self.looked_at
        self.spans = [*(self.log.turn.spans if self.log else ()), *(hooks.turn.spans if hooks else ())]
        is_closed = seen.closed or bool(hooks and hooks.facts["closed"])
        standing = standing.replace(is_halted=self._is_halted(standing, is_closed, wall, history_seconds))
        self.standing, self.looked_at = standing.resumed(self._resumed_at), wall
        if self._history_until is None:
            is_old = wall - min(standing.moved_at, self.active_at) > history_seconds
            self._history_until = standing.moved_at if is_old else -1.0

    def _is_halted(self, standing: Standing, is_closed: bool, wall: float, history_seconds: float) -> bool:
        """Not if it was over before it was found, if its user closed it, or if a parent goes on in its place."""
        was_closed = standing.phase == "dead" and is_closed and not self.standing.is_halted
        if standing.phase not in ("failed", "dead") or was_closed or self.parent_id:
            return False
        was_at_work = self.standing.open and not self.is_history
        is_raised = history_seconds == math.inf
        return was_at_work or self.standing.is_halted or is_raised or wall - standing.since < _NEWS_SECONDS

    def _identify(self, log: SessionLog) -> None:
        reader, name = log.reader, os.path.basename(log.path).removesuffix(".jsonl")
        self.client, self.session_id = (reader.client, reader.session_id or name) if reader else ("unknown", name)
        self.active_at = max(self.active_at, log.modified_at)
        if reader:
            self.folder, self.parent_id = reader.folder_and_parent(log.path, self.folder)

    def _judge_life(self, seen: Sighting, hooks: HookHistory | None, wall: float) -> None:
        by_hook = ClientProcess.from_stored(hooks.facts["process"]) if hooks and hooks.facts["process"] else None
        self.process = seen.process or by_hook or self.process
        self.alive = self.process.alive() if self.process else None
        closed_at = hooks.facts["at"] if hooks and hooks.facts["closed"] else None
        if (closed_at and closed_at >= seen.standing.last_at) or (seen.gone and not (by_hook and self.alive)):
            self.alive = False
        if self.alive is not False:
            self._gone = None
        elif self._gone is None or self._gone[0] != self.process:
            self._gone = (self.process, wall)
        elif seen.standing.last_at > self._gone[1]:
            self.alive = None  # the log goes on, so some other process writes it

    def _after_approval(self, seen: Sighting, wall: float) -> Standing:
        """Ends a wait for approval once the client works again or starts a command. No hook says that it was given."""
        standing = seen.standing
        if standing.phase != "waiting" or not standing.calls:
            return standing
        given_at = seen.working_since
        is_unknown = given_at is None and self._resumed_at < standing.since
        if is_unknown and self.alive and self.process and wall - self._sought_at >= _APPROVAL_SECONDS:
            self._sought_at, given_at = wall, approved_at(self.process.pid, standing.since, wall)
        self._resumed_at = max(self._resumed_at, given_at if given_at and given_at > standing.since else 0.0)
        if self._resumed_at < standing.since:
            return standing
        return standing.replace(phase="tool", waiting_for="").with_calls(standing.calls, standing.since)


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
    running = [call for call in (*standing.under_way, *standing.left) if call.pid]
    row = _row(tag, session.client, session.folder, standing).replace(
        severity=findings[0].severity if findings else None,
        kind=findings[0].kind if findings else None,
        command_pid=min(running, key=lambda call: call.since).pid if running else None,
        session_id=printable(session.session_id),
        parent=parent,
        pid=session.process.pid if session.process and session.alive else None,
        path=printable(session.log.path) if session.log else "",
    )
    if session.is_history and standing.open:
        row = row.replace(detail="silent since before it was found")
    opened_at = session.log and session.log.turn.opened_at
    return SessionReport(row=row, findings=findings, turn_opened_at=opened_at)


def _row(tag: str, client: str, folder: str, standing: Standing) -> SessionRow:
    row = SessionRow(tag=tag, client=client, phase=standing.phase, since=standing.since, project=project_of(folder))
    return row.replace(open_calls=len(standing.calls), detail=describe(standing))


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
        f"commands left running: {len(standing.left)}" if standing.left else None,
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
    row = _row(tag_of(reader.client, reader.session_id), reader.client, reader.folder, standing)
    parent = tag_of(reader.client, reader.parent_id) if reader.parent_id else None
    return row.replace(session_id=reader.session_id, parent=parent, path=path)


def session_view(row: SessionRow, wall: float) -> dict[str, Any]:
    return row.as_dict() | {"since": iso(row.since), "silent_seconds": round(max(0.0, wall - row.since), 3)}
