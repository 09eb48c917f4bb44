"""Each client's home: where its logs are, and what its side files add to them."""

from __future__ import annotations

import os

from ...base.record import Record
from ...system import identity
from ..claude_status import MOST_FILES, Status, StatusFolder
from ..logs.find import Finder
from ..logs.follow import SessionLog
from ..process import ClientProcess, lock_holder
from ..turns.standing import Standing
from .codex import CodexReader
from .codex_database import LogDatabase, writer_pid


class Sighting(Record):
    standing: Standing
    process: ClientProcess | None = None
    gone: bool = False  # positive evidence other than the process
    working_since: float | None = None  # by the client's own word; 0 if that is that it does not work


class ClientHome:
    """For Gemini CLI and Headway's own format, which have no side files."""

    def __init__(self, logs: str, only: dict[int, str] | None = None) -> None:
        self.logs = logs
        self._finder = Finder(logs, only)

    def catch_up(self, wall: float) -> dict[str, float]:
        """Returns the logs that are worth following from now on, with their mtimes."""
        return self._finder.changed(wall)

    def sight(self, log: SessionLog, standing: Standing) -> Sighting:
        pid = log.reader and log.reader.pid
        return Sighting(standing=standing, process=ClientProcess(pid=pid) if pid else None)


class CodexHome(ClientHome):
    def __init__(self, home: str, databases: str, namespace: str | None) -> None:
        """Codex's files name pids but not their PID namespace, which is taken to be `namespace`."""
        super().__init__(os.path.join(home, "sessions"))
        self._locks, self._namespace = os.path.join(home, "thread-writer-locks"), namespace
        self._database = LogDatabase(databases)
        self._database_is_fresh = False

    def catch_up(self, wall: float) -> dict[str, float]:
        self._database_is_fresh = False
        return super().catch_up(wall)

    def sight(self, log: SessionLog, standing: Standing) -> Sighting:
        if not isinstance(reader := log.reader, CodexReader):
            return Sighting(standing=standing)
        thread = None
        if standing.open and not reader.headless:
            if not self._database_is_fresh:
                self._database.catch_up()
                self._database_is_fresh = True
            thread = self._database.thread(reader.session_id, log.turn.opened_at or log.turn.asked_at)
        standing = thread.refine(standing, log.turn.asked_at) if thread else standing
        holder = lock_holder(os.path.join(self._locks, f"{reader.session_id}.lock"))
        if holder:
            return Sighting(standing=standing, process=ClientProcess(pid=holder))
        if pid := thread and writer_pid(thread):
            return Sighting(standing=standing, process=ClientProcess(pid=pid, namespace=self._namespace))
        return Sighting(standing=standing, gone=holder == 0 and self._namespace in (None, identity.namespace()))


class ClaudeHome(ClientHome):
    def __init__(self, home: str) -> None:
        super().__init__(os.path.join(home, "projects"))
        self._folder = StatusFolder(home)
        self._left: dict[str, Status] = {}  # the last word on sessions whose client has exited or turned to another

    def catch_up(self, wall: float) -> dict[str, float]:
        known = self._folder.statuses
        self._folder.catch_up()
        if known.keys() != self._folder.statuses.keys():
            left = self._left | {session: max(found, key=lambda status: status.at) for session, found in known.items()}
            self._left = dict([item for item in left.items() if item[0] not in self._folder.statuses][-MOST_FILES:])
        changed = super().catch_up(wall)
        # A client that runs, or has just resumed, is followed however old its log is.
        running = [
            f"{session}.jsonl"
            for session, statuses in self._folder.statuses.items()
            if statuses != known.get(session) and any(status.process.alive() for status in statuses)
        ]
        return dict.fromkeys(self._finder.named(running), wall) | changed

    def sight(self, log: SessionLog, standing: Standing) -> Sighting:
        if (reader := log.reader) is None:
            return Sighting(standing=standing)
        session = reader.parent_id or reader.session_id
        if last := self._left.get(session):
            return Sighting(standing=last.replace(state="idle").refine(standing, None, subagent=False), gone=True)
        if not (statuses := self._folder.statuses.get(session)):
            return Sighting(standing=standing)
        status = max(statuses, key=lambda status: (status.process.alive() is not False, status.at))
        if status.process.alive() is not False:
            standing = status.refine(standing, log.turn.requested_at, subagent=bool(reader.parent_id))
        busy_at = status.at if status.state == "busy" else 0.0
        return Sighting(standing=standing, process=status.process, working_since=busy_at)


def open_home(client: str, home: str, side: str, namespace: str | None) -> ClientHome:
    if client == "codex":
        return CodexHome(home, side, namespace)
    return ClaudeHome(home) if client == "claude-code" else ClientHome(os.path.join(home, "tmp"), {1: "chats"})
