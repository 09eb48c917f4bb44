"""Copilot CLI, Pi and OpenCode, each through the same turn."""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from agent_logs import PRIVATE, Codex, Gemini, Log, arguments
from headway.core.clock import iso


class Copilot(Log):
    client = "copilot"

    def __init__(self, clock):
        super().__init__(Path.home() / ".copilot/session-state/c0ffee/events.jsonl", "c0ffee", clock)
        self.event("session.start", sessionId=self.id, context={"cwd": "/srv/shop"})

    def event(self, kind, **data):
        return self.write({"type": kind, "data": data, "timestamp": iso(self.now)})

    def turn(self):
        return self.event("user.message", content=PRIVATE).event("assistant.turn_start")

    def call(self, call, command="make"):
        self.event("assistant.message", toolRequests=[{"toolCallId": call}])
        return self.event("tool.execution_start", toolCallId=call, toolName="bash", arguments=arguments(command))

    def ask(self):
        return self.event("permission.requested")

    def approve(self):
        return self.event("permission.completed")

    def result(self, call, output="ok"):
        self.event("tool.execution_complete", toolCallId=call, result={"content": f"{output} {PRIVATE}"})
        return self.event("assistant.turn_end").event("assistant.turn_start")

    def complete(self):
        return self.event("assistant.message", toolRequests=[]).event("assistant.turn_end")

    def fail(self):
        return self.event("assistant.turn_end").event("session.error", message=PRIVATE)

    def abort(self):
        return self.event("abort")


class Pi(Log):
    client = "pi"

    def __init__(self, clock):
        super().__init__(Path.home() / ".pi/agent/sessions/--srv-shop--/2027_beef.jsonl", "beef", clock)
        self.write({"type": "session", "version": 3, "id": self.id, "cwd": "/srv/shop"})

    def message(self, role, content=(), **fields):
        return self.write(
            {"type": "message", "timestamp": iso(self.now), "message": {"role": role, "content": content, **fields}}
        )

    def turn(self):
        return self.message("user", PRIVATE)

    def call(self, call, command="make"):
        return self.message(
            "assistant", [{"type": "toolCall", "id": call, "name": "bash", "arguments": arguments(command)}]
        )

    def result(self, call, output="ok"):
        return self.message("toolResult", [{"text": f"{output} {PRIVATE}"}], toolCallId=call)

    def complete(self):
        return self.message("assistant", stopReason="stop")

    def fail(self, status=400):
        return self.message("assistant", stopReason="error", errorMessage=f"{status} {PRIVATE}")

    def abort(self):
        return self.message("assistant", stopReason="aborted")


class OpenCode(Log):
    client = "opencode"

    def __init__(self, clock):
        super().__init__(Path.home() / ".local/share/opencode/log/opencode.log", "ses_1", clock)
        self.number, self.reply, self.tool = 0, {}, {}
        self.sql("PRAGMA journal_mode = WAL")
        self.sql("CREATE TABLE session (id PRIMARY KEY, parent_id, directory, time_updated)")
        self.sql("CREATE TABLE message (id PRIMARY KEY, session_id, time_created, time_updated, data)")
        self.sql("CREATE TABLE part (id PRIMARY KEY, message_id, time_updated, data)")

    @property
    def ms(self):
        return int(self.now * 1000)

    def sql(self, statement, *values):
        self.clock.advance(0.002)
        with closing(sqlite3.connect(path := self.path.parent.parent / "opencode.db")) as database, database:
            database.execute(statement, values)
        os.utime(path, (self.now, self.now))
        return self

    def message(self, role=None, **fields):
        if role:
            self.number, self.reply = self.number + 1, {"role": role, "time": {"created": self.ms}}
        else:
            self.reply = self.reply | fields | {"time": self.reply["time"] | {"completed": self.ms}}
        return self.sql(
            "REPLACE INTO message VALUES (?, ?, ?, ?, ?)",
            self.number,
            self.id,
            self.reply["time"]["created"],
            self.ms,
            json.dumps(self.reply),
        )

    def approve(self):
        return self.sql(
            "REPLACE INTO part VALUES (?, ?, ?, ?)", self.number, self.number, self.ms, json.dumps(self.tool)
        )

    def turn(self):
        return (
            self.sql("REPLACE INTO session VALUES (?, NULL, '/srv/shop', ?)", self.id, self.ms)
            .message("user")
            .message("assistant")
        )

    def call(self, call, command="make"):
        self.tool = {
            "type": "tool",
            "tool": "bash",
            "callID": call,
            "state": {"input": arguments(command), "time": {"start": self.ms}},
        }
        return self.approve()

    def ask(self):
        self.path.write_text(f"timestamp={iso(self.now)} level=INFO run=1 message=asking id=per_1\n")
        return self

    def result(self, call, output="ok"):
        self.tool["state"]["time"]["end"], self.tool["state"]["output"] = self.ms, f"{output} {PRIVATE}"
        return self.approve().message(finish="tool-calls").message("assistant")

    def complete(self):
        return self.message(finish="stop")

    def fail(self):
        return self.message(error={"name": "APIError"})

    def abort(self):
        return self.message(error={"name": "MessageAbortedError"})


each_client = pytest.mark.parametrize("kind", [Copilot, Pi, OpenCode])


@each_client
def test_a_turn_through_its_phases(watch, clock, home, kind):
    log = kind(clock).turn()
    assert (watch.row.client, watch.row.project, watch.row.phase) == (kind.client, "shop", "model")
    log.call("1")
    assert watch.after(181) == [("tool", "warning")]
    log.result("1")
    assert watch.after() == [] and watch.row.phase == "model"
    log.complete()
    assert watch.row.phase == "completed" and watch.after(900) == []
    log.turn().abort()
    assert watch.row.phase == "aborted" and watch.after() == []
    log.turn().fail()
    assert watch.settled() == [("halted", "warning")]
    log.turn()
    for number in range(5):
        log.step(str(number))
    assert watch.after() == [("loop", "warning")]
    assert not any(PRIVATE.encode() in path.read_bytes() for path in Path(home.path).glob("headway.db*"))


@pytest.mark.parametrize("kind", [Copilot, OpenCode])
def test_the_wait_for_approval_is_not_the_tools(watch, clock, kind):
    log = kind(clock).turn().call("1").ask()
    watch.after()
    assert watch.after(500) == [("needs_input", "warning")]
    log.approve()
    assert watch.after(1) == [] and watch.row.phase == "tool"


def test_copilot_is_dead_once_the_process_of_its_lock_is(watch, clock, spawn):
    log, client = Copilot(clock).turn(), spawn(["sleep", "99"])
    (log.path.parent / f"inuse.{client.pid}.lock").touch()
    assert watch.row.pid == client.pid
    client.kill(), client.wait()
    assert watch.settled() == [("halted", "warning")] and watch.row.phase == "dead"


def test_an_error_that_pi_retries_is_no_failure_until_the_last(watch, clock):
    log = Pi(clock).turn().fail(503).fail(503).fail(503)
    assert watch.row.phase == "model"
    log.fail(503)
    assert watch.row.phase == "failed"


def test_a_failure_from_before_the_watch_is_no_news(watch, clock):
    Pi(clock).turn().fail()
    assert watch.after(120) == [] and watch.row.phase == "failed"


def test_codex_sleeps_for_as_long_as_it_said(watch, clock):
    Codex(clock).turn().call("1", name="sleep", given={"duration_ms": 3_000_000})
    assert watch.after() == watch.after(3100) == [] and watch.after(100) == [("tool", "warning")]


def test_codex_waits_for_a_person_to_give_permissions(watch, clock):
    Codex(clock).turn().call("1", name="request_permissions")
    assert watch.after(700) == [("needs_input", "warning")]


def test_only_the_newest_rollout_of_a_thread_counts(watch, clock):
    log = Codex(clock).turn().call("1")
    clock.advance(1)
    log.path = log.path.with_stem(f"{log.path.stem}_2")
    log.record("session_meta", id=log.id, cwd="/srv/shop").turn().complete()
    assert watch.after(700) == [] and watch.row.phase == "completed"


def test_codexs_database_is_where_its_settings_say(watch, clock, tmp_path):
    log = Codex(clock).turn()
    (log.home / "config.toml").write_text(f'sqlite_home = "{tmp_path}"')
    log.home = tmp_path
    log.announced()
    assert watch.after(121) == [("response", "warning")]


def test_gemini_is_found_under_macos_sandbox(watch, clock):
    Gemini(clock, Path.home() / ".cache/.gemini").turn()
    assert watch.row.client == "gemini"
