"""`--fail-on` finds a line, counts it, or says that it could not look."""

import gzip
import os
import random
import shutil
import time

import pytest

from headway.core.clock import now
from headway.core.model import Job
from headway.core.sources.base import Sampling
from headway.core.sources.text.patterns import RECORDS_A_SAMPLE, FailurePatterns
from headway.core.sources.text.tail import end_position


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def source(*texts, name="logs", **options):
    return FailurePatterns(name, os.path.abspath("log"), texts, **options)


def append(data):
    with open("log", "ab") as file:
        file.write(data if isinstance(data, bytes) else data.encode())


def sample(checker, final=True):
    return checker.sample(Sampling(Job(tag="job", label="job"), now(), final, {}))


def texts(checker, final=True):
    return [seen.text for seen in sample(checker, final)]


def test_many_matches_are_stored_or_counted_once_each():
    append("ERROR again\n" * 3 + "".join(f"ERROR {number}\n" for number in range(500)))
    found = sample(source("ERROR", r"\d$"))
    assert (found[0].count, found[-1].text, sum(seen.count for seen in found)) == (3, "ERROR 499", 503)
    assert len(found) == RECORDS_A_SAMPLE + 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("mark", ["\ufeff", ""])
def test_unicode_is_read_however_it_is_encoded_and_cut(encoding, mark):
    checker, found = source("^échec 💥$"), []
    append(f"{mark}start\r\n".encode(encoding))
    for byte in "échec 💥\r\n".encode(encoding):
        append(bytes([byte]))
        found += texts(checker, final=False)
    assert (found, checker.blind) == (["échec 💥"], None)


@pytest.mark.parametrize(
    "pattern,data,found,blind",
    [
        ("échec", "un échec\n".encode("latin-1"), ["un échec"], "Latin-1"),
        ("ошибка", "ошибка\n".encode("koi8-r"), [], "not UTF-8"),
        (r"^\w+ failed", "tâche failed\n".encode("latin-1"), ["tâche failed"], None),
        ("^FATAL x$", b"plain start\n" + "FATAL x\r\n".encode("utf-16"), ["FATAL x"], None),
        ("FATAL", gzip.compress(b"FATAL\n" * 9, mtime=0), [], "compressed"),
        (r"\AFATAL x\Z", b"start\nFATAL x\nend\n", ["FATAL x"], None),
        (r"FATAL(?!\s+ignored)", b"FATAL\nignored\n", ["FATAL"], None),
        ("^FATAL", b"50%\x1b[2K\x1b[1GFATAL\n", ["FATAL"], None),
        ("FATAL", b"headway: job needs review: FATAL\nheadway: FATAL\n", ["headway: FATAL"], None),
        (
            "FATAL",
            b"x" * (3 << 20) + b"FATAL" + b"x" * (3 << 20),
            ["a line of over 16.0 KiB matches the pattern"],
            None,
        ),
    ],
    ids=range(10),
)
def test_a_line_is_found_or_the_cause_is_named(pattern, data, found, blind):
    append(data)
    checker = source(pattern)
    assert texts(checker) == found
    assert blind in checker.blind if blind else checker.blind is None


def test_a_long_line_is_masked_before_it_is_cut():
    append("x " * 600 + "password=" + "zq7" * 40 + " FATAL\n")
    assert texts(source("FATAL")) == ["…*** FATAL"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
@pytest.mark.parametrize("first,rest", [("FAT", "AL\n"), ("FATAL", "")])
def test_an_unfinished_line_is_left_for_whoever_goes_on(first, rest, encoding):
    watcher, runner = source("^FATAL"), source("^FATAL")
    append(f"start\n{first}".encode(encoding))
    assert texts(watcher, final=False) == []
    append(rest.encode(encoding))
    runner.restore(watcher.baseline())
    assert texts(runner) == ["FATAL"]


def test_a_log_that_is_written_anew_after_arming_is_read_from_its_start():
    append("the last run\n")
    checker = source("FATAL")
    checker.restore(end_position("log"))
    os.truncate("log", 0)
    append("FATAL\nand much more than before\n")
    assert (texts(checker), checker.blind) == (["FATAL"], None)


def rotate():
    if os.path.exists("log.1"):
        os.rename("log.1", "log.2")
    os.rename("log", "log.1")


def copy_and_truncate():
    shutil.copy("log", "log.1")
    os.truncate("log", 0)


@pytest.mark.parametrize("steps", [[rotate], [rotate, rotate], [copy_and_truncate]])
def test_no_line_is_lost_to_rotation(steps):
    append("start\n")
    checker = source("^FATAL")
    sample(checker)
    for number, step in enumerate(steps):
        append(f"FATAL {number}\n")
        step()
    append("FATAL last\n")
    assert (texts(checker), checker.blind) == ([*(f"FATAL {n}" for n in range(len(steps))), "FATAL last"], None)


def test_output_that_was_rotated_before_the_first_look_is_read():
    append("FATAL\n")
    rotate()
    append("fine\n")
    assert texts(source("FATAL", name="output")) == ["FATAL"]


@pytest.mark.parametrize("name,cause", [("logs", "was emptied"), ("output", "came faster")])
def test_lines_that_may_be_lost_are_blind(name, cause):
    append("start\n")
    checker = source("FATAL", name=name)
    sample(checker)
    append("FATAL\n")
    os.truncate("log", 0)
    assert texts(checker) == [] and cause in checker.blind


def test_a_sample_ends_in_time_and_a_slow_pattern_holds_up_no_other():
    words = random.Random(1).choices(["request", "handled", "in", "order"], k=40)
    append("FATAL\n" + (" ".join(words) + "\n") * 40_000)
    checker, started = source(r"(\w+ )+(failed|died)", "FATAL", seconds=0.2), time.process_time()
    assert texts(checker) == ["FATAL"] and "too slow" in checker.blind
    assert time.process_time() - started < 0.5


def test_what_there_was_no_time_for_is_blind():
    append("FATAL\n")
    checker = source("FATAL", seconds=0)
    assert (texts(checker), checker.blind) == ([], "--fail-on had no time for the last 6 Bytes")
