"""Copilot CLI, Pi and OpenCode, each through the same turn."""

from pathlib import Path

import pytest

from agent_logs import PRIVATE, Codex, Copilot, Gemini, OpenCode, Pi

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
