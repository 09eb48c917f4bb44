"""One session: combines its log, its side files, its hooks and its client's process into one standing."""

from __future__ import annotations

import os
from collections.abc import Sequence

from .clients import reader_of
from .clients.base import ClientHome, Sighting
from .logs.follow import SessionLog
from .process import ClientProcess, approved_at
from .turns.standing import Standing
from .turns.turn import HookHistory

# A process table is read no more often than this, for a session that waits for approval.
_APPROVAL_SECONDS = 2.0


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
        self._gone: tuple[ClientProcess | None, float] | None = None
        self._resumed_at = self._sought_at = 0.0
        self._history_until: float | None = None

    @property
    def key(self) -> str:
        return f"{self.client} {self.session_id}"

    @property
    def ends_with_parents_call(self) -> bool:
        return bool(self.log and self.log.reader and self.log.reader.ends_with_parents_call)

    @property
    def delegating_tools(self) -> Sequence[str]:
        return ((self.log and self.log.reader) or reader_of(self.client)).DELEGATING_TOOLS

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
        self.standing, self.looked_at = standing.resumed(self._resumed_at), wall
        if self._history_until is None:
            is_old = wall - min(standing.moved_at, self.active_at) > history_seconds
            self._history_until = standing.moved_at if is_old else -1.0

    def _identify(self, log: SessionLog) -> None:
        reader, name = log.reader, os.path.basename(log.path).removesuffix(".jsonl")
        self.client, self.session_id = (reader.client, reader.session_id or name) if reader else ("unknown", name)
        self.active_at = max(self.active_at, log.modified_at)
        if reader:
            self.folder, self.parent_id = reader.folder_and_parent(log.path, self.folder)

    def _judge_life(self, seen: Sighting, hooks: HookHistory | None, wall: float) -> None:
        by_hook = ClientProcess(**hooks.facts["process"]) if hooks and hooks.facts["process"] else None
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
            self._sought_at, given_at = wall, approved_at(self.process.pid, standing.since, self.folder, wall)
        self._resumed_at = max(self._resumed_at, given_at if given_at and given_at > standing.since else 0.0)
        if self._resumed_at < standing.since:
            return standing
        return standing.replace(phase="tool", waiting_for="").with_calls(standing.calls, standing.since)
