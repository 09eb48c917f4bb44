"""Claude Code: its transcripts, its status files and its hooks."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from ...base.files import Signature, signature_of
from ...base.record import Record
from ...system import identity
from ..logs.reader import MALFORMED, Json, LogReader, Mark, call_event, call_id, id_after, text_of, wall_time
from ..process import ClientProcess
from ..turns.events import Event, word
from ..turns.standing import Standing
from .client import COMMON_HOOKS, SHARED_PLUGIN_HOOKS, Client, ClientHome, Plugin, Sighting

if TYPE_CHECKING:  # `headway hook` loads this module, and reads no log
    from ..logs.follow import SessionLog

_NOT_PROMPTS = ("<command-name>", "<local-command-")
_INTERRUPT = "[Request interrupted by user"
_QUIET = ("attachment", "mode", "permission-mode", "ai-title", "last-prompt", "file-history-snapshot", "summary")
_POLLING_TOOLS = ("TaskOutput", "BashOutput")
_STILL_RUNNING = "<status>running</status>"
_MOST_REMEMBERED = 1000
MOST_FILES = 500
_LARGEST_BYTES = 1 << 16
_REASONS = {"permission prompt": "approval", "input needed": "an answer"}
_NOTIFICATIONS = {"permission_prompt": "approval", "elicitation_dialog": "an answer"}


class ClaudeCodeReader(LogReader):
    MARKS = (
        Mark(b'"call-started"', opens=id_after('"toolUseId"')),
        Mark(b'"assistant"', opens=id_after('"tool_use", ?"id"')),
        Mark(b'"user"', closes=id_after('"tool_use_id"')),
        Mark(b'"api-request"'),
    )
    QUESTION_TOOLS = ("AskUserQuestion",)
    DELEGATING_TOOLS = ("Agent", "Task", "TaskOutput")
    ASKED_LAST = True
    client = "claude-code"

    def __init__(self) -> None:
        self._is_main = False
        self._unannounced: set[str] = set()  # calls that started before their `tool_use` record
        self._polls: dict[str, list[str]] = {}
        self._requested_at = 0.0
        self._left_open = False  # the last message was the model's, with no call and no `end_turn`

    @staticmethod
    def recognises(record: Json) -> bool:
        kind = record.get("type")
        is_message = kind in ("user", "assistant") and isinstance(record.get("message"), dict)
        return is_message or (isinstance(kind, str) and "sessionId" in record)

    def read(self, record: Json) -> Iterable[Event] | None:
        kind, at = record["type"], wall_time(record.get("timestamp"))
        if kind in ("user", "assistant") and not self._is_own(record):
            return ()
        if kind in ("user", "assistant", "call-started", "api-request"):
            self._left_open = False
        match kind:
            case "user":
                return self._user(record, at)
            case "assistant":
                return self._assistant(record, at)
            case "call-started":
                event = self._call(at, record["toolUseId"], record)
                if len(self._unannounced) < _MOST_REMEMBERED:
                    self._unannounced.add(event.id)
                return [event]
            case "api-request":
                self._requested_at = at or 0.0
                return [Event(kind="request", at=at)]
            case "system":
                return self._system(record, at)
        if not self.session_id:
            self.session_id = word(record.get("sessionId"))
        return () if kind in _QUIET or kind.startswith("api-request-") else None

    def _is_own(self, record: Json) -> bool:
        """A subagent's messages count only in its own file."""
        sidechain = bool(record.get("isSidechain"))
        if sidechain and self._is_main:
            return False
        self._is_main = not sidechain
        session = word(record.get("sessionId"), self.parent_id or self.session_id)
        agent = word(record.get("agentId")) if sidechain else ""
        self.session_id, self.parent_id = (agent, session) if agent else (session, "")
        self.folder = self.folder or str(record.get("cwd") or "")
        return True

    def _user(self, record: Json, at: float | None) -> Iterable[Event]:
        content = record["message"]["content"]
        blocks = content if isinstance(content, list) else [{"type": "text", "text": content}]
        events = [self._result(at, block) for block in blocks if block.get("type") == "tool_result"]
        texts = [block["text"] for block in blocks if block.get("type") == "text"]
        if any(text.startswith(_INTERRUPT) for text in texts):
            return [*events, Event(kind="aborted", at=at)]
        if events and at and at < self._requested_at:
            events.append(Event(kind="request", at=self._requested_at))  # it was written ahead of this result
        aside = record.get("isMeta") or record.get("isCompactSummary") or "".join(texts[:1]).startswith(_NOT_PROMPTS)
        if events or aside or not blocks:
            return events
        self._unannounced.clear()
        self._polls.clear()
        self.remark = ""
        return [Event(kind="turn", at=at)]

    def _assistant(self, record: Json, at: float | None) -> Iterable[Event]:
        message = record["message"]
        if record.get("isApiErrorMessage"):
            return [Event(kind="failed", at=at)]
        if message.get("model") == "<synthetic>":
            return ()
        content = message.get("content")
        uses = [block for block in content if block.get("type") == "tool_use"] if isinstance(content, list) else []
        if not uses:
            self._left_open = message.get("stop_reason") != "end_turn"
            return [Event(kind="active" if self._left_open else "completed", at=at)]
        events = [self._call(at, use["id"], use) for use in uses if call_id(use["id"]) not in self._unannounced]
        self._unannounced.difference_update(call_id(use["id"]) for use in uses)
        return events

    def _system(self, record: Json, at: float | None) -> Iterable[Event]:
        if record.get("subtype") == "compact_boundary":
            return [Event(kind="active", at=at)]
        if record.get("subtype") == "turn_duration":
            self.remark = "subagents were left at work" if record.get("pendingBackgroundAgentCount") else ""
            # A refusal, for one, ends the turn without `end_turn`.
            return [Event(kind="completed", at=at)] if self._left_open else ()
        return ()

    def _call(self, at: float | None, call: object, use: Json) -> Event:
        name, arguments, polls = use.get("name"), use.get("input"), []
        if name in _POLLING_TOOLS and isinstance(arguments, dict) and len(self._polls) < _MOST_REMEMBERED:
            polls = self._polls[call_id(call)] = [word(arguments.get("task_id") or arguments.get("bash_id"))]
        return call_event(at, call, name, arguments, polls)

    def _result(self, at: float | None, block: Json) -> Event:
        call, text = call_id(block["tool_use_id"]), text_of(block.get("content"))
        polls = self._polls.pop(call, ())
        return Event(kind="result", at=at, id=call, text=text, handles=polls if _STILL_RUNNING in text[:500] else ())


class StatusFile(Record):
    """The status file of one running client. It shows approvals, silent interrupts and the pid."""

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


def _read_status(path: str, before: StatusFile | None) -> StatusFile | None:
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
        status = StatusFile(
            session_id=str(fields["sessionId"]),
            # "shell" is idle, with a command in the background.
            state="idle" if fields.get("status") == "shell" else str(fields.get("status")),
            at=wall_time(float(fields.get("statusUpdatedAt") or 0) / 1000) or 0.0,
            reason=_REASONS.get(str(fields.get("waitingFor") or "input needed")),
            process=process,
        )
    except MALFORMED:
        return None
    was_idle_at = before.idle_at if before and before.session_id == status.session_id else 0.0
    return status.replace(idle_at=status.at if status.state == "idle" else was_idle_at)


def _last_compaction(log: str, is_subagent: bool) -> float:
    """When it began, or 0. Its request is recorded beside the subagents' logs, with others that are not the turn's."""
    from ...store.spool import tail_bytes

    subagents = os.path.dirname(log) if is_subagent else os.path.join(log.removesuffix(".jsonl"), "subagents")
    for line in reversed(tail_bytes(os.path.join(subagents, "model-calls", "calls.jsonl.record")).splitlines()):
        with suppress(*MALFORMED):
            if b'"model_call"' in line and (record := json.loads(line))["attachment"]["source"] == "compact":
                return wall_time(record["timestamp"]) or 0.0
    return 0.0


class ClaudeHome(ClientHome):
    def __init__(self, home: str) -> None:
        super().__init__(os.path.join(home, "projects"))
        self._folder = os.path.join(home, "sessions")
        self._files: dict[str, tuple[Signature, StatusFile | None]] = {}
        self._statuses: dict[str, list[StatusFile]] = {}  # by session; after a resume, two files can name the same
        self._left: dict[str, StatusFile] = {}  # the last word on sessions whose client has exited or turned to another

    def catch_up(self, wall: float) -> dict[str, float]:
        known = self._statuses
        self._read_statuses()
        if known.keys() != self._statuses.keys():
            left = self._left | {session: max(found, key=lambda status: status.at) for session, found in known.items()}
            self._left = dict([item for item in left.items() if item[0] not in self._statuses][-MOST_FILES:])
        changed = super().catch_up(wall)
        # A client that runs, or has just resumed, is followed however old its log is.
        running = [
            f"{session}.jsonl"
            for session, statuses in self._statuses.items()
            if statuses != known.get(session) and any(status.process.alive() for status in statuses)
        ]
        return dict.fromkeys(self._finder.named(running), wall) | changed

    def sight(self, log: SessionLog, standing: Standing) -> Sighting:
        if (reader := log.reader) is None:
            return Sighting(standing=standing)
        session = reader.parent_id or reader.session_id
        if standing.window == "post_tool":
            standing = standing.compacting(_last_compaction(log.path, bool(reader.parent_id))) or standing
        if last := self._left.get(session):
            return Sighting(
                standing=last.replace(state="idle").refine(standing, None, subagent=False), gone=True, closed=True
            )
        if not (statuses := self._statuses.get(session)):
            return Sighting(standing=standing)
        status = max(statuses, key=lambda status: (status.process.alive() is not False, status.at))
        if status.process.alive() is not False:
            standing = status.refine(standing, log.turn.requested_at, subagent=bool(reader.parent_id))
        busy_at = status.at if status.state == "busy" else 0.0
        return Sighting(standing=standing, process=status.process, working_since=busy_at)

    def _read_statuses(self) -> None:
        before, self._files, self._statuses = self._files, {}, {}
        try:
            names = [name for name in os.listdir(self._folder) if name.endswith(".json")]
        except OSError:
            return
        for name in names[:MOST_FILES]:
            signature, status = before.get(name, (None, None))
            try:
                found = os.stat(path := os.path.join(self._folder, name))
                if (latest := signature_of(found)) != signature:
                    # Caught in the middle of a rewrite, it still says what it said before.
                    status = (_read_status(path, status) if 0 < found.st_size <= _LARGEST_BYTES else None) or status
            except OSError:
                continue
            self._files[name] = (latest, status)
            if status:
                self._statuses.setdefault(status.session_id, []).append(status)


def _notification(payload: Json) -> Event | None:
    reason = _NOTIFICATIONS.get(word(payload.get("notification_type")))
    return Event(kind="waiting", name=reason) if reason else None


CLIENT = Client(
    name=ClaudeCodeReader.client,
    title="Claude Code",
    reader=ClaudeCodeReader,
    open_home=lambda home, *_: ClaudeHome(home),
    aliases=("claude",),
    home=("CLAUDE_CONFIG_DIR", "", "~/.claude"),
    hooks=COMMON_HOOKS,
    background="call `Bash` with `run_in_background`",
    plugin=Plugin(
        program="claude",
        hooks=(*SHARED_PLUGIN_HOOKS, "PostToolUseFailure", "StopFailure"),
        install=("plugin marketplace add {bundle}", "plugin install headway@headway"),
        remove=("plugin uninstall headway@headway", "plugin marketplace remove headway"),
    ),
    notification=_notification,
)
