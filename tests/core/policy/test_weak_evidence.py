"""Rule 1: for how long weak evidence holds a job."""

import pytest

from headway.core.errors import Refusal
from headway.core.model import NO_AMOUNT, Amount, ArmRequest, Look, Observation
from headway.core.queries.check_summary import check

WEAK = Observation(source="network", verdict="weak", text="a request")
COMPUTING = Observation(source="process", verdict="weak", text="99% CPU", computing=True)
GROWTH = Observation(source="open files", verdict="progress", text="metrics.bin grew")


@pytest.fixture
def run(engine, clock):
    """Gives the same evidence every tenth of a threshold. Returns after how many thresholds each incident opened."""
    job = engine.arm(ArmRequest(tag="job", timeout_seconds=100)).job

    def run(seen, thresholds):
        opened = {}
        for step in range(1, thresholds * 10 + 1):
            clock.advance(10)
            for kind in engine.record_look(job.id, [seen], Look(), final=True, baselines=None).open_incidents:
                opened.setdefault(kind, step / 10)
        return opened

    return run


def test_a_warning_comes_after_three_thresholds_and_a_review_after_twelve(run, engine):
    assert run(WEAK, 20) == {"weak_evidence": 3, "no_progress": 12}
    assert (
        "20 minutes, only weak evidence"
        in engine.store.incidents.recent()[0].summary + engine.store.incidents.recent()[1].summary
    )
    assert engine.job("job").state == "stalled" and engine.store.incidents.count() == 2
    run(GROWTH, 1)
    assert engine.job("job").open_incidents == []


def test_computing_has_no_bound_and_is_reviewed_once_it_stops(run):
    assert run(COMPUTING, 20) == {"weak_evidence": 3}
    assert run(WEAK, 2)["no_progress"] == 1


def test_check_reports_the_warning_and_a_heartbeat_answers_it(run, engine):
    run(COMPUTING, 4)
    assert check(engine, [], [], agents=False, watcher_fails=False).code == 1
    engine.heartbeat("job", "the solver's residual falls")
    assert check(engine, [], [], agents=False, watcher_fails=False).code == 0
    with pytest.raises(Refusal):
        engine.heartbeat("job", "the solver's residual falls")
    assert run(WEAK, 13) == {"weak_evidence": 3, "no_progress": 12}
    engine.heartbeat("job", "the solver's residual falls")
    assert run(WEAK, 4) == {"weak_evidence": 3}


@pytest.mark.parametrize("seen", [GROWTH, COMPUTING])
@pytest.mark.parametrize("total", [1000, None])
def test_a_job_that_reports_a_count_is_measured_by_it(run, engine, seen, total):
    engine.report("job", count=3, total=total)
    assert run(seen, 5) == {"no_progress": 3}
    assert {one.verdict for one in engine.store.evidence.of_job(1) if one.source == seen.source} == {"weak"}


@pytest.mark.parametrize(("source", "count"), [("output", 3), ("logs", 3), ("paths", 3), ("open files", 1000)])
def test_its_own_words_still_count_and_so_does_all_else_after_its_total(run, engine, source, count):
    engine.report("job", count=count, total=1000)
    assert run(GROWTH.replace(source=source), 5) == {}


def test_a_total_can_be_taken_back_only_by_its_own_source(run, engine):
    line = Observation(source="output", verdict="progress", text="3/20")
    run(line.replace(amount=Amount(done=3, total=20)), 1)
    run(GROWTH.replace(amount=NO_AMOUNT), 1)
    assert engine.job("job").gauge["total"] == 20
    run(line.replace(amount=NO_AMOUNT), 1)
    assert engine.job("job").gauge is None


def test_reports_reach_the_jobs_that_a_job_was_armed_in(run, engine, clock, monkeypatch):
    for outer, inner in (("job", "middle"), ("middle", "inner")):
        monkeypatch.setenv("HEADWAY_TAG", outer)
        engine.arm(ArmRequest(tag=inner))
    clock.advance(50)
    engine.report("inner", count=7)
    assert engine.job("job").reset_mono == clock.mono and engine.job("job").count is None
    assert engine.store.evidence.of_job(1)[-1].text == "middle: inner: 7"


def test_a_block_s_count_measures_the_job_that_it_runs_in_until_it_ends(run, engine, monkeypatch):
    monkeypatch.setenv("HEADWAY_TAG", "job")
    engine.arm(ArmRequest(tag="block", api="watch"))
    engine.report("block", count=7)
    assert run(GROWTH, 4) == {"no_progress": 3}
    engine.disarm("block", "completed")
    assert run(GROWTH, 4) == {}


def test_weak_evidence_restores_a_job_until_its_bound(run, engine, clock):
    engine.report("job", count=3)
    clock.advance(240)
    assert engine.record_look(1, [], Look(), final=True, baselines=None).state == "stalled"
    assert run(COMPUTING, 1) == {"no_progress": 0.6}
