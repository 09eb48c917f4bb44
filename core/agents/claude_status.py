"""Claude Code's status files, one for each running client. They show approvals, silent interrupts and the pid."""

from __future__ import annotations

import json
import os
import re

from ..base.record import Record
from ..system import identity
from .logs.reader import MALFORMED, wall_time
from .process import ClientProcess
from .turns.standing import Standing

MOST_FILES = 500
_LARGEST_BYTES = 1 << 16
_REASONS = {"permission prompt": "approval", "input needed": "an answer"}


class Status(Record):
    session_id: str
    state: str  # busy, idle or waiting
    at: float
    reason: str | None  # None for a dialog that a person opened
    process: ClientProcess
    idle_at: float = 0.0  # when it was last seen to turn idle; whatever was open then is over

    def refine(self, standing: Standing, requested_at: float | None, *, subagent: bool) -> Standing:
        if standing.open and self.idle_at > standing.last_at:
            standing = standing.ended("aborted", self.idle_at)
        if self.state == "waiting" and standing.phase != "waiting":
            # A background subagent can ask when the main turn is over.
            concerned = standing.calls if subagent else standing.open or self.reason
            return standing.waiting(self.reason or "a dialog to be closed", self.at) if concerned else standing
        if self.state == "busy" and not standing.open and (requested_at or 0.0) > standing.since and not subagent:
            # A slash command or a Stop hook has set the model to work without a prompt.
            return Standing(phase="model", since=max(self.at, standing.since), window="opaque_model")
        return standing


class StatusFolder:
    def __init__(self, home: str) -> None:
        self._folder = os.path.join(home, "sessions")
        self._files: dict[str, tuple[tuple[int, int], Status | None]] = {}
        self.statuses: dict[str, list[Status]] = {}  # by session; after a resume, two files can name the same

    def catch_up(self) -> None:
        before, self._files, self.statuses = self._files, {}, {}
        try:
            names = [name for name in os.listdir(self._folder) if name.endswith(".json")]
        except OSError:
            return
        for name in names[:MOST_FILES]:
            signature, status = before.get(name, (None, None))
            try:
                found = os.stat(path := os.path.join(self._folder, name))
                if (latest := (found.st_mtime_ns, found.st_size)) != signature:
                    # Caught in the middle of a rewrite, it still says what it said before.
                    status = (_read(path, status) if 0 < found.st_size <= _LARGEST_BYTES else None) or status
            except OSError:
                continue
            self._files[name] = (latest, status)
            if status:
                self.statuses.setdefault(status.session_id, []).append(status)


def _read(path: str, before: Status | None) -> Status | None:
    try:
        with open(path, encoding="utf-8-sig") as file:
            fields = json.load(file)
        named = re.search(r"pid:\[(\d+)\]", str(fields.get("pidDomain")))
        ticks = str(fields.get("procStart"))
        process = ClientProcess(
            pid=int(fields["pid"]),
            started=int(ticks) if ticks.isdecimal() and identity.LINUX else None,
            namespace=named[1] if named else None,
        )
        status = Status(
            session_id=str(fields["sessionId"]),
            state=str(fields.get("status")),
            at=wall_time(float(fields.get("statusUpdatedAt") or 0) / 1000) or 0.0,
            reason=_REASONS.get(str(fields.get("waitingFor") or "input needed")),
            process=process,
        )
    except MALFORMED:
        return None
    was_idle_at = before.idle_at if before and before.session_id == status.session_id else 0.0
    return status.replace(idle_at=status.at if status.state == "idle" else was_idle_at)
