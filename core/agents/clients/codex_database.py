"""Codex's log database, which shows responses beginning, streams moving, retries, and the writer's pid."""

from __future__ import annotations

import os
import re
import sqlite3
import tomllib
from collections import deque
from dataclasses import dataclass

from ...base.lru import remember
from ..logs.database import read_only, signatures
from ..turns.standing import Standing

MOST_ROWS = 50_000
MOST_THREADS = 1000
_HTTP, _ITEMS = "codex_http_client::client", "codex_core::stream_events_utils"
_SERVER, _RETRY = "codex_app_server::outgoing_message", "codex_core::responses_retry"
_ROWS = """
    SELECT ts + coalesce(ts_nanos % 1000000000, 0) / 1e9, target, thread_id, process_uuid,
        CASE WHEN target IN (?1, ?2, ?3, ?4) THEN substr(CAST(feedback_log_body AS TEXT), 1, 8000) END
    FROM logs WHERE id > ?5 AND id <= ?6 AND ts BETWEEN 0 AND 1e11 AND (thread_id IS NOT NULL OR target = ?3)
    ORDER BY id"""
_STATUS = re.compile(r"Request completed method=POST .*?\bstatus=(\d)")
_DELTA = re.compile(r"app-server event: item/(?:agentMessage|reasoning|plan)/")
_NOTICED_SECONDS = 2.0
MOST_ATTEMPTS = 100


@dataclass
class _Attempt:
    moved_at: float
    events: int = 0  # none if the server refused it
    retried: bool = False


class ThreadRequests:
    """The attempts at one thread's requests, and how far each got."""

    def __init__(self, writer: str = "") -> None:
        self.writer = writer  # "pid:<pid>:<uuid>"
        self.seen_at = 0.0
        self.item_open = False
        self._attempts: deque[_Attempt] = deque(maxlen=MOST_ATTEMPTS)

    def writer_pid(self) -> int | None:
        named = re.match(r"pid:(\d{1,9}):", str(self.writer))
        return int(named[1]) if named else None

    def answered(self, at: float, *, accepted: bool) -> None:
        self.item_open = False
        self._attempts.append(_Attempt(at, events=int(accepted), retried=not accepted))

    def moved(self, at: float) -> None:
        if not self._attempts or self._attempts[-1].retried:
            self._attempts.append(_Attempt(at))
        self._attempts[-1].moved_at = at
        self._attempts[-1].events += 1

    def retrying(self, at: float, *, after_refusal: bool) -> None:
        self.item_open = False
        if self._attempts:
            self._attempts[-1].retried = True
        if not after_refusal:  # which is counted already
            self._attempts.append(_Attempt(at, retried=True))

    def refine(self, standing: Standing, asked_at: float) -> Standing:
        """`asked_at` is when the model was given the turn. A retry moves only once it gets further than before."""
        if standing.phase not in ("model", "streaming"):
            return standing
        furthest, moved_at, retries = 0, None, 0
        for attempt in self._attempts:
            if attempt.moved_at < asked_at:
                continue
            if attempt.events > furthest:
                moved_at = attempt.moved_at
            furthest = max(furthest, attempt.events) if attempt.retried else 0
            retries += not attempt.events
        standing = standing.replace(retries=retries)
        if moved_at is not None:
            return standing.replace(phase="streaming", window="stream_silence", since=max(standing.since, moved_at))
        # It does not show a request leaving, so of the two windows the longer applies.
        nothing_logged = standing.phase == "model" and standing.since <= asked_at
        return standing.replace(window="response") if nothing_logged else standing


def configured_folder(home: str) -> str | None:
    """`sqlite_home` in Codex's settings, which comes before its variable."""
    try:
        with open(os.path.join(home, "config.toml"), "rb") as file:
            return os.path.join(home, os.path.expanduser(tomllib.load(file)["sqlite_home"]))
    except (OSError, ValueError, KeyError, TypeError):
        return None


class LogDatabase:
    def __init__(self, folder: str) -> None:
        self._path = os.path.join(folder, "logs_2.sqlite")
        self._signature: object = None
        self._last_id = 0
        self._threads: dict[str, ThreadRequests] = {}
        self._turn_starts: deque[tuple[float, str]] = deque(maxlen=MOST_THREADS)
        self._readable = False

    def catch_up(self) -> None:
        if (signature := signatures(self._path)) == self._signature:
            return
        try:
            if signature[0]:
                with read_only(self._path) as connection:
                    self._read(connection)
            self._signature, self._readable = signature, bool(signature[0])
        except sqlite3.Error:
            self._readable = False

    def thread(self, thread_id: str, turn_opened_at: float) -> ThreadRequests | None:
        """None unless the database covers this turn: only then does a missing row mean anything."""
        thread = self._threads.get(thread_id)
        if not self._readable:
            return None
        if thread and thread.seen_at >= turn_opened_at:
            return thread
        # Until the server answers, the only row may be the turn's start, which names no thread.
        writers = {writer for at, writer in self._turn_starts if abs(at - turn_opened_at) <= _NOTICED_SECONDS}
        return ThreadRequests(writers.pop() if len(writers) == 1 else "") if writers else None

    def _read(self, connection: sqlite3.Connection) -> None:
        newest = connection.execute("SELECT max(id) FROM logs").fetchone()[0] or 0
        after = max(self._last_id if newest >= self._last_id else 0, newest - MOST_ROWS)
        for at, target, thread_id, writer, body in connection.execute(
            _ROWS, (_HTTP, _ITEMS, _SERVER, _RETRY, after, newest)
        ):
            if target == _SERVER:
                self._server_event(at, writer, body or "")
            else:
                self._thread_event(self._touch(thread_id, writer, at), at, target, body or "")
        self._last_id = newest

    def _touch(self, thread_id: str, writer: str, at: float) -> ThreadRequests:
        thread = self._threads.get(thread_id) or ThreadRequests()
        thread.writer, thread.seen_at = writer, at
        remember(self._threads, thread_id, thread, MOST_THREADS)
        return thread

    def _server_event(self, at: float, writer: str, body: str) -> None:
        if "app-server event: turn/started" in body:
            self._turn_starts.append((at, writer))
        elif _DELTA.search(body):
            # A delta names no thread. Each that could be its own gets the credit, as a false stall is the worse error.
            for thread in self._threads.values():
                if thread.item_open and thread.writer == writer:
                    thread.moved(at)

    def _thread_event(self, thread: ThreadRequests, at: float, target: str, body: str) -> None:
        if target == _HTTP and (status := _STATUS.search(body)):
            thread.answered(at, accepted=status[1] == "2")
        elif target == _RETRY:
            thread.retrying(at, after_refusal="http_status_code=" in body)
        elif target == _ITEMS and ("Output item" in body or "ToolCall:" in body):
            thread.item_open = "handle_output_item_done" not in body
            thread.moved(at)
