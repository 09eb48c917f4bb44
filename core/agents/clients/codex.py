"""Codex: its rollout files, its writer locks and its hooks. Its log database is read by `codex_database`."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ...system import identity
from ...system.linux import lock_holder
from ..logs.reader import Json, LogReader, Mark, call_event, call_id, id_after, text_of, wall_time
from ..process import ClientProcess
from ..turns.events import Event, fingerprint, word
from .client import COMMON_HOOKS, SHARED_PLUGIN_HOOKS, Client, ClientHome, Plugin, Sighting

if TYPE_CHECKING:  # `headway hook` loads this module, and reads no log
    from ..logs.follow import SessionLog
    from ..turns.standing import Standing

_RECORDS = ("session_meta", "event_msg", "response_item", "turn_context")
_QUIET = ("turn_context", "world_state", "message", "additional_tools", "thread_settings_applied")
_CALL_ID = id_after('"call_id"')
_STILL_RUNNING = re.compile(r"^(?:Process|Script) running with (session|cell) ID (\S{1,80})", re.MULTILINE)
_HANDLE = re.compile(r"\b(session|cell)_id[\"']?\s*:\s*[\"']?([\w.:-]{1,80})")
_TYPED = re.compile(r"\bchars[\"']?\s*:\s*(?!\s|\"\"|''|null)")
_ENVELOPE = re.compile(r"(?:Chunk ID|Wall time|Script |Exit code)(?:.*\n){1,6}?Output:\n?")
_PER_RUN = re.compile(r"^(?:Chunk ID|Wall time|Original token count).*\n", re.MULTILINE)
_LONGEST_SLEEP_SECONDS = 43_200
_PER_RUN_KEYS = ("chunk_id", "wall_time_seconds", "original_token_count")


class CodexReader(LogReader):
    MARKS = (
        Mark(b'_call_output"', closes=_CALL_ID),
        Mark(b'"function_call"', opens=_CALL_ID),
        Mark(b'"custom_tool_call"', opens=_CALL_ID),
        *map(Mark, (b'"token_', b'"assistant"', b'"reasoning"', b'"task_', b'"turn_aborted"')),
    )
    QUESTION_TOOLS = ("request_user_input", "request_permissions")
    MOVES_TO_NEW_LOGS = True  # after a revert
    SESSION_VARIABLE = "CODEX_THREAD_ID"
    DELEGATING_TOOLS = ("wait_agent",)
    client = "codex"
    headless = False
    _own_from = 0  # a subagent's file begins with a copy of its parent's history

    @staticmethod
    def recognises(record: Json) -> bool:
        return record.get("type") in _RECORDS and isinstance(record.get("payload"), dict)

    def read(self, record: Json) -> Iterable[Event] | None:
        kind, payload = record["type"], record.get("payload") or {}
        if kind == "session_meta":
            return self._identify(payload)
        if self._own_from and record.get("ordinal", self._own_from) < self._own_from:
            return ()
        if kind in ("event_msg", "response_item"):
            kind = payload["type"]
        at = wall_time(record.get("timestamp"))
        match kind:
            case "task_started":
                self.remark = ""
                return [Event(kind="turn", at=at)]
            case "task_complete":
                return [Event(kind="failed" if payload.get("error") else "completed", at=at)]
            case "turn_aborted":
                return [Event(kind="aborted", at=at)]
            case "reasoning" | "message" if kind == "reasoning" or payload.get("role") == "assistant":
                said = [payload.get(name) for name in ("summary", "content", "encrypted_content")]
                return [Event(kind="item", at=at, key=fingerprint(said))]
            case "token_usage_record":
                return [Event(kind="response_end", at=at)]
            case "token_count":
                return [Event(kind="stream_end", at=at)]
            case "function_call" | "custom_tool_call":
                name, arguments = payload.get("name"), text_of(payload.get("arguments", payload.get("input")))
                return [_call(at, payload["call_id"], name, arguments)]
            case "function_call_output" | "custom_tool_call_output":
                return [_result(at, payload)]
            case "item_completed":
                return self._item_completed(at, payload["item"])
            case "compacted" | "web_search_call" | "image_generation_call":
                return [Event(kind="active", at=at)]
        return () if kind in _QUIET else None

    def _identify(self, payload: Json) -> Iterable[Event]:
        if not self.session_id:
            self.session_id, self.parent_id = word(payload.get("id")), word(payload.get("parent_thread_id"))
            self.folder, self.headless = str(payload.get("cwd") or ""), payload.get("source") == "exec"
            self._own_from = int(payload.get("subagent_history_start_ordinal") or 0)
        return ()

    def _item_completed(self, at: float | None, item: Json) -> Iterable[Event]:
        if item.get("questions"):
            self.remark = "it has asked a question"
        # Outputs are written in call order, so this is the only sign that a later call is done.
        done = item.get("type") == "CommandExecution"
        return [Event(kind="finished", at=at, id=call_id(item.get("id")))] if done else ()


def _call(at: float | None, call: object, name: object, arguments: str) -> Event:
    event = call_event(at, call, name, arguments, _polled(name, arguments))
    if name == "sleep" and isinstance(length := (_object(arguments) or {}).get("duration_ms"), int | float):
        return event.replace(seconds=min(length / 1000, _LONGEST_SLEEP_SECONDS), key=None)
    return event


def _polled(name: object, arguments: str) -> list[str]:
    """The running commands that a call only looks at. Typing into one is work, not polling."""
    if name == "wait_agent":
        return ["subagents"]
    looks = name in ("write_stdin", "wait") or (
        name == "exec" and set(re.findall(r"\btools\.(\w+)", arguments)) == {"write_stdin"}
    )
    if not looks or _TYPED.search(arguments):
        return []
    return [" ".join(found) for found in _HANDLE.findall(arguments)[:20]]


def _result(at: float | None, payload: Json) -> Event:
    output, texts, handles = payload.get("output"), [], []
    for part in output if isinstance(output, list) else [output]:
        text = text_of([part])
        if envelope := _ENVELOPE.match(text):
            handles += [" ".join(found) for found in _STILL_RUNNING.findall(envelope[0])]
            text = _PER_RUN.sub("", envelope[0]) + text[envelope.end() :]
        elif fields := _object(text):
            if "chunk_id" in fields and fields.get("session_id") is not None:
                handles.append(f"session {word(fields['session_id'])}")
            if fields.get("timed_out") is True:
                handles.append("subagents")
            text = "\n".join(f"{name} {value}" for name, value in fields.items() if name not in _PER_RUN_KEYS)
        texts.append(text)
    return Event(kind="result", at=at, id=call_id(payload["call_id"]), text="\n".join(texts), handles=handles[:20])


def _object(text: str) -> Json | None:
    try:
        return json.loads(text) if text.startswith("{") else None
    except (ValueError, RecursionError):
        return None


class CodexHome(ClientHome):
    def __init__(self, home: str, databases: str, namespace: str | None) -> None:
        """Codex's files name pids but not their PID namespace, which is taken to be `namespace`."""
        from .codex_database import LogDatabase, configured_folder  # `headway hook` has no use for it

        super().__init__(os.path.join(home, "sessions"))
        self._locks, self._namespace = os.path.join(home, "thread-writer-locks"), namespace
        self._database = LogDatabase(configured_folder(home) or databases)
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
        if pid := thread and thread.writer_pid():
            return Sighting(standing=standing, process=ClientProcess(pid=pid, namespace=self._namespace))
        return Sighting(standing=standing, gone=holder == 0 and self._namespace in (None, identity.namespace()))


CLIENT = Client(
    name=CodexReader.client,
    title="Codex",
    reader=CodexReader,
    open_home=CodexHome,
    home=("CODEX_HOME", "", "~/.codex"),
    side_variable="CODEX_SQLITE_HOME",
    hooks=COMMON_HOOKS,
    background="call `exec_command` with a short `yield_time_ms`, such as 1000",
    plugin=Plugin(
        program="codex",
        hooks=(*SHARED_PLUGIN_HOOKS, "Interrupt"),
        install=("plugin marketplace add {bundle}", "plugin add headway@headway"),
        remove=("plugin remove headway@headway", "plugin marketplace remove headway"),
        then="Codex asks once whether to trust the new hooks; say yes.",
    ),
)
