"""Malformed and wrongly typed records and hooks, through the watcher's whole pass."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agent_logs import PRIVATE, Claude, Codex, Copilot, Gemini, OpenCode, Own, Pi, mutate
from headway.core.agents.clients import NAMES, load
from headway.core.agents.hooks import take_hook
from headway.core.agents.session import session_view

ODD_CELLS = [None, -1e30, 1e30, float("inf"), "", "\0", "a#b", "{", "[]", "null", b"\xff"]


def fuzz(test):
    quick = settings(max_examples=20, derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)
    return quick(given(chance=st.randoms(use_true_random=True))(test))


def play(log):
    log.turn().step("1").fail().turn().abort().turn().step("2").complete().turn().step("3").call("4")


def shown(watch):
    """The rows of a new watcher. Each can be printed, and none holds content."""
    watch.restart()
    watch.after(200)
    for row in (rows := watch.rows):
        assert PRIVATE not in json.dumps(session_view(row, watch.clock.wall), allow_nan=False)
        assert 0 <= row.since <= watch.clock.wall
    return rows


@pytest.mark.parametrize("kind", [Copilot, Pi, Codex, Claude, Gemini, Own])
def test_damage_to_a_log_stops_no_watch_and_hides_no_later_turn(watch, clock, kind):
    log = kind(clock)
    header = log.path.read_text().splitlines()
    play(log)
    body = log.path.read_text().splitlines()[len(header) :]

    @fuzz
    def damage(chance):
        def damaged(lines):
            lines = [json.dumps(mutate(json.loads(line), chance)) if chance.random() < 0.5 else line for line in lines]
            return [line[: chance.randrange(len(line))] if chance.random() < 0.05 else line for line in lines]

        for start in (damaged(header), header):
            log.path.write_text("\n".join([*start, *damaged(body[: chance.randrange(len(body) + 1)]), ""]))
            log.write()
            shown(watch)
        log.turn().call("last")
        assert [(row.phase, row.open_calls) for row in shown(watch)] == [("tool", 1)]

    damage()


@pytest.mark.parametrize("stamp", ["0001-01-01T00:00:00", "9999-12-31T23:59:59-23:00", True, float("nan")])
def test_a_record_with_an_impossible_time_counts_as_one_with_none(watch, clock, stamp):
    Pi(clock).write({"type": "message", "timestamp": stamp, "message": {"role": "user"}})
    assert watch.after(1) == [] and watch.after(600) == [("opaque_model", "review")]


@pytest.mark.parametrize("pid", [True, 10**30])
def test_an_impossible_pid_is_none(watch, clock, pid):
    Own(clock, pid=pid).turn()
    assert (watch.row.phase, watch.row.pid) == ("model", None)


def test_damage_to_opencodes_rows_stops_no_watch_and_hides_no_later_call(watch, clock, tmp_path):
    play(log := OpenCode(clock))
    sound = shutil.copy(path := log.path.parent.parent / "opencode.db", tmp_path)

    def spoil(chance, table, column):
        with closing(sqlite3.connect(path)) as database, database:
            for number, value in database.execute(f"SELECT rowid, {column} FROM {table}").fetchall():
                is_json = column == "data" and chance.random() < 0.8
                odd = json.dumps(mutate(json.loads(value), chance)) if is_json else chance.choice(ODD_CELLS)
                if chance.random() < 0.5:
                    database.execute(f"UPDATE OR IGNORE {table} SET {column} = ? WHERE rowid = ?", (odd, number))

    @fuzz
    def damage(chance):
        shutil.copy(sound, path)
        log.sql("UPDATE session SET time_updated = ?", log.ms)
        spoil(chance, "message", "data"), spoil(chance, "part", "data")
        shown(watch)
        log.message("assistant").call("last")
        assert [row.phase for row in shown(watch)] == ["tool"]
        for table, columns in {
            "part": "time_updated message_id",
            "message": "time_updated time_created id",
            "session": "directory parent_id time_updated id",
        }.items():
            spoil(chance, table, chance.choice(columns.split()))
            shown(watch)

    damage()


@pytest.mark.parametrize("name", NAMES)
def test_damage_to_hooks_stops_no_watch(watch, clock, name):
    client, log = load(name), Claude(clock).turn().call("1")
    fields = {
        "tool_name": "Bash",
        "tool_use_id": "1",
        "tool_input": {"command": PRIVATE + " all"},
        "details": {"type": "exec", "command": PRIVATE + " all"},
    }

    @fuzz
    def damage(chance):
        for _ in range(6):
            event = chance.choice([*client.hooks, "Notification", "SessionStart", "SessionEnd"])
            more = {"notification_type": chance.choice(["ToolPermission", "permission_prompt"])}
            more |= {"agent_id": "helper"} if chance.random() < 0.2 else {}
            payload = json.loads(json.dumps(log.payload(event, **fields, **more)))
            for key in chance.sample(list(payload), 2):
                payload[key] = mutate(payload[key], chance)
            take_hook(watch.engine.agents, client, payload, clock.wall)
        shown(watch)

    damage()
