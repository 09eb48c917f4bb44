"""One job's trouble costs no other job its watch."""

import json
import os
import threading
import time

import pytest

from headway.core.engine.engine import Engine
from headway.core.model import ArmRequest, Observation
from headway.core.policy import progress
from headway.core.sampling import job_sources
from headway.core.sources.base import Source
from headway.core.watcher.scheduler import Watcher
from headway.core.wiring import open_engine
from support import wait_until


@pytest.fixture
def watcher(engine):
    watcher = Watcher(engine)
    yield watcher
    watcher.close()


@pytest.fixture
def extra_source(monkeypatch):
    """`extra_source(make)` adds `make()` to the sources of the job "odd"."""

    def add(make):
        real = job_sources.named_sources
        monkeypatch.setattr(
            job_sources, "named_sources", lambda job, *more: real(job, *more) + ([make()] if job.tag == "odd" else [])
        )

    return add


def arm_both(engine, **terms):
    return [engine.arm(ArmRequest(tag=tag, timeout_seconds=10, **terms)).job for tag in ("odd", "other")]


def states(engine):
    return [engine.job(tag).state for tag in ("odd", "other")]


@pytest.mark.parametrize("baseline", [{"another": "shape"}, ["restores", "but fails in use"], 7])
def test_a_baseline_that_does_not_fit_is_dropped(baseline, engine, clock, watcher, tmp_path):
    log = tmp_path / "log"
    log.touch()
    odd, _ = arm_both(engine, logs=[str(log)])
    if isinstance(baseline, list):
        baseline[0] = log.stat().st_ino
    engine.store.looks.save_baselines(odd.id, dict.fromkeys(engine.store.looks.baselines(odd.id), baseline))
    watcher.look_at_all()
    clock.advance(10)
    log.write_text("imported the first table\n")
    watcher.look_at_all()
    watcher.look_at_all()
    assert states(engine) == ["armed", "armed"] and engine.store.incidents.count() == 0
    assert list(engine.store.looks.get(odd.id).blind) == []


def test_looks_that_do_not_parse_are_written_anew(engine, clock, watcher):
    odd, _ = arm_both(engine)
    engine.store.database.rows("INSERT INTO looks VALUES (?, '[', '[1]')", (odd.id,))
    clock.advance(10)
    watcher.look_at_all()
    assert states(engine) == ["stalled", "stalled"]


def test_a_job_whose_sources_cannot_be_built_is_blind_and_expires(engine, clock, watcher, extra_source):
    extra_source(lambda: 1 / 0)
    arm_both(engine)
    clock.advance(10)
    watcher.look_at_all()
    assert ["could not be observed" in one.summary for one in engine.store.incidents.open()] == [True, False]


def test_a_job_whose_look_cannot_be_recorded_is_blind_and_expires(engine, clock, watcher, extra_source):
    class Faulty(Source):
        name = "faulty"

        def sample(self, sampling):
            return [Observation(source="faulty", verdict="noise", text=None)]

    extra_source(Faulty)
    arm_both(engine)
    clock.advance(10)
    watcher.look_at_all()
    summaries = {one.tag: one.summary for one in engine.store.incidents.open()}
    assert "an error in Headway" in summaries["odd"] and "error" not in summaries["other"]


@pytest.mark.parametrize("data", ["{", "[]", "{}", json.dumps({"tag": "odd", "label": "", "window_seconds": "x"})])
def test_a_job_that_does_not_parse_is_named_and_the_rest_are_told_of(data, headway, home, store, inbox):
    told, engine = inbox(home.path), open_engine(home, "test", starts_watcher=False)
    engine.arm(ArmRequest(tag="odd"))
    engine.close()
    store.database.rows("UPDATE jobs SET data = ?", (data,))
    headway.ok("arm", "--tag=other", "--timeout-seconds=0.2")
    wait_until(lambda: "job 1 is not watched" in headway("arm").stderr)
    assert wait_until(told) == ["other"]
    assert "job 1 is not watched" in headway("--check").stdout


def test_an_end_that_hangs_on_its_files_holds_up_neither_the_store_nor_other_jobs(
    engine, clock, watcher, spawn, monkeypatch
):
    reached, released, real = threading.Event(), threading.Event(), Engine.exited
    monkeypatch.setattr(Engine, "exited", lambda *words: reached.set() or (released.wait(30) and real(*words)))
    worker = spawn(["sleep", "99"])
    engine.arm(ArmRequest(tag="odd", pid=worker.pid, timeout_seconds=100))
    engine.arm(ArmRequest(tag="other", timeout_seconds=10))
    worker.kill()
    worker.wait()
    watcher.reload()
    wait_until(lambda: watcher.step() or (watcher.tasks.advance() and reached.is_set()))
    clock.advance(10)
    wait_until(lambda: not watcher.step() and states(engine) == ["armed", "stalled"], timeout=5)
    released.set()
    wait_until(lambda: watcher.tasks.advance() is False and engine.job("odd").outcome == "ended")


def test_a_flood_of_evidence_is_written_in_short_turns(engine, watcher, extra_source, monkeypatch):
    class Flood(Source):
        name = "flood"

        def sample(self, sampling):
            return [Observation(source="flood", verdict="progress", text=f"row {n}") for n in range(1000)]

    seen, real = [], progress.observe
    monkeypatch.setattr("headway.core.policy.unsampled.observe", lambda *words: seen.append(1) or real(*words))
    extra_source(Flood)
    odd, _ = arm_both(engine)
    watcher.reload()
    turns = []
    while watcher.step() or len(seen) > sum(turns):
        turns.append(len(seen) - sum(turns))
    assert (max(turns), sum(turns)) == (200, 1000)
    assert engine.store.evidence.of_job(odd.id)[-1].text == "row 999"


def test_the_spool_of_a_job_that_a_command_ends_is_closed_off_the_main_thread(engine, watcher, monkeypatch):
    calls = []
    monkeypatch.setattr(
        "headway.core.watcher.scheduler.keep_log",
        lambda _, job: calls.append((job.outcome, threading.current_thread())),
    )
    engine.arm(ArmRequest(tag="job"))
    watcher.look_at_all()
    engine.disarm("job", "completed")
    watcher.look_at_all()
    assert [(outcome, thread is threading.main_thread()) for outcome, thread in calls] == [("completed", False)]


def test_settings_that_never_answer_stop_no_watch(headway, home, store):
    engine = open_engine(home, "test", starts_watcher=False)
    engine.arm(ArmRequest(tag="job", timeout_seconds=0.2))
    engine.close()
    os.mkfifo(home.config)
    started = time.monotonic()
    headway.ok("list")
    wait_until(lambda: store.jobs.by_tag("job").state == "stalled")
    assert time.monotonic() - started < 10
