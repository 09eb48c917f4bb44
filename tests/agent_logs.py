"""Writers of small logs and side files in each client's format. Every piece of content in them holds PRIVATE."""

import json
import os
import sqlite3
import time
import uuid
from contextlib import closing
from pathlib import Path

from headway.core.agents.clients import load
from headway.core.agents.hooks import take_hook
from headway.core.clock import iso
from headway.core.system.identity import start_time

PRIVATE = "xyzzy-private"


class Log:
    """Each method appends records stamped by `clock`, and returns the log."""

    client: str

    def __init__(self, path, session, clock):
        self.path, self.id, self.clock = Path(path), session, clock
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.touch()

    @property
    def now(self):
        return self.clock().wall if self.clock else time.time()

    def write(self, *records):
        with self.path.open("a") as file:
            file.writelines(json.dumps(record, separators=(",", ":")) + "\n" for record in records)
        os.utime(self.path, (self.now, self.now))
        return self

    def step(self, call, command="make", output="ok"):
        return self.call(call, command).result(call, output)

    def payload(self, event, **fields):
        common = {"session_id": self.id, "transcript_path": str(self.path), "cwd": "/srv/shop"}
        return common | {"hook_event_name": event} | fields

    def hook(self, records, event, command=None, **fields):
        if command:
            fields = {"tool_name": self.shell, "tool_input": arguments(command)} | fields
        take_hook(records, load(self.client), self.payload(event, **fields), self.now)
        return self


def arguments(command):
    return {"command": f"{command} # {PRIVATE}"}


class Codex(Log):
    client, shell, question = "codex", "exec_command", "request_user_input"

    def __init__(self, clock=None, home=None, **meta):
        session, self.home, self.ordinal = str(uuid.uuid4()), Path(home or Path.home() / ".codex"), 0
        super().__init__(self.home / f"sessions/2027/03/04/rollout-2027-03-04T05-06-07-{session}.jsonl", session, clock)
        self.record("session_meta", id=session, cwd="/srv/shop", **{"source": "cli"} | meta)

    def record(self, kind, /, **payload):
        self.ordinal += 1
        return self.write({"timestamp": iso(self.now), "ordinal": self.ordinal - 1, "type": kind, "payload": payload})

    def event(self, kind, **fields):
        return self.record("event_msg", type=kind, **fields)

    def item(self, kind, **fields):
        return self.record("response_item", type=kind, **fields)

    def turn(self):
        return self.event("task_started").item("message", role="user", content=[{"text": PRIVATE}])

    def say(self, text="thinking"):
        return self.item("message", role="assistant", content=[{"type": "output_text", "text": f"{text} {PRIVATE}"}])

    def call(self, call, command="make", name=None, given=None):
        given = json.dumps(given or arguments(command))
        return self.item("function_call", name=name or self.shell, arguments=given, call_id=call)

    def result(self, call, output="ok", status="Process exited with code 0"):
        envelope = f"Chunk ID: {uuid.uuid4().hex[:6]}\nWall time: {self.ordinal / 7:.4f} seconds\n{status}\nOutput:\n"
        return self.item("function_call_output", call_id=call, output=f"{envelope}{output} {PRIVATE}").event(
            "token_count"
        )

    def complete(self):
        return self.say("done").event("token_count").event("task_complete", last_agent_message=PRIVATE)

    def fail(self):
        return self.event("task_complete", error={"message": PRIVATE})

    def abort(self):
        return self.event("turn_aborted", reason="interrupted")

    def row(self, target, body, thread, pid=None):
        with closing(sqlite3.connect(self.home / "logs_2.sqlite")) as database, database:
            database.execute("PRAGMA journal_mode = WAL")
            columns = "ts, ts_nanos, target, feedback_log_body, thread_id, process_uuid"
            database.execute(f"CREATE TABLE IF NOT EXISTS logs (id INTEGER PRIMARY KEY, {columns})")
            values = (int(self.now), int(self.now % 1 * 1e9), target, body, thread, f"pid:{pid or os.getpid()}:ab")
            database.execute(f"INSERT INTO logs ({columns}) VALUES (?, ?, ?, ?, ?, ?)", values)
        os.utime(self.home / "logs_2.sqlite", ns=(time.time_ns(), time.time_ns()))
        return self

    def announced(self, what="turn/started", pid=None):
        return self.row("codex_app_server::outgoing_message", f"app-server event: {what} x=1", None, pid)

    def headers(self, status=200, thread=None, pid=None):
        body = f"span: Request completed method=POST url=https://example.org/responses status={status} headers={{}}"
        return self.row("codex_http_client::client", body, thread or self.id, pid)

    def item_began(self):
        return self.row("codex_core::stream_events_utils", 'span: Output item item_type="message"', self.id)

    def delta(self):
        return self.announced("item/agentMessage/delta")

    def retried(self):
        return self.row("codex_core::responses_retry", "span: retrying response stream retries=1", self.id)


class Claude(Log):
    client, shell, question = "claude-code", "Bash", "AskUserQuestion"

    def __init__(self, clock=None, home=None, parent=None):
        session, self.home = str(uuid.uuid4()), Path(home or Path.home() / ".claude")
        self.names = {"sessionId": parent.id, "agentId": session} if parent else {"sessionId": session}
        self.names["isSidechain"] = bool(parent)
        name = f"{parent.id}/subagents/agent-{session}" if parent else session
        super().__init__(self.home / f"projects/-srv-shop/{name}.jsonl", session, clock)
        if not parent:
            self.write({"type": "mode", "sessionId": session})

    def record(self, kind, **fields):
        return self.write({"type": kind, "timestamp": iso(self.now), "cwd": "/srv/shop"} | self.names | fields)

    def user(self, content, **fields):
        return self.record("user", message={"role": "user", "content": content}, **fields)

    def assistant(self, block, stop, model="large", **fields):
        message = {"role": "assistant", "model": model, "content": [block], "stop_reason": stop}
        return self.record("assistant", message=message, **fields)

    def request(self):
        return self.record("api-request")

    def turn(self):
        return self.user(PRIVATE).request()

    def call(self, call, command="make", name=None, given=None):
        use = {"type": "tool_use", "id": call, "name": name or self.shell, "input": given or arguments(command)}
        return self.assistant(use, "tool_use")

    def started(self, call, command="make"):
        return self.record("call-started", toolUseId=call, name="Bash", input=arguments(command))

    def result(self, call, output="ok"):
        return self.user([{"type": "tool_result", "tool_use_id": call, "content": f"{output} {PRIVATE}"}])

    def complete(self):
        return self.assistant({"type": "text", "text": PRIVATE}, "end_turn").record("system", subtype="turn_duration")

    def fail(self):
        return self.assistant({"type": "text", "text": PRIVATE}, "stop_sequence", "<synthetic>", isApiErrorMessage=True)

    def abort(self):
        return self.user([{"type": "text", "text": "[Request interrupted by user]"}])

    def model_call(self, source):
        """As it records a request that is no part of the conversation."""
        calls = Log(self.path.with_suffix("") / "subagents/model-calls/calls.jsonl.record", self.id, self.clock)
        call = {
            "type": "attachment",
            "attachment": {"type": "model_call", "source": source},
            "timestamp": iso(self.now),
        }
        calls.write(call, {"type": "user", "message": {"role": "user", "content": PRIVATE}})
        return self

    def status(self, state, pid=None, **fields):
        pid = pid or os.getpid()
        path = self.home / f"sessions/{pid}.json"
        path.parent.mkdir(exist_ok=True)
        process = {"pid": pid, "procStart": str(start_time(pid)), "sessionId": self.id, "name": PRIVATE}
        path.write_text(json.dumps(process | {"status": state, "statusUpdatedAt": self.now * 1000} | fields))
        os.utime(path, ns=(time.time_ns(), time.time_ns()))
        return self


class Gemini(Log):
    client, shell, question = "gemini", "run_shell_command", "ask_user"

    def __init__(self, clock=None, home=None, parent=None):
        session, self.calls = str(uuid.uuid4()), {}
        name = f"{parent.id}/{session}" if parent else f"session-2027-03-04T05-06-{session[:8]}"
        super().__init__(Path(home or Path.home() / ".gemini") / f"tmp/shop/chats/{name}.jsonl", session, clock)
        self.write({"sessionId": session, "startTime": iso(self.now), "kind": "subagent" if parent else "main"})
        self.message("user", [{"text": f"<session_context>{PRIVATE}"}])

    def message(self, kind, content, **fields):
        self.last = {"id": str(uuid.uuid4()), "timestamp": iso(self.now), "type": kind, "content": content} | fields
        return self.write(self.last, {"$set": {"lastUpdated": iso(self.now)}})

    def turn(self):
        self.calls = {}
        return self.message("user", [{"text": PRIVATE}])

    def complete(self):
        return self.message("gemini", PRIVATE, model="pro")

    def call(self, call, command="make", name=None):
        if all(each["status"] != "scheduled" for each in self.calls.values()):
            self.calls, self.reply = {}, self.complete().last
        self.calls[call] = {"id": call, "name": name or self.shell, "args": arguments(command)}
        return self.change(call, status="scheduled")

    def change(self, call, **fields):
        self.calls[call] |= fields | {"timestamp": iso(self.now)}
        return self.write(self.reply | {"toolCalls": list(self.calls.values())})

    def result(self, call, output="ok", status="success"):
        said = f"Output: {output} {PRIVATE}\nProcess Group PGID: {self.path.stat().st_size}\n"
        parts = [{"functionResponse": {"id": call, "response": {"output": said}}}]
        return self.change(call, status=status, result=parts).message("user", parts)

    def fail(self):
        return self.message("error", f"[API Error: {PRIVATE}]")

    def abort(self):
        return self.message("info", "Request cancelled.")


class Copilot(Log):
    client = "copilot"

    def __init__(self, clock=None):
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

    def __init__(self, clock=None):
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


class Own(Log):
    """Headway's own format."""

    client, shell, question = "tinker", "shell", "ask_user"

    def __init__(self, clock=None, **header):
        session = str(uuid.uuid4())
        super().__init__(Path(os.environ["HEADWAY_HOME"], f"agents/{session}.jsonl"), session, clock)
        self.event("session", client=self.client, id=session, cwd="/srv/shop", **header)

    def event(self, event, **fields):
        return self.write({"event": event, "at": self.now} | fields)

    def turn(self):
        return self.event("turn")

    def call(self, call, command="make", name=None):
        return self.event("tool_call", id=call, name=name or self.shell, input=arguments(command))

    def result(self, call, output="ok"):
        return self.event("tool_result", id=call, output=f"{output} {PRIVATE}")

    def complete(self):
        return self.event("completed")

    def fail(self):
        return self.event("failed")

    def abort(self):
        return self.event("aborted")


FORMATS = (Codex, Claude, Gemini, Own)


def mutate(value, chance):
    """The JSON value with one part replaced by something unexpected."""
    if isinstance(value, dict | list) and value and chance.random() < 0.8:
        key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = mutate(value[key], chance)
        return value
    numbers = [True, -1, 1e400, -1e30, float("nan"), 10**30, 10**400]
    texts = ["", "\ud800", "/\0.jsonl", "9999-99", "0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00"]
    return chance.choice([None, *numbers, *texts, [], [None], [[1]], {}, {"text": 5}])
