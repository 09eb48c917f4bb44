import json
import os
import subprocess
import sys

import pytest

from agent_logs import Claude, Gemini
from headway.core.agents.switch import set_watching
from headway.core.engine.agents import HOOKS, MOST_EVENTS, MOST_SESSIONS
from headway.core.launcher.start import watcher_state
from support import HEADWAY

EVENT = json.dumps({"session_id": "s1", "hook_event_name": "UserPromptSubmit"})
RUN_HOOK = "import subprocess, sys; subprocess.run(sys.argv[1] + ' hook gemini; true', shell=True)"


def test_a_hook_is_kept_and_starts_the_watcher_only_if_agents_are_watched(headway, engine, home):
    log = Claude().turn().call("a")
    asking = json.dumps(log.payload("PermissionRequest", tool_name="Bash"))
    assert headway.ok("hook", "claude-code", input=asking) == ""
    assert not watcher_state(home).running and engine.store.state.all(HOOKS) == {}
    set_watching(engine, True)
    headway.ok("hook", "claude-code", input=asking)
    assert watcher_state(home).running
    assert [session["phase"] for session in headway.json("agents")["sessions"]] == ["waiting"]


def test_a_session_with_no_log_yet_is_idle_since_its_hook(headway, engine):
    set_watching(engine, True)
    headway.ok("hook", "claude-code", input=json.dumps({"hook_event_name": "SessionStart", "session_id": "1111-aaaa"}))
    [session] = headway.json("agents")["sessions"]
    assert session["phase"] == "idle" and session["silent_seconds"] < 60


def test_a_hook_creates_no_home(headway, home):
    assert headway.ok("hook", "codex", input=EVENT) == "" and not os.path.exists(home.path)


@pytest.mark.parametrize(
    "words,given,complaint",
    [
        (["codex"], "", "one JSON object"),
        (["codex"], "[" * 100_000, "one JSON object"),
        (["codex"], " " * (33 << 20), "over 32 MiB"),
        (["codex"], '{"session_id": "s", "hook_event_name": ["Stop"], "cwd": 5}', ""),
        (["codex", '{"type": "agent-turn-complete", "thread-id": "title"}'], "", ""),
        (["codex", "--home", "/dev/null/home"], EVENT, ""),
        (["emacs"], EVENT, "unknown client"),
        ([], EVENT, "CLIENT"),
    ],
    ids=range(8),
)
def test_it_never_fails_or_speaks_to_the_agent(headway, engine, words, given, complaint):
    done = headway("hook", *words, input=given)
    assert (done.returncode, done.stdout) == (0, "")
    assert complaint in done.stderr and bool(complaint) == bool(done.stderr)
    assert engine.store.state.all(HOOKS) == {}


def test_it_gives_up_on_an_open_stdin_and_a_locked_store(headway, engine):
    set_watching(engine, True)
    with engine.store.database:
        hook = headway.start("hook", "codex", stdin=subprocess.PIPE, stderr=subprocess.PIPE)
        hook.stdin.write(EVENT.encode())
        hook.stdin.flush()
        assert hook.wait(timeout=9) == 0
    assert b"locked" in hook.stderr.read()
    hook.stdin.close()


@pytest.mark.parametrize("program,phase", [("gemini", "dead"), ("wrapper", "tool")])
def test_only_the_clients_own_exit_is_its_death(headway, engine, tmp_path, program, phase):
    set_watching(engine, True)
    log = Gemini().turn().call("a")
    (tmp_path / program).write_text(RUN_HOOK)
    event = json.dumps(log.payload("BeforeAgent"))
    subprocess.run([sys.executable, tmp_path / program, HEADWAY], input=event, text=True, check=True)
    assert [session["phase"] for session in headway.json("agents")["sessions"]] == [phase]


def test_what_is_kept_is_bounded(engine):
    log = Claude()
    with engine.store.database:
        for number in range(MOST_SESSIONS + 5):
            log.hook(engine.agents, "SessionStart", session_id=f"s{number}")
        for _ in range(MOST_EVENTS + 5):
            log.hook(engine.agents, "PreToolUse", "make")
    kept = engine.store.state.all(HOOKS)
    assert (len(kept), len(kept[f"claude-code {log.id}"]["events"])) == (MOST_SESSIONS, MOST_EVENTS)


def test_it_imports_nothing_heavy(headway, engine):
    set_watching(engine, True)
    done = headway("hook", "codex", input=EVENT, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = [line.rpartition("|")[2].strip() for line in done.stderr.splitlines()]
    ours = set(loaded[loaded.index("site") :])
    assert "headway.core.agents.hooks" in ours
    assert {name.rpartition(".")[2] for name in ours if ".agents.clients." in name} == {"client", "codex"}
    assert ours.isdisjoint({"dataclasses", "pathlib", "subprocess", "tomllib", "psutil"})
