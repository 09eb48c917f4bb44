"""What hooks, status files, Codex's database and the process table add to a log."""

import json
import os
import random
import subprocess
import sys
import time

import pytest

from agent_logs import Claude, Codex, Gemini, arguments, mutate
from headway.core.agents.clients import load
from headway.core.agents.hooks import take_hook
from headway.core.agents.session import session_view
from headway.core.clock import iso
from support import wait_until

HOLD_LOCK = """import fcntl, sys, time
fcntl.flock(lock := open(sys.argv[1], "w"), fcntl.LOCK_EX)
print(flush=True)
time.sleep(60)"""


@pytest.fixture
def client(spawn):
    return spawn(["sleep", "60"])


def end(process):
    process.kill()
    process.wait()


def ask(log, records, command):
    if isinstance(log, Gemini):
        return log.hook(records, "Notification", notification_type="ToolPermission", details=arguments(command))
    return log.hook(records, "PermissionRequest", command)


def tool_hook(log, records, when, call, command):
    if isinstance(log, Gemini):
        return log.hook(records, {"Pre": "BeforeTool", "Post": "AfterTool"}[when], command)
    return log.hook(records, f"{when}ToolUse", command, tool_use_id=call)


@pytest.mark.parametrize("kind", [Codex, Claude, Gemini])
def test_hooks_show_an_approval_and_a_parallel_call_that_is_done(watch, engine, clock, kind):
    log = kind(clock).turn().call("a", "ls").call("b", "deploy")
    tool_hook(tool_hook(log, engine.agents, "Pre", "a", "ls"), engine.agents, "Pre", "b", "deploy")
    tool_hook(ask(log, engine.agents, "deploy"), engine.agents, "Post", "a", "ls")
    assert watch.after(700) == [("needs_input", "warning")]
    assert (watch.row.phase, watch.row.open_calls) == ("waiting", 1)
    log.result("a").result("b").call("c", "lint")
    assert (watch.row.phase, watch.after()) == ("tool", [])


@pytest.mark.parametrize("kind", [Codex, Claude, Gemini])
def test_a_declined_approval_ends_the_wait_without_any_hook(watch, engine, clock, kind):
    log = kind(clock).turn().call("a")
    ask(log, engine.agents, "make").abort()
    assert (watch.row.phase, watch.after(700)) == ("aborted", [])
    log.turn().call("b")
    assert watch.row.phase == "tool"


@pytest.mark.parametrize("sign", [lambda log: log.started("a"), lambda log: log.status("busy")])
def test_a_calls_time_counts_from_its_approval(watch, engine, clock, sign):
    log = Claude(clock).turn().call("a")
    ask(log, engine.agents, "make")
    assert watch.after(500) == [("needs_input", "warning")]
    sign(log)
    assert watch.after(179) == []
    assert watch.after(1) == [("tool", "warning")]


def test_a_command_that_began_after_the_asking_shows_approval(watch, engine, clock, spawn, monkeypatch):
    monkeypatch.setattr("headway.core.agents.process._SETTLED_SECONDS", 0.0)
    client = spawn("read go; sleep 60; true", stdin=subprocess.PIPE)
    ask(Codex(clock).turn().headers(pid=client.pid).call("a"), engine.agents, "make")
    assert watch.after(10) == [("needs_input", "warning")]
    client.stdin.close()
    wait_until(lambda: watch.after(2) == [])
    assert watch.row.phase == "tool"


def test_geminis_hooks_show_whether_a_request_followed_a_result(watch, engine, clock):
    log = Gemini(clock).turn().hook(engine.agents, "BeforeAgent").hook(engine.agents, "PreCompress").step("a")
    tool_hook(tool_hook(log, engine.agents, "Pre", "a", "make"), engine.agents, "Post", "a", "make")
    assert watch.after(45) == [("post_tool", "warning")]
    log.hook(engine.agents, "PreCompress")
    assert watch.after(200) == []


def test_compaction_is_no_missing_request(watch, engine, clock):
    Claude(clock).turn().step("a").hook(engine.agents, "PreCompact")
    assert watch.after(599) == []


def test_without_hooks_claudes_own_record_shows_a_compaction(watch, clock):
    log = Claude(clock).turn().step("a").model_call("compact")
    assert watch.after(599) == []
    assert watch.after(1) == [("opaque_model", "review")]
    log.record("system", subtype="compact_boundary").request().step("b").model_call("another")
    assert watch.after(45) == [("post_tool", "warning")]


def test_a_request_that_claude_logs_ahead_of_the_result_before_it_is_not_missing(watch, clock):
    log = Claude(clock).turn().call("a")
    ended_at = iso(log.now)
    clock.advance(0.01)
    log.request().user([{"type": "tool_result", "tool_use_id": "a", "content": "ok"}], timestamp=ended_at)
    assert watch.after(599) == []


def test_a_session_without_a_log_is_followed_by_its_hooks(watch, engine, clock):
    log = Claude(clock)
    log.path.unlink()
    tool_hook(log.hook(engine.agents, "UserPromptSubmit"), engine.agents, "Pre", "a", "make")
    log.hook(engine.agents, "SubagentStop", agent_id="compaction")
    assert watch.after(180) == [("tool", "warning")]
    log.hook(engine.agents, "SessionEnd")
    assert (watch.row.phase, watch.history) == ("dead", [("tool", "ended")])


def test_claudes_status_shows_approval_and_a_silent_interrupt(watch, clock):
    log = Claude(clock).turn().call("a").status("waiting", waitingFor="permission prompt")
    assert watch.after(700) == [("needs_input", "warning")]
    log.status("busy")
    assert watch.after(1) == []
    log.result("a").request()
    clock.advance(1)
    log.status("idle")
    assert (watch.row.phase, watch.after(700)) == ("aborted", [])
    log.turn()
    assert watch.row.phase == "model"


def test_a_dialog_in_an_idle_client_holds_nothing_up(watch, clock):
    Claude(clock).turn().complete().status("waiting", waitingFor="dialog open")
    assert (watch.after(100), watch.row.phase) == ([], "completed")


def test_a_slash_command_sets_claude_to_work_without_a_prompt(watch, clock):
    log = Claude(clock).turn().complete()
    clock.advance(5)
    log.user("<command-name>/review").request().status("busy")
    assert watch.after(600) == [("opaque_model", "review")]


@pytest.mark.parametrize("kind", [Codex, Claude])
def test_a_client_is_dead_once_its_process_is_gone(watch, clock, client, kind):
    log = kind(clock).turn().call("a")
    log.headers(pid=client.pid) if kind is Codex else log.status("busy", client.pid)
    assert (watch.row.phase, watch.row.pid) == ("tool", client.pid)
    end(client)
    assert (watch.row.phase, watch.row.pid, watch.after(700)) == ("dead", None, [("halted", "warning")])
    log.result("a")
    assert watch.row.phase == "model", "a log that goes on has a writer"


@pytest.mark.parametrize(
    "fields,phase",
    [
        ({"procStart": "1"}, "dead"),
        ({"procStart": "1", "pidDomain": "linux:0:pid:[1]"}, "model"),
        ({"pid": "?"}, "model"),
    ],
)
def test_only_a_pid_that_can_be_checked_is_evidence(watch, clock, fields, phase):
    log = Claude(clock).turn().status("busy")
    path = next((log.home / "sessions").iterdir())
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))
    assert watch.row.phase == phase


def test_after_a_resume_the_living_client_counts(watch, clock, client):
    log = Claude(clock).turn().status("busy")
    clock.advance(1)
    log.status("busy", client.pid)
    end(client)
    assert (watch.row.phase, watch.row.pid) == ("model", os.getpid())


@pytest.mark.parametrize("state,phase", [("idle", "aborted"), ("busy", "dead")])
def test_a_session_that_its_client_has_left_stays_over(watch, clock, state, phase):
    log = Claude(clock).turn()
    clock.advance(1)
    log.status(state)
    watch.after()
    Claude(clock).status("idle")
    assert ({row.phase for row in watch.rows}, watch.after(700)) == ({phase, "idle"}, [])


def test_damaged_side_sources_hide_no_other_session(watch, engine, clock):
    chance, claude, codex = random.Random(3), Claude(clock).turn().call("a").status("busy"), Codex(clock).turn()
    sound, path = Gemini(clock).turn().call("a"), next((claude.home / "sessions").iterdir())
    status = path.read_text()
    for _ in range(60):
        path.write_text(json.dumps(mutate(json.loads(status) | {"status": "waiting"}, chance)))
        event = chance.choice(["PreToolUse", "PostToolUse", "Notification", "PermissionRequest", "Stop"])
        fields = {"notification_type": "ToolPermission", "details": {"command": "ls"}, "tool_input": {}}
        if isinstance(payload := mutate(claude.payload(event, **fields), chance), dict):
            take_hook(engine.agents, load("claude-code"), payload | {"cwd": "/\ud800"}, clock.wall)
        body = chance.choice([None, 7, b"\xff", "Request completed method=POST"])
        codex.row("codex_http_client::client", body, chance.choice([codex.id, 5, b"x"]), chance.choice(["x", 10**20]))
        views = [session_view(row, clock.wall) for row in watch.rows]
        assert [view["phase"] for view in views if view["session_id"] == sound.id] == ["tool"]


def test_codex_lives_while_its_lock_is_held(watch, clock, spawn):
    log = Codex(clock, source="exec").turn()
    assert (watch.row.phase, watch.row.pid) == ("model", None)
    (locks := log.home / "thread-writer-locks").mkdir()
    writer = spawn([sys.executable, "-c", HOLD_LOCK, locks / f"{log.id}.lock"], stdout=subprocess.PIPE)
    writer.stdout.readline()
    assert (watch.row.phase, watch.row.pid) == ("model", writer.pid)
    end(writer)
    assert watch.row.phase == "dead"


def test_codex_deltas_tell_a_slow_stream_from_a_stalled_one(watch, clock):
    log = Codex(clock).turn().headers().item_began()
    for _ in range(3):
        assert watch.after(800) == []
        log.delta()
    assert watch.row.phase == "streaming"
    assert watch.after(900) == [("stream_silence", "review")]


def test_another_threads_response_and_refusals_are_no_answer(watch, clock):
    log = Codex(clock).turn().announced().headers(thread="title").delta()
    watch.after(100)
    log.headers(529).headers(529)
    assert watch.after(20) == [("response", "warning")]
    assert "retries: 2" in watch.row.detail
    log.headers()
    assert watch.after(1) == []


def test_a_retried_stream_moves_only_past_where_it_was(watch, clock):
    log = Codex(clock).turn().headers().item_began().delta()
    watch.after(800)
    log.retried().headers().item_began().delta()
    assert watch.after(100) == [("stream_silence", "review")]
    log.delta()
    assert watch.after(1) == []


def test_a_database_that_does_not_cover_the_turn_proves_nothing(watch, clock):
    log = Codex(clock).turn().announced().headers().complete()
    clock.advance(60)
    log.turn()
    Codex(clock, source="exec").turn()
    assert watch.after(599) == []
    (log.home / "logs_2.sqlite").write_text("damaged")
    assert watch.after(1) == [("opaque_model", "review")] * 2


def test_the_clients_folders_are_left_as_they_were(watch, clock):
    log = Codex(clock).turn().headers()

    def files():
        return {path: path.stat().st_mtime_ns for path in log.home.rglob("*")}

    before = files()
    assert watch.row.phase == "streaming"
    assert files() == before


def test_a_subagents_silence_is_one_incident_and_its_own(watch, clock):
    parent = Codex(clock).turn().call("w", name="wait_agent")
    child = Codex(clock, parent_thread_id=parent.id).turn()
    for number in range(5):
        assert watch.after(170) == []
        child.step(f"c{number}", f"step {number}")
    tags = {row.session_id: (row.tag, row.parent) for row in watch.rows}
    assert tags[child.id][1] == tags[parent.id][0]
    assert watch.after(180) == [] and watch.after(420) == [("opaque_model", "review")]
    child.complete()
    assert watch.settled() == [] and watch.after(180) == [("tool", "warning")]


def test_a_background_subagent_is_watched_after_the_main_turn(watch, clock):
    parent = Claude(clock).turn().complete().status("busy")
    Claude(clock, parent=parent).turn().call("a")
    assert {(row.phase, row.detail) for row in watch.rows} == {("completed", "subagents at work: 1"), ("tool", "Bash")}
    assert watch.after(180) == [("tool", "warning")]
    parent.status("waiting", waitingFor="permission prompt")
    assert watch.after(5) == [("needs_input", "warning")]


def test_a_subagent_cut_off_silently_does_not_revive_with_the_next_prompt(watch, clock):
    parent = Claude(clock).turn().complete()
    Claude(clock, parent=parent).turn().call("a")
    clock.advance(1)
    parent.status("idle")
    watch.after(1)
    parent.turn().status("busy")
    assert ({row.phase for row in watch.rows}, watch.after(300)) == ({"model", "aborted"}, [])


def test_a_gemini_subagent_ends_with_its_parents_call(watch, clock):
    parent = Gemini(clock).turn().call("a", name="invoke_agent")
    Gemini(clock, parent=parent).turn().step("b")
    assert {row.phase for row in watch.rows} == {"tool", "model"}
    parent.result("a").complete()
    assert ({row.phase for row in watch.rows}, watch.after(700)) == ({"completed"}, [])


def test_a_tool_incident_says_what_the_command_waits_for(watch, engine, clock, spawn):
    clock.wall = time.time()
    client = spawn("sh -c 'echo; kill -STOP $$'; true", stdout=subprocess.PIPE)
    client.stdout.readline()
    Claude(clock).turn().call("a").status("busy", client.pid)
    watch.limits["tool_warning_seconds"] = 1
    assert watch.after(1) == [("tool", "warning")]
    (incident,) = engine.store.incidents.open()
    assert (incident.cause, client.poll()) == ("stopped", None)
