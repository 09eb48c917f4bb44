"""Finding sessions, and what is recorded and told of them."""

import os
from pathlib import Path

import pytest

from agent_logs import PRIVATE, Claude, Codex, Gemini
from headway.core.agents import monitor
from headway.core.agents.clients import own_folders
from headway.core.agents.logs import find
from headway.core.agents.switch import set_watching
from headway.core.engine.agents import stored_sessions
from headway.core.notify.pending import PendingNews as Notices
from support import FakeClock


def told(engine):
    """What the notifier would say now."""
    with engine.store.database:
        notices = Notices(engine.store, engine.clock().wall, 1e6)
        notices.mark_told()
    return [(news["event"], news["resolution"]) for news in notices.news]


def finishes(engine):
    return engine.store.database.value("SELECT count(*) FROM audit WHERE action = 'finish'")


@pytest.mark.parametrize(
    "kind,variable,below",
    [(Codex, "CODEX_HOME", ""), (Claude, "CLAUDE_CONFIG_DIR", ""), (Gemini, "GEMINI_CLI_HOME", ".gemini")],
)
def test_a_moved_home_reaches_a_watcher_with_another_environment(watch, engine, clock, tmp_path, kind, variable, below):
    kind(clock, home=tmp_path / below).turn()
    assert watch.rows == []
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(variable, str(tmp_path))
        engine.agents.remember_folders(own_folders())
    assert (watch.row.client, watch.row.project) == (kind.client, "shop")


def test_a_hook_leads_to_a_log_anywhere(watch, engine, clock, tmp_path):
    Claude(clock, home=tmp_path).turn().call("a").hook(engine.agents, "SessionStart")
    assert watch.row.phase == "tool"


def test_side_files_join_a_log_that_a_hook_named_first(watch, engine, clock, tmp_path):
    Claude(clock, home=tmp_path).turn().call("a").status("waiting").hook(engine.agents, "SessionStart")
    assert watch.row.phase == "tool"
    engine.agents.remember_folders([("claude-code", str(tmp_path), str(tmp_path))])
    assert watch.row.phase == "waiting"


def test_a_log_that_is_not_understood_is_listed_as_such(watch, clock):
    log = Codex(clock)
    log.path.write_text("")
    assert watch.rows == []
    log.write({"version": 99})
    assert (watch.row.phase, watch.row.detail) == ("unknown", "the log is not understood")


@pytest.mark.parametrize("copied_just_now", [False, True])
def test_old_sessions_raise_nothing_until_they_move(watch, clock, copied_just_now):
    logs = [Codex(FakeClock(clock.wall - hours * 3600)).turn().call("a") for hours in (2, 5, 30, 900)]
    for log in logs if copied_just_now else ():
        os.utime(log.path, (clock.wall, clock.wall))
    assert watch.after() == watch.after(700) == []
    logs[-1].clock = clock
    logs[-1].turn().call("b")
    assert watch.after(180) == [("tool", "warning")]


def test_an_old_turn_whose_client_still_runs_is_no_history(watch, clock):
    Claude(FakeClock(clock.wall - 3 * 86400)).turn().status("busy")
    assert watch.after() == [("opaque_model", "review")]


def test_many_finished_sessions_hide_no_working_one(watch, clock, monkeypatch):
    monkeypatch.setattr(monitor, "MOST_AT_REST", 3)
    Codex(clock).turn().call("a")
    for _ in range(6):
        clock.advance(1)
        Codex(clock).turn().complete()
    assert sorted(row.phase for row in watch.rows) == ["completed"] * 3 + ["tool"]


def test_a_pass_looks_at_few_old_logs_yet_finds_new_and_resumed_ones(tmp_path, monkeypatch):
    for number in range(1000):
        (folder := tmp_path / f"project-{number % 50}").mkdir(exist_ok=True)
        (folder / f"{number}.jsonl").touch()
        os.utime(folder / f"{number}.jsonl", (1, 1))
    now = tmp_path.stat().st_mtime + 10
    search, looked, stat = find.LogFinder(str(tmp_path)), [], os.stat
    assert search.changed(now) == {}
    with monkeypatch.context() as patch:
        patch.setattr(os, "stat", lambda path: looked.append(path) or stat(path))
        search.changed(now)
    assert len(looked) < 100
    (new := tmp_path / "new/deep/a.jsonl").parent.mkdir(parents=True)
    new.touch()
    assert list(search.changed(now)) == [str(new)]
    (resumed := tmp_path / "project-7/7.jsonl").write_text("more")
    assert [path for _ in range(22) for path in search.changed(now)] == [str(resumed)]


def test_a_turn_that_completes_while_up_for_review_says_so_once(watch, engine, log):
    log.turn()
    watch.after(600)
    assert told(engine) == [("opened", None)]
    log.complete()
    watch.settled()
    assert told(engine) == [("finished", "completed")]
    watch.restart()
    watch.settled()
    assert (told(engine), finishes(engine)) == ([], 1)


def test_a_turn_that_completes_long_after_its_review_says_so_once(watch, engine, log):
    log.turn().call("a")
    watch.after(600)
    log.result("a")
    watch.after(1)
    assert told(engine) == [("opened", None), ("resolved", "progress")]
    log.call("b", "lint").result("b").complete()
    watch.settled()
    assert told(engine) == [("finished", "completed")]
    log.turn().complete()
    watch.settled()
    assert (told(engine), finishes(engine)) == ([], 1)


def test_geminis_provisional_reply_is_no_finish(watch, engine, clock):
    log = Gemini(clock).turn()
    watch.after(600)
    log.calls, log.reply = {"a": {"id": "a", "name": "ls"}}, log.complete().last
    watch.after(0.5)
    log.change("a", status="scheduled")
    assert (watch.after(0.5), watch.history, finishes(engine)) == ([], [("opaque_model", "progress")], 0)


def test_a_restarted_watcher_keeps_an_incident_and_its_snooze(watch, engine, log):
    log.turn().call("a")
    watch.after(180)
    with engine.store.database:
        engine.store.incidents.save(engine.store.incidents.open()[0].replace(snoozed_until=2e9))
    watch.restart()
    assert watch.after(5000) == [("tool", "review")]
    assert [incident.snoozed_until for incident in engine.store.incidents.recent()] == [2e9]


def test_a_deleted_log_takes_its_row_and_incident_along(watch, log):
    log.turn()
    watch.after(600)
    log.path.unlink()
    assert (watch.rows, watch.history) == ([], [("opaque_model", "no longer watched")])


def test_disabling_resolves_all_and_a_late_pass_writes_nothing(watch, engine, log):
    log.turn()
    watch.after(600)
    set_watching(engine, False)
    log.call("a")
    assert (watch.after(200), stored_sessions(engine.store)) == ([], [])


def test_no_content_reaches_the_store(watch, engine, home, clock):
    for kind in (Codex, Claude, Gemini):
        log = kind(clock).turn().hook(engine.agents, "UserPromptSubmit", prompt=PRIVATE)
        for number in range(6):
            log.step(f"c{number}").hook(engine.agents, "PostToolUse", "make", tool_response=PRIVATE)
        log.call("odd", name=f"the {PRIVATE}").hook(engine.agents, "PreToolUse", "make", tool_name=f"the {PRIVATE}")
    Claude(clock).turn().call("a").status("waiting", waitingFor=PRIVATE)
    assert {kind for kind, _ in watch.after(600)} == {"loop", "tool", "needs_input"}
    stored = b"".join(path.read_bytes() for path in Path(home.path).rglob("*") if path.is_file())
    assert b"shop" in stored
    assert PRIVATE.encode() not in stored
