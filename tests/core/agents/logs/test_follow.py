"""Following files: growth, rewrites, damage and size."""

import json
import random
import tracemalloc

import pytest

from agent_logs import FORMATS, Claude, Codex, Copilot, Pi, mutate
from headway.core.agents.clients import readers
from headway.core.agents.logs import follow as following
from headway.core.agents.logs.follow import SessionLog


def seen(path, follower=None):
    follower = follower or SessionLog(str(path), readers())
    follower.catch_up(2e9)
    standing = follower.standing()
    return standing.phase, sorted(call.id for call in standing.calls)


def play(log, chance, steps, ends=0.1):
    """A random session."""
    log.turn()
    waiting = []
    for number in range(steps):
        if chance.random() < ends:
            chance.choice([log.complete, log.fail, log.abort])().turn()
            waiting = []
        elif waiting and chance.random() < 0.6:
            log.result(waiting.pop(chance.randrange(len(waiting))))
        else:
            log.call(f"c{number}", f"step {number}")
            waiting.append(f"c{number}")
    return ("tool" if waiting else "model"), sorted(waiting)


def test_following_gives_what_reading_whole_does(log, tmp_path):
    chance = random.Random(1)
    expected, data = play(log, chance, 15), log.path.read_bytes()
    copy, written = tmp_path / "growing.jsonl", 0
    follower = SessionLog(str(copy), readers())
    with copy.open("wb", buffering=0) as file:
        while written < len(data):
            written += file.write(data[written : written + chance.randrange(1, 300)])
            assert seen(copy, follower) == seen(copy)
    assert seen(copy, follower) == expected


def test_a_line_without_its_newline_is_not_yet_written(log):
    log.path.write_bytes(log.turn().call("a").path.read_bytes()[:-1])
    assert seen(log.path)[1] == []


@pytest.mark.parametrize("in_place", [True, False])
def test_a_rewritten_file_is_read_afresh(clock, in_place):
    first, second = Codex(clock).turn().call("a"), Claude(clock).turn().step("x").step("y").step("z").call("b")
    follower = SessionLog(str(first.path), readers())
    assert seen(first.path, follower) == ("tool", ["a"])
    if in_place:
        first.path.write_bytes(second.path.read_bytes())
    else:
        second.path.replace(first.path)
    assert seen(first.path, follower) == ("tool", ["b"])
    first.path.write_bytes(b"")
    assert seen(first.path, follower) == ("unknown", [])


def test_a_log_saved_with_a_bom_crlf_and_blank_lines(log):
    log.path.write_bytes(b"\xef\xbb\xbf" + log.turn().call("a").path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert seen(log.path) == ("tool", ["a"])


def test_bytes_that_are_not_utf8_lose_no_record(log):
    log.path.write_bytes(log.turn().call("a").path.read_bytes().replace(b"private", b"priv\xe9"))
    assert seen(log.path) == ("tool", ["a"])


def test_damaged_records_never_crash_a_reader_or_hide_the_next_turn(log):
    chance = random.Random(2)
    header = log.path.read_text()
    play(log, chance, 10)
    body = log.path.read_text()[len(header) :].splitlines()
    log.path.write_text("")
    ending = log.turn().call("last").path.read_text()
    for _ in range(60):
        damaged = [json.dumps(mutate(json.loads(line), chance)) if chance.random() < 0.5 else line for line in body]
        damaged = [line[: chance.randrange(len(line))] if chance.random() < 0.1 else line for line in damaged]
        log.path.write_text(header + "\n".join(["[" * 5000, *damaged, ""]))
        seen(log.path)
        with log.path.open("a") as file:
            file.write(ending)
        assert seen(log.path) == ("tool", ["last"])


@pytest.mark.parametrize("log", [*FORMATS, Copilot, Pi], indirect=True)
@pytest.mark.parametrize("ends", [0, 0.01, 0.2])
def test_skipping_through_a_big_log_changes_no_answer(log, monkeypatch, ends):
    monkeypatch.setattr(following, "TAIL_BYTES", 4000)
    monkeypatch.setattr(following, "BATCH_BYTES", 20_000)
    monkeypatch.setattr(following, "_BLOCK_BYTES", 3000)
    for seed in range(3):
        expected = play(log, random.Random(seed), 120, ends)
        assert seen(log.path) == expected
        assert seen(log.write(*[{"type": "novel", "pad": "x" * 500}] * 50).path) == expected


def test_a_call_that_started_early_is_closed_across_any_batch_boundary(clock, monkeypatch):
    log = Claude(clock).turn()
    for number in range(150):
        log.started(f"c{number}").call(f"c{number}").result(f"c{number}")
    monkeypatch.setattr(following, "TAIL_BYTES", 2000)
    for batch in [*range(3000, 4000, 100), 30_000]:
        monkeypatch.setattr(following, "BATCH_BYTES", batch)
        assert seen(log.path) == ("model", [])


def test_a_huge_line_counts_and_is_never_held_whole(log, monkeypatch):
    monkeypatch.setattr(following, "LONGEST_LINE", 200_000)
    monkeypatch.setattr(following, "BATCH_BYTES", 200_000)
    log.turn().call("a").result("a", 'é\n"' * 500_000).call("b")
    tracemalloc.start()
    try:
        assert seen(log.path) == ("tool", ["b"])
        assert tracemalloc.get_traced_memory()[1] < 3_000_000
    finally:
        tracemalloc.stop()


def test_a_result_that_cannot_be_parsed_still_closes_its_call(clock):
    log = Claude(clock).turn().call("a").result("a")
    log.path.write_bytes(log.path.read_bytes()[:-9] + b"\n")
    assert seen(log.path) == ("model", [])
