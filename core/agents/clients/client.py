"""What a client's file supplies: a `Client`, which names its log reader, its home and its hooks."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from ...base.lru import remember
from ...base.record import Record
from ..logs.reader import Json, LogReader
from ..process import ClientProcess, process_in
from ..turns.events import Event, Kind

if TYPE_CHECKING:  # `headway hook` loads this module, and reads no log
    from ..logs.follow import SessionLog
    from ..turns.standing import Standing

# The hook names that several clients share.
COMMON_HOOKS: Mapping[str, Kind] = {
    **dict.fromkeys(("UserPromptSubmit", "SubagentStart"), "turn"),
    "PostToolUseFailure": "result",
    "StopFailure": "failed",
    "Interrupt": "aborted",
    **dict.fromkeys(("Stop", "SubagentStop"), "completed"),
    **dict.fromkeys(("PreCompact", "PostCompact"), "active"),
    "PreToolUse": "call",
    "PostToolUse": "result",
    "PermissionRequest": "waiting",
}
SHARED_PLUGIN_HOOKS = ("UserPromptSubmit", "PreToolUse", "PermissionRequest", "PostToolUse", "PreCompact", "Stop")


class Plugin(Record):
    """How a client installs hooks, an MCP server and a skill from one folder."""

    program: str
    hooks: Sequence[str]  # besides SessionStart and SessionEnd
    install: Sequence[str]  # its arguments, for one command after another
    remove: Sequence[str]
    listing: str = "plugin list --json"  # names what is installed
    variables: Mapping[str, str] = {}
    then: str = ""  # what is left to the user


class Sighting(Record):
    """A log's standing as the side files correct it, and what they show of the client's process."""

    standing: Standing
    process: ClientProcess | None = None
    gone: bool = False  # positive evidence other than the process
    closed: bool = False  # the client has left the session in good order
    working_since: float | None = None  # by the client's own word; 0 if that is that it does not work


class ClientHome:
    """Finds the logs in one folder. A client with side files adds what they show in a subclass."""

    def __init__(self, logs: str, only: dict[int, str] | None = None, deepest: int = 5) -> None:
        from ..logs.find import LogFinder

        self.logs = logs
        self._finder = LogFinder(logs, only, deepest)

    def catch_up(self, wall: float) -> dict[str, float]:
        """Returns the logs that are worth following from now on, with their mtimes."""
        return self._finder.changed(wall)

    def open_log(self, path: str, readers: Sequence[type[LogReader]]) -> SessionLog:
        from ..logs.follow import SessionLog

        return SessionLog(path, readers)

    def sight(self, log: SessionLog, standing: Standing) -> Sighting:
        pid = log.reader and log.reader.pid
        return Sighting(standing=standing, process=ClientProcess(pid=pid) if pid else None)


class HomeWithoutPids(ClientHome):
    """The client's process is looked for by its name and folder, once in each turn."""

    def __init__(self, logs: str, program: str) -> None:
        super().__init__(logs)
        self._program, self._sought = program, dict[str, float]()

    def sight(self, log: SessionLog, standing: Standing) -> Sighting:
        if not (standing.open and log.reader) or self._sought.get(log.path) == (opened_at := log.turn.opened_at or 0.0):
            return Sighting(standing=standing)
        remember(self._sought, log.path, opened_at, 1000)
        process = process_in(log.reader.folder, self._program, standing.last_at, time.time())
        return Sighting(standing=standing, process=process)


class Client(Record):
    name: str  # in tags, in the store and for `headway hook`
    title: str  # in messages
    reader: type[LogReader]
    open_home: Callable[[str, str, str | None], ClientHome]  # from the home, the side folder and the PID namespace
    aliases: Sequence[str] = ()
    home: tuple[str, str, str] = ("", "", "")  # the variable that moves it, what follows that, and the default
    side_variable: str = ""  # moves the side files out of the home
    hooks: Mapping[str, Kind] = {}
    notification: Callable[[Json], Event | None] | None = None  # the wait that a Notification hook tells of
    background: str = ""  # how its agent leaves a command running
    plugin: Plugin | None = None

    def folder(self) -> tuple[str, str, str]:
        """The name, the home and the folder of side files, as this process's environment has them."""
        variable, below, default = self.home
        home = os.path.join(chosen, below) if (chosen := os.environ.get(variable)) else default
        home, side = (
            os.path.abspath(os.path.expanduser(path)) for path in (home, os.environ.get(self.side_variable) or home)
        )
        return self.name, home, side
