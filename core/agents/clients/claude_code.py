"""Claude Code's transcripts."""

from __future__ import annotations

from collections.abc import Iterable

from ..logs.reader import Json, Mark, Reader, call_event, call_id, id_after, text_of, wall_time
from ..turns.events import Event, word

_NOT_PROMPTS = ("<command-name>", "<local-command-")
_INTERRUPT = "[Request interrupted by user"
_QUIET = ("attachment", "mode", "permission-mode", "ai-title", "last-prompt", "file-history-snapshot", "summary")
_POLLING_TOOLS = ("TaskOutput", "BashOutput")
_STILL_RUNNING = "<status>running</status>"
_MOST_REMEMBERED = 1000


class ClaudeCodeReader(Reader):
    MARKS = (
        Mark(b'"call-started"', opens=id_after('"toolUseId"')),
        Mark(b'"assistant"', opens=id_after('"tool_use", ?"id"')),
        Mark(b'"user"', closes=id_after('"tool_use_id"')),
        Mark(b'"api-request"'),
    )
    client = "claude-code"

    def __init__(self) -> None:
        self._is_main = False
        self._unannounced: set[str] = set()  # calls that started before their `tool_use` record
        self._polls: dict[str, list[str]] = {}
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
