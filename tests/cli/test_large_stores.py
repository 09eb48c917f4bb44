"""Reading a store that is large enough to be shared out among the cores."""

import json
import os
import sqlite3
from contextlib import closing
from unittest.mock import Mock

import pytest

from headway.cli import call
from headway.cli.main import main
from headway.core.model import ArmRequest


@pytest.fixture
def read(engine, clock, monkeypatch, capsys):
    """Runs a command in parts of three rows, and checks that one core and four give the same."""
    for number in range(40):
        clock.advance(1)
        engine.arm(ArmRequest(tag=f"job-{number}"))
        engine.disarm(f"job-{number}", "completed" if number % 4 else "failed: it said so")
    engine.close()
    monkeypatch.setattr(call, "PART_ROWS", 3)

    def run(*words):
        answers = []
        for cores in (1, 4):
            monkeypatch.setattr(call, "usable_cores", lambda cores=cores: cores)
            answers.append((main([*words, "--json"]), json.loads(capsys.readouterr().out)))
        assert answers[0] == answers[1]
        return answers[0][1]

    return run


def test_jobs_and_entries_keep_their_order_and_their_limits(read):
    assert [job["tag"] for job in read("list", "--all")] == [f"job-{number}" for number in range(39, -1, -1)]
    assert len(read("list", "--all", "--limit=35")) == 35 and len(read("list", "--failed")) == 10
    assert [entry["seq"] for entry in read("audit")] == [*range(1, 81)]
    assert [entry["seq"] for entry in read("audit", "--limit=50")] == [*range(31, 81)]
    assert [entry["action"] for entry in read("audit", "job-7")] == ["arm", "disarm"]
    assert read("audit", "verify")["head"] == read("audit")[-1]["hash"]


@pytest.mark.parametrize("seq", [1, 3, 4, 41, 80])
@pytest.mark.parametrize(
    "harm", ["DELETE FROM audit", "UPDATE audit SET detail = x'ff00'", "UPDATE audit SET hash = 'x'"]
)
@pytest.mark.slow
def test_the_first_broken_entry_is_named_wherever_a_part_ends(read, home, harm, seq):
    tamper(home, f"{harm} WHERE seq IN ({seq}, {seq + 30})")
    assert read("audit", "verify")["broken_at"] == seq and read("audit")


def test_a_beginning_that_was_cut_off_with_its_count_is_missed(read, home):
    tamper(home, "DELETE FROM audit WHERE seq <= 30; DELETE FROM sqlite_sequence")
    assert read("audit", "verify")["broken_at"] == 1


def test_where_no_worker_can_be_started_the_command_reads_it_all(read, monkeypatch):
    monkeypatch.setattr(os, "fork", Mock(side_effect=BlockingIOError))
    assert len(read("audit")) == read("audit", "verify")["entries"] == 80


def tamper(home, statement):
    with closing(sqlite3.connect(home.store)) as intruder:
        intruder.executescript(f"DROP TRIGGER audit_keeps_entries; DROP TRIGGER audit_keeps_text; {statement}")
