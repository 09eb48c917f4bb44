"""Logs, paths and patterns, sampled step by step on a clock that the test moves."""

import glob
import os
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import watchfiles

from headway.core.model import ArmRequest
from headway.core.sampling import job_sources
from headway.core.sources.files import folder_events, open_files, paths, walk, working_folder
from headway.core.sources.text import tail
from headway.core.system.identity import LINUX, start_time
from headway.core.watcher.scheduler import Watcher
from support import python, wait_until


@pytest.fixture
def watching(engine, clock, tmp_path, monkeypatch):
    """Arms a job. Each call of the result is one look, and gives the verdicts and texts that it recorded."""
    monkeypatch.chdir(tmp_path)
    watchers = []

    def arm(**request):
        clock.wall = time.time()
        job = engine.arm(ArmRequest(tag="job", **request)).job
        watchers.append(Watcher(engine))

        def look(restart=False):
            if restart:
                watchers.append(Watcher(engine))
            revision = engine.job("job").revision
            clock.mono += 1
            watchers[-1].look_at_all()
            return [(one.verdict, one.text) for one in engine.store.evidence.of_job(job.id) if one.revision > revision]

        return look

    yield arm
    for watcher in watchers:
        watcher.close()


def append(path, text):
    with open(path, "ab") as file:
        file.write(text if isinstance(text, bytes) else text.encode())


def verdicts(found):
    return [verdict for verdict, _ in found]


def test_a_log_is_read_from_where_it_stood_at_arming(watching, tmp_path):
    append(tmp_path / "log", "FATAL long ago\n10:00:00 idle\n")
    look = watching(logs=["log"], fail_on=["FATAL"])
    append("log", "10:00:01 idle\n")
    assert look() == [("noise", "10:00:01 idle")]
    append("log", "row 1\n")
    assert look() == [("progress", "row 1")]
    assert look() == []


def test_a_log_is_followed_across_rotation_truncation_and_rewriting(watching):
    look = watching(logs=["log"], fail_on=["FATAL"])
    assert look() == []
    append("log", "one\n")
    look()
    append("log", "FATAL before rotation\n")
    os.rename("log", "log.1")
    append("log", "two\n")
    assert look() == [("failure", "FATAL before rotation"), ("progress", "two")]
    for text in ("a\n", "a much longer line\n", "of the same length\n"):
        os.truncate("log", 0)
        append("log", text)
        assert look() == [("progress", text.strip())]


def test_another_watcher_goes_on_from_the_stored_baseline(watching):
    look = watching(logs=["log"], watch=["out"])
    append("log", "10:00:00 idle\n")
    look()
    assert look(restart=True) == []
    append("log", "10:00:01 idle\n")
    assert verdicts(look(restart=True)) == ["noise"]
    append("out", "data")
    assert set(verdicts(look(restart=True))) == {"progress"}


@pytest.mark.parametrize(
    "saved", [b"FATAL x\n", b"\xef\xbb\xbfFATAL x\r\n", b"\x1b[31mFATAL\x1b[0m x\n", b"\xff\xfe\nFATAL x\n"]
)
def test_a_pattern_matches_a_line_however_it_is_saved(watching, saved):
    look = watching(logs=["log"], fail_on=["^FATAL x$"])
    append("log", saved)
    assert ("failure", "FATAL x") in look()


def test_a_pattern_sees_every_line_of_a_flood_and_never_spans_two(watching):
    look = watching(logs=["log"], fail_on=[r"out\s+of memory"])
    append("log", "ran out\nof memory checks\n" * 200 + "it is out of memory\n" + "fine\n" * 500_000)
    assert [text for verdict, text in look() if verdict == "failure"] == ["it is out of memory"]


def test_an_unfinished_last_line_is_matched_once(watching):
    look = watching(logs=["log"], fail_on=["FATAL"])
    append("log", "FAT")
    assert "failure" not in verdicts(look() + look())
    append("log", "AL: stuck")
    assert verdicts(look() + look()).count("failure") == 1
    append("log", " here\n")
    assert "failure" not in verdicts(look() + look())


def test_a_failure_that_was_not_sampled_yet_can_be_answered_or_cited(watching, engine):
    look = watching(logs=["log"], fail_on=["FATAL"])
    look()
    append("log", "FATAL one\n")
    engine.heartbeat("job", "handled")
    assert "failure" not in verdicts(look() + look(restart=True)) and engine.job("job").open_incidents == []
    append("log", "FATAL two\n")
    assert engine.disarm("job", "failed").job.ending == "FATAL two"


def test_a_log_hides_no_file_whose_name_starts_like_its_own(watching):
    look = watching(logs=["out"], watch=["."])
    look()
    append("output.bin", b"\0")
    assert verdicts(look()) == ["progress"]


def test_a_pid_that_is_named_during_a_look_is_followed(engine, clock, spawn):
    job = engine.arm(ArmRequest(command=["sleep"], timeout_seconds=1)).job
    watcher, pid = Watcher(engine), spawn(["sleep", "99"]).pid
    watcher.reload()
    engine.store.jobs.save(job.replace(pid=pid, pid_started=start_time(pid)))  # as a `run` of 0.1.0 does
    wait_until(lambda: not watcher.step())
    watcher.look_at_all()
    assert pid in [row.pid for row in engine.store.looks.get(job.id).processes]


def test_a_slow_pattern_is_given_up_and_shown_as_blind(watching, engine):
    look = watching(logs=["log"], fail_on=[r"^(\w+\s?)*(a|aa)+\1$", "FATAL"])
    append("log", "a" * 5000 + "!\nFATAL\n")
    assert ("failure", "FATAL") in wait_until(look)
    assert "too slow" in engine.store.looks.get(engine.job("job").id).blind[0][1]


def test_a_log_that_turns_out_to_be_a_fifo_is_blind_and_left_alone(watching, engine):
    look = watching(logs=["log"])
    os.mkfifo("log")
    assert look() == []
    assert "not a regular file" in engine.store.looks.get(engine.job("job").id).blind[0][1]


def test_a_source_that_hangs_is_blind_and_delays_no_other(engine, clock, tmp_path, monkeypatch):
    release, read = threading.Event(), tail.Tail.read
    monkeypatch.setattr(job_sources, "PATIENCE_SECONDS", 1.0)
    monkeypatch.setattr(
        tail.Tail, "read", lambda self, *a, **k: ("dead" in self.path and release.wait(), read(self, *a, **k))[1]
    )
    hung, fine = (
        engine.arm(ArmRequest(logs=[str(tmp_path / name)], timeout_seconds=5)).job for name in ("dead", "log")
    )
    watcher = Watcher(engine)
    watcher.reload()
    clock.advance(5)
    wait_until(lambda: watcher.step() is not None and engine.job(fine.tag).state == "stalled")
    assert engine.job(hung.tag).state == "armed"
    wait_until(lambda: watcher.step() is not None and engine.job(hung.tag).state == "stalled")
    assert "did not answer" in engine.store.incidents.of_job(hung.id)[0].summary
    release.set()


def test_what_counts_in_a_watched_folder(watching, tmp_path):
    os.makedirs("out/node_modules")
    append("out/old", b"\0old")
    look = watching(watch=["out"])
    look()
    steps = [
        (lambda: append("out/node_modules/new", "x"), "progress"),
        (lambda: append("out/old", bytes(5000)), "progress"),
        (lambda: os.utime("out/old"), "noise"),
        (lambda: os.truncate("out/old", 100), "noise"),
        (lambda: append("out/old", bytes(100)), "noise"),
        (lambda: append("out/old", bytes(9000)), "progress"),
        (lambda: (tmp_path / "out/status").write_text("at 10:00:00, 5 done"), "progress"),
        (lambda: (tmp_path / "out/status").write_text("at 10:00:01, 5 done\n"), "noise"),
        (lambda: (tmp_path / "out/status").write_text("at 10:00:02, 6 done"), "progress"),
        (lambda: os.mkdir("out/folder"), "progress"),
        (lambda: os.rmdir("out/folder"), "noise"),
    ]
    assert [(step(), verdicts(look()))[1] for step, _ in steps] == [[verdict] for _, verdict in steps]


def test_headways_own_files_are_no_evidence(watching, engine, home):
    look = watching(watch=[os.path.dirname(home.path)])
    look()
    engine.arm(ArmRequest())
    assert look() == []


@pytest.mark.parametrize("inotify", ["works", "exhausted"])
def test_a_large_folder_is_followed_with_and_without_events(watching, monkeypatch, inotify, clock, engine):
    def exhausted(*_, **__):
        raise OSError(28, "OS file watch limit reached")

    os.mkdir("out")
    for number in range(paths.LARGE_ENTRIES + 1):
        append(f"out/{number}", "")
    if inotify == "exhausted":
        monkeypatch.setattr(watchfiles, "watch", exhausted)
    monkeypatch.setattr(paths, "REST", 1e9 if inotify == "works" else 100)
    look = watching(watch=["out"])
    look()
    names = iter(range(9999))
    wait_until(lambda: append(f"out/new{next(names)}", "x") or "progress" in verdicts(look()))
    if inotify == "works":
        wait_until(lambda: append(f"out/new{next(names)}", "x") or "progress" in verdicts(look()))
        time.sleep(0.7)  # for watchfiles to hand over the last of them
        look()
        clock.advance(300)
        assert look() == [] and engine.job("job").state == "stalled"


def inotify_watches():
    infos = []
    for path in glob.glob("/proc/self/fdinfo/*"):
        with suppress(OSError):
            infos.append(Path(path).read_text())
    return "".join(infos).count("inotify wd:")


@pytest.mark.skipif(not LINUX, reason="inotify is Linux's")
def test_a_large_tree_takes_few_watches_and_is_walked_once_the_job_is_silent(watching, monkeypatch, clock):
    for number in range(paths.LARGE_ENTRIES + 1):
        os.makedirs(f"out/{number}")
    monkeypatch.setattr(paths, "REST", 1e9)
    wait_until(lambda: not inotify_watches())
    look = watching(watch=["out"], timeout_seconds=300)
    look()
    wait_until(lambda: inotify_watches() == folder_events.most_folders() <= 64)
    append("out/0/new", "x")  # the oldest folder, which has no watch
    assert look() == []
    clock.advance(100)
    monkeypatch.setattr(paths, "time", SimpleNamespace(time=time.time, monotonic=lambda: time.monotonic() + 100))
    assert verdicts(look()) == ["progress"]


@pytest.mark.parametrize("restart", [False, True])
def test_growth_shows_though_the_file_systems_clock_lags(watching, monkeypatch, restart):
    os.mkdir("out")
    append("out/data", b"\0")
    monkeypatch.setattr(paths, "time", SimpleNamespace(time=lambda: time.time() + 60, monotonic=time.monotonic))
    look = watching(watch=["out"])
    look()
    for _ in range(3):
        time.sleep(3 * walk.CLOCK_LAG)
        append("out/data", bytes(999))
        assert verdicts(look(restart)) == ["progress"]
    assert look(restart) == []


def test_a_file_that_nobody_named_is_judged_by_its_content_but_never_quoted(watching, spawn, tmp_path):
    copier = (
        "import sys\nout = open('private', 'ab', 0)\nfor line in sys.stdin.buffer: out.write(line); print(flush=True)"
    )
    job = spawn(python(copier), stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    look = watching(pid=job.pid)

    def write(line):
        job.stdin.write(line)
        job.stdout.readline()
        return [seen for seen in look() if "diary" in seen[1] or "grew" in seen[1]]

    write(b"start\n")
    assert write(b"10:00:00 diary\n") == [("progress", "private grew to 21 Bytes")]
    assert write(b"10:00:01 diary\n") == [("noise", "private grew to 36 Bytes")]
    job.stdin.close()


def test_a_log_in_utf_16_is_judged_as_text(watching):
    look = watching(logs=["log"])
    append("log", "\ufeff10:00:00 été\r\n".encode("utf-16-le"))
    assert look() == [("progress", "10:00:00 été")]
    append("log", "10:00:01 été\r\n".encode("utf-16-le"))
    assert look(restart=True) == [("noise", "10:00:01 été")]


def test_an_orphan_that_was_never_seen_as_a_child_is_found_before_expiry(engine, clock, spawn, tmp_path):
    shell = spawn("(sleep 99 & echo $! >orphan); touch ready; sleep 99")
    wait_until((tmp_path / "ready").exists)
    job = engine.arm(ArmRequest(pid=shell.pid, timeout_seconds=10)).job
    watcher = Watcher(engine)
    watcher.look_at_all()
    clock.advance(10)
    watcher.look_at_all()
    assert int((tmp_path / "orphan").read_text()) in [row.pid for row in engine.store.looks.get(job.id).processes]


def test_sd_notify_messages(engine, clock, home):
    job = engine.arm(ArmRequest(command=["worker"])).job
    watcher, found = Watcher(engine), []
    os.makedirs(home.spools, exist_ok=True)
    for text in ["WATCHDOG=1", "STATUS=row 1\nWATCHDOG=1", "STATUS=row 1", "READY=1", "READY=1", "ERRNO=2", "ERRNO=0"]:
        revision = engine.job(job.tag).revision
        append(home.spool(job.spool_name, "notify"), text + "\n")
        watcher.look_at_all()
        found.append([one.verdict for one in engine.store.evidence.of_job(job.id) if one.revision > revision])
    assert found == [["noise"], ["progress"], ["noise"], ["progress"], ["noise"], ["failure"], []]


@pytest.mark.skipif(not LINUX, reason="only Linux counts a process's writes")
def test_a_working_folder_that_is_too_large_to_search_is_blind(watching, spawn, engine, monkeypatch):
    monkeypatch.setattr(working_folder, "MOST_ENTRIES", 3)
    os.mkdir("here")
    for number in range(9):
        append(f"here/{number}", "")
    job = spawn("cd here; while :; do echo x >>../elsewhere; sync ../elsewhere; done")
    look = watching(pid=job.pid, timeout_seconds=8)
    monkeypatch.setattr(open_files.OpenFiles, "sample", lambda *_: ())
    if (
        not wait_until(lambda: look() is not None and psutil.Process(job.pid).io_counters().write_count > 9)
        or not psutil.Process(job.pid).io_counters().write_bytes
    ):
        pytest.skip("this file system is in memory")
    blind = wait_until(lambda: look() is not None and engine.store.looks.get(engine.job("job").id).blind)
    assert "entries of" in blind[0][1]
