"""What is told, and when."""

import pytest

from headway.core.config.settings import NOTIFY
from headway.core.model import ArmRequest, Incident, Look
from headway.core.notify.pending import PendingNews
from headway.core.store.state import ENDED_JOBS, FINISHED_TURNS


@pytest.fixture
def told(engine, clock):
    def told():
        with engine.store.database:
            pending = PendingNews(engine.store, clock.wall, lambda _: NOTIFY)
            pending.mark_told()
        return [f"{item['event']} {item['tag']}" for item in pending.news]

    return told


@pytest.fixture
def agent_incident(engine, clock):
    def open_one(severity, kind="tool"):
        names = {"tag": "codex-1", "label": "codex", "kind": kind, "summary": ""}
        return engine.store.incidents.save(
            Incident(id=0, job_id=None, severity=severity, opened_at=clock.wall, **names)
        )

    return open_one


def test_a_stall_is_told_on_opening_in_reminders_and_on_resolving(engine, clock, stall, told):
    stall("a")
    assert [told(), told()] == [["opened a"], []]
    clock.advance(180)
    assert [told(), told()] == [["reminder a"], []]
    clock.advance(359)
    assert told() == []
    engine.heartbeat("a", "it moved")
    assert told() == ["resolved a"]
    clock.advance(10_000)
    assert told() == []


def test_a_snooze_holds_back_only_reminders(engine, clock, stall, told):
    stall("a")
    engine.snooze("a", 1000)
    assert told() == ["opened a"]
    clock.advance(999)
    assert told() == []
    engine.heartbeat("a", "it moved")
    assert told() == ["resolved a"]


@pytest.mark.parametrize("restored", ["never", "earlier", "just before"])
def test_a_reviewed_job_that_ends_is_told_once(engine, stall, told, restored):
    stall("a")
    told()
    if restored != "never":
        engine.report("a", count=1)
    if restored == "earlier":
        assert told() == ["resolved a"]
    engine.exited(engine.job("a").id, 0)
    assert [told(), told()] == [["finished a"], []]
    assert engine.store.state.all("notify.told") == engine.store.state.all("notify.reviewed") == {}


def test_a_job_that_was_never_reviewed_ends_in_silence(engine, told):
    engine.exited(engine.arm(ArmRequest(tag="a")).job.id, 1)
    assert told() == []


@pytest.mark.parametrize("age,news", [(5, ["opened a", "finished a"]), (3600, [])])
def test_a_review_that_passed_with_nobody_looking_is_told_unless_it_is_old(engine, clock, stall, told, age, news):
    stall("a")
    engine.exited(engine.job("a").id, 0)
    clock.advance(age)
    assert told() == news


def test_a_second_stall_is_told_after_the_first_ones_end(engine, stall, told):
    stall("a")
    told()
    engine.disarm("a", "cancelled: again")
    stall("a")
    assert told() == ["finished a", "opened a"]


def test_a_warning_that_becomes_a_review_is_told_again(engine, agent_incident, told):
    incident = agent_incident("warning")
    assert told() == ["opened codex-1"]
    engine.store.incidents.save(incident.replace(severity="review"))
    assert [told(), told()] == [["escalated codex-1"], []]


@pytest.mark.parametrize(
    "heard,age,news",
    [(True, 3600, ["finished codex-1"]), (False, 5, ["opened codex-1", "finished codex-1"]), (False, 3600, [])],
)
def test_a_finished_turn_is_told_once_unless_old_and_unheard_of(engine, clock, agent_incident, told, heard, age, news):
    review = agent_incident("review")
    if heard:
        told()
    engine.store.incidents.save(review.replace(resolved_at=clock.wall, resolution="completed"))
    engine.store.state.put(FINISHED_TURNS, str(review.id), clock.wall)
    clock.advance(age)
    assert [told(), told()] == [news, []]


def test_a_warning_that_passed_unheard_is_no_news(engine, clock, agent_incident, told):
    engine.store.incidents.save(agent_incident("warning").replace(resolved_at=clock.wall))
    assert told() == []


def test_weak_evidence_is_told_exactly_once(engine, clock, agent_incident, told):
    incident = agent_incident("warning", "weak_evidence")
    assert told() == ["opened codex-1"]
    clock.advance(10_000)
    assert told() == []
    engine.store.incidents.save(incident.replace(resolved_at=clock.wall))
    assert told() == []


def test_a_job_that_was_cleared_away_is_forgotten(engine, clock, stall, told):
    stall("a")
    told()
    engine.disarm("a", "completed")
    engine.store.jobs.delete_ended_before(clock.wall + 1, 10)
    assert told() == []
    assert engine.store.state.all("notify.told") == engine.store.state.all("notify.reviewed") == {}


@pytest.mark.parametrize(
    ("seconds", "status", "news"), [(59, 0, []), (60, 0, ["finished a"]), (60, 2, ["finished a"]), (60, -2, [])]
)
def test_a_long_jobs_end_is_told_once_unless_it_was_cancelled(engine, clock, told, seconds, status, news):
    job = engine.arm(ArmRequest(tag="a")).job
    clock.advance(seconds)
    engine.exited(job.id, status)
    assert [told(), told(), engine.store.state.all(ENDED_JOBS)] == [news, [], {}]


def test_a_job_that_flaps_is_told_less_and_less_but_its_hang_is(engine, clock, told):
    job, heard = engine.arm(ArmRequest(tag="a")).job, []

    def stall():
        clock.advance(300)
        engine.record_look(job.id, [], Look(), final=True, baselines=None)
        return told()

    for step in range(1, 21):
        news = stall()
        clock.advance(20)
        engine.report("a", count=step)
        heard += [step] if news + told() == ["opened a", "resolved a"] else []
    assert heard == [1, 2, 4, 8, 16]
    assert stall() == []
    clock.advance(40)
    assert told() == ["opened a"]
