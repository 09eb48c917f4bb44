"""Finds the commands that agents run, and gives each to its session and call. No log names a call's process.

A command is a child of the client that began while a call was open. Where one client serves several sessions, it is
that of the session which its environment names, or else of the one whose call began last before it.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress

from ..clock import Moment
from ..config.home import Home
from ..config.settings import Settings
from ..errors import HeadwayError
from ..model import Diagnosis
from ..policy.agents import CommandNote, SessionRow, silent_since
from ..system.current import this_system
from .command import AgentCommand
from .process import ClientChild, commands_of
from .session import Session
from .turns.standing import Standing, ToolCall, with_commands

SLACK_SECONDS = 2.0  # by which a log's times may be late
YOUNGEST_SECONDS = 1.0  # a shorter command costs nothing
MOST_COMMANDS = 64
_LISTING_SECONDS = 1.0
_TICK_SECONDS = 0.05  # by which a process's start may seem early


class Commands:
    def __init__(self, home: Home, sessions: Sequence[SessionRow], notes: Sequence[CommandNote]) -> None:
        """`sessions` and `notes` are as the last watcher left them."""
        self._home, self._system = home, this_system()
        self._earlier = {note.pid: note for note in notes}
        self._raised = {row.command_pid for row in sessions if row.kind == "tool"}
        self._followed: dict[int, AgentCommand] = {}
        self._children: dict[int, list[ClientChild]] = {}  # by client
        self._owners: dict[int, Session] = {}
        self._listed: dict[int, list[Session]] = {}  # by client, those whose commands were last looked for
        self._list_at = 0.0

    def follow(self, standings: Mapping[Session, Standing], now: Moment, settings: Settings) -> dict[Session, Standing]:
        """The standings that their commands change."""
        self._system.new_pass()
        by_client: dict[int, list[Session]] = defaultdict(list)
        for session, standing in standings.items():
            if session.alive and session.process and (session.spans or standing.calls):
                by_client[session.process.pid].append(session)
        # A session that has just been found may have a call that is long overdue.
        if now.mono >= self._list_at or by_client != self._listed:
            self._list_at, self._listed = now.mono + _LISTING_SECONDS, by_client
            self._list(standings, now, settings)
        for command in self._followed.values():
            command.sample(now, settings)
        by_session: dict[Session, list[ClientChild]] = defaultdict(list)
        for children in self._children.values():
            for child in children:
                if child.pid in self._followed and self._owners[child.pid] in standings:
                    by_session[self._owners[child.pid]].append(child)
        return {session: self._with(standings[session], children) for session, children in by_session.items()}

    def notes(self) -> list[CommandNote]:
        return [command.note() for command in self._followed.values()]

    def diagnosis(self, pid: int) -> Diagnosis | None:
        with suppress(HeadwayError):
            return self._followed[pid].diagnosis() if pid in self._followed else None
        return None

    def _list(self, standings: Mapping[Session, Standing], now: Moment, settings: Settings) -> None:
        self._children = {client: commands_of(client, now.wall) for client in self._listed}
        living = {child.pid for children in self._children.values() for child in children}
        for pid in self._followed.keys() - living:
            self._followed.pop(pid).close()
            del self._owners[pid]
        for client, children in self._children.items():
            for child in children:
                is_due = child.pid not in self._followed and len(self._followed) < MOST_COMMANDS
                if is_due and (owner := self._owner(child, self._listed[client], standings, now)):
                    with suppress(HeadwayError):
                        self._followed[child.pid] = self._begin(child, now, settings)
                        self._owners[child.pid] = owner

    def _begin(self, child: ClientChild, now: Moment, settings: Settings) -> AgentCommand:
        pid = child.pid
        command = AgentCommand(pid, self._home, self._system, settings.detectors["tool_warning_seconds"], now)
        command.sample(now, settings)
        command.moved_at = silent_since(command.note(), child.began, self._earlier.pop(pid, None), pid in self._raised)
        return command

    def _owner(
        self, child: ClientChild, sessions: Sequence[Session], standings: Mapping[Session, Standing], now: Moment
    ) -> Session | None:
        began: dict[Session, float] = {}
        for session in sessions:
            open_spans = [
                (call.at, math.inf)
                for call in standings[session].under_way
                if call.name not in session.reader.DELEGATING_TOOLS
            ]
            spans = open_spans + (session.spans if child.stands_alone else [])
            if starts := [start for start, end in spans if start - SLACK_SECONDS <= child.began <= end + SLACK_SECONDS]:
                began[session] = min(starts, key=lambda start: _distance(start, child))
        if not began or now.wall - min(child.began, *began.values()) < YOUNGEST_SECONDS:
            return None

        def is_named(session: Session) -> bool:
            variable = session.reader.SESSION_VARIABLE
            return bool(variable) and self._system.variable(child.pid, variable) == session.session_id

        return min(began, key=lambda session: (not is_named(session), _distance(began[session], child)))

    def _with(self, standing: Standing, children: Sequence[ClientChild]) -> Standing:
        """The newest command has the newest call before it, and so on back. Those without a call were left running."""
        running: dict[str, tuple[int, float]] = {}
        left, calls = [], standing.under_way
        for child in sorted(children, key=lambda child: (not child.stands_alone, -child.began, -child.pid)):
            command = self._followed[child.pid]
            free = [call for call in calls if call.id not in running and call.at - SLACK_SECONDS <= child.began]
            if near := free or [
                call for call in calls if call.at <= child.began + _TICK_SECONDS and child.stands_alone
            ]:
                call = min(near, key=lambda call: _distance(call.at, child))
                running[call.id] = (child.pid, max(command.moved_at, running.get(call.id, (0, 0.0))[1]))
            elif child.stands_alone and not command.waits_by_design:
                left.append(ToolCall(id="", name="", at=child.began, started_at=command.moved_at, pid=child.pid))
        return with_commands(standing, running, left)


def _distance(call_at: float, child: ClientChild) -> tuple[bool, float]:
    return call_at > child.began + _TICK_SECONDS, abs(child.began - call_at)
