"""The rules' finer points, through the engine."""

import os
import signal
import sys

import pytest

from headway.core.errors import HeadwayError, Refusal, UsageError
from headway.core.model import Amount, ArmRequest, Diagnosis, Look, Observation
from headway.core.policy import progress
from headway.core.policy.pace import pace
from headway.core.policy.unsampled import Unread
from support import is_alive, wait_until


@pytest.fixture
def job(engine):
    return engine.arm(ArmRequest(tag="job", timeout_seconds=100, label="load")).job


def see(engine, verdict, text="a line", source="output", **more):
    seen = Observation(source=source, verdict=verdict, text=text, **more)
    job = engine._apply(engine.job("job").id, [lambda job, now: progress.observe(job, seen, now)])
    return engine.store.evidence.of_job(job.id)[-1].id


def tick(engine, clock, seconds, look=None):
    clock.advance(seconds)
    return engine._apply(engine.job("job").id, [lambda job, now: progress.expire(job, look or Look(), now)])


def last_entry(engine):
    return next(engine.store.audit.entries(limit=1))


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({}, ("ordinary", 300, False)),
        ({"job_class": "marathon"}, ("marathon", 1800, False)),
        ({"timeout_seconds": 180}, ("fast", 180, False)),
        ({"timeout_seconds": 7}, ("custom", 7, True)),
        ({"timeout_seconds": 7, "why": "one request"}, ("custom", 7, False)),
        ({"timeout_seconds": 7, "label": "one request"}, ("custom", 7, False)),
        ({"timeout_seconds": 7, "job_class": "image"}, ("image", 7, True)),
    ],
)
def test_class_and_threshold(engine, flags, expected):
    job = engine.arm(ArmRequest(**flags)).job
    assert (job.job_class, job.timeout_seconds, job.unexplained) == expected


@pytest.mark.parametrize(
    "seconds", [0, -1, float("nan"), float("inf"), 1e300, True, "5x", "-5", "nan", "0m", "5s5m", ""]
)
def test_an_impossible_threshold_changes_nothing(engine, seconds):
    with pytest.raises(UsageError):
        engine.arm(ArmRequest(timeout_seconds=seconds))
    assert engine.store.jobs.live() == [] and engine.store.audit.count() == 0


def test_a_tag_is_reused_only_after_its_job_has_ended(engine, job):
    with pytest.raises(Refusal):
        engine.arm(ArmRequest(tag="job"))
    assert last_entry(engine).refused
    engine.disarm("job", "completed")
    assert engine.arm(ArmRequest(tag="job")).job.id == engine.job("job").id != job.id


def test_an_unknown_tag_suggests_near_ones(engine, job):
    with pytest.raises(HeadwayError, match="did you mean job"):
        engine.heartbeat("jbo", "note")


def test_a_longer_threshold_starts_at_the_next_progress(engine, clock, job):
    clock.advance(90)
    assert "next progress" in engine.reclassify("job", job_class="heavy", why="large", observed="9 GB").reply
    assert tick(engine, clock, 10).state == "stalled"
    see(engine, "progress")
    assert tick(engine, clock, 599).state == "armed"
    assert tick(engine, clock, 1).state == "stalled"


def test_reclassifying_needs_a_newer_record_of_this_job_that_is_not_noise(engine, job):
    def cite(evidence_id):
        engine.reclassify("job", timeout_seconds=900, why="slow", evidence_id=evidence_id)

    engine.arm(ArmRequest(tag="other"))
    engine.heartbeat("other", "elsewhere")
    first, noise = see(engine, "progress"), see(engine, "noise")
    for wrong, words in ((1, "no evidence record"), (noise, "is noise"), (10**30, "no evidence record")):
        with pytest.raises(Refusal, match=words):
            cite(wrong)
    cite(first)
    assert last_entry(engine).facts["evidence"]["text"] == "a line"
    with pytest.raises(Refusal, match="predates"):
        cite(first)
    cite(see(engine, "weak"))


def test_a_heartbeat_answers_failure_evidence(engine, job):
    failure = see(engine, "failure", "ERROR: disk")
    assert engine.job("job").open_incidents == ["failure"]
    engine.heartbeat("job", "it recovered")
    for cited in (None, failure):
        with pytest.raises(Refusal, match="positive failure evidence"):
            engine.disarm("job", "failed", evidence_id=cited)
    see(engine, "failure", "ERROR: disk")
    assert engine.disarm("job", "failed").job.outcome == "failed"
    assert "attested" not in last_entry(engine).facts and "ERROR: disk" in last_entry(engine).detail


def test_an_account_may_cite_output_but_not_noise(engine, job):
    line, noise = see(engine, "progress", "no such table"), see(engine, "noise")
    with pytest.raises(Refusal):
        engine.disarm("job", "failed", evidence_id=line)
    with pytest.raises(Refusal):
        engine.disarm("job", "failed", evidence_id=noise, observed="it spins")
    with pytest.raises(Refusal):
        engine.disarm("job", "failed", note="a note is no account")
    engine.disarm("job", "failed: the schema is wrong", evidence_id=line)
    assert last_entry(engine).facts["attested"] and engine.job("job").ending == "the schema is wrong"


def test_a_repeated_note_restores_only_as_weak(engine, clock, job):
    engine.heartbeat("job", "Still linking, 5 min so far (attempt 1)")
    tick(engine, clock, 100)
    assert engine.heartbeat("job", "still  linking 12 min so far").job.state == "armed"
    assert engine.store.evidence.of_job(job.id)[-1].verdict == "weak"


def test_three_thresholds_of_weak_evidence_warn_once(engine, clock, job):
    for expected in [[]] * 5 + [["weak_evidence"]] * 4:
        clock.advance(50)
        see(engine, "weak")
        assert engine.job("job").open_incidents == expected
    see(engine, "progress")
    assert [(one.kind, one.resolution) for one in engine.store.incidents.recent()] == [("weak_evidence", "progress")]


def test_a_blind_job_expires_and_says_so(engine, clock, job):
    look = Look(blind=[["logs", "Permission denied"]], diagnosis=Diagnosis(cause="lock", summary="It waits."))
    tick(engine, clock, 100, look)
    (incident,) = engine.store.incidents.open()
    assert incident.cause == "lock" and "could not be observed" in incident.summary


def test_reports_are_progress_only_when_a_value_changes(engine, job):
    reports = [
        {"count": 1},
        {"count": 1},
        {"phase": "load 10:01"},
        {"phase": "load 10:02"},
        {"total": 9},
        {"failed": ""},
    ]
    verdicts = [engine.report("job", **values).evidence[0].verdict for values in reports]
    assert verdicts == ["progress", "noise", "progress", "noise", "progress", "failure"]


def test_rate_and_eta(engine, clock, job):
    for done in (10, 20, 30):
        clock.advance(5)
        see(engine, "progress", amount=Amount(done=done, total=100))
    speed = pace(engine.job("job"), clock())
    assert (speed.rate, speed.eta_seconds) == (2, 35)


@pytest.mark.parametrize(
    ("status", "outcome"),
    [(0, "completed"), (1, "failed"), (-9, "failed"), (-2, "cancelled"), (130, "failed"), (None, "ended")],
)
def test_an_exit_disarms(engine, job, status, outcome):
    assert engine.exited(job.id, status).outcome == outcome
    assert bool(engine.store.evidence.failures(job.id)) == (outcome == "failed")


@pytest.mark.parametrize(
    ("status", "outcome", "ending"),
    [
        (0, "completed", "exit status 0"),
        (1, "cancelled", "interrupted; exit status 1"),
        (130, "cancelled", "interrupted; exit status 130"),
        (-signal.SIGINT, "cancelled", "interrupted; killed by SIGINT"),
        (-signal.SIGABRT, "failed", "killed by SIGABRT"),
        (128 + signal.SIGSEGV, "failed", "exit status 139"),
    ],
)
def test_after_ctrl_c_any_failure_but_a_crash_is_a_cancellation(engine, job, status, outcome, ending):
    ended = engine.exited(job.id, status, interrupted=True)
    assert (ended.outcome, ended.ending) == (outcome, ending)


@pytest.mark.parametrize("when", ["earlier", "last words", "after an unknown end", "answered"])
def test_exit_0_with_unanswered_failure_evidence_is_a_failure(engine, job, when):
    words = [Observation(source="output", verdict="failure", text="ERROR lost rows")]
    if when in ("earlier", "answered"):
        see(engine, "failure", words.pop().text)
    if when == "answered":
        engine.heartbeat("job", "they were duplicates")
    if when == "after an unknown end":
        engine.exited(job.id, None)
    assert engine.exited(job.id, 0, words).outcome == ("completed" if when == "answered" else "failed")
    assert ("ERROR lost rows" in last_entry(engine).detail) == (when != "answered")
    assert [one.kind for one in engine.store.incidents.recent()] == ["failure"] * (when != "after an unknown end")


def test_what_could_not_be_read_at_the_end_joins_the_last_look(engine, job, monkeypatch):
    engine.store.looks.save(job.id, Look(blind=[["logs", "Permission denied"]]))
    unread = Unread(blind=[("output", "too slow"), ("logs", "Permission denied")])
    monkeypatch.setattr(engine, "_probe", engine._probe._replace(unread_text=lambda *_: unread))
    engine.exited(job.id, 0, reading_seconds=1)
    assert engine.store.looks.get(job.id).blind == [["logs", "Permission denied"], ["output", "too slow"]]


def test_an_unread_failure_is_stored_only_with_an_action_that_is_not_refused(engine, tmp_path):
    job = engine.arm(ArmRequest(tag="job", logs=[str(tmp_path / "log")], fail_on=["FATAL"])).job
    (tmp_path / "log").write_text("FATAL: disk\n")
    with pytest.raises(Refusal):
        engine.heartbeat("job", " ")
    assert (engine.job("job"), engine.store.evidence.of_job(job.id)) == (job, [])
    assert engine.disarm("job", "failed").job.ending == "FATAL: disk"


def test_no_file_is_touched_while_the_store_is_locked(engine, spawn, tmp_path):
    def profile(_frame, event, function):
        if event == "c_call" and function in (os.stat, os.lstat, os.open, os.listdir, os.readlink, open):
            calls.append((function.__name__, engine.store.database._connection.in_transaction))

    def history(tag):
        worker, item, log = spawn(["sleep", "60"]), tmp_path / f"{tag}.png", tmp_path / f"{tag}.log"
        sources = {"expect": [str(item), str(tmp_path / "never")], "logs": [str(log)], "fail_on": ["FATAL"]}
        job = engine.arm(ArmRequest(tag=tag, pid=worker.pid, job_class="image", api="arm", **sources)).job
        item.write_text("half")
        log.write_text("FATAL\n")
        engine.stop(tag, "failed")
        worker.wait()
        engine.exited(job.id, None)
        engine.disarm(engine.arm(engine.retry_request(tag), action="retry").job.tag, "cancelled: enough")

    calls = []
    history("imports")
    sys.setprofile(profile)
    try:
        history("measured")
    finally:
        sys.setprofile(None)
    assert calls and [name for name, locked in calls if locked] == []


def test_a_known_status_wins_over_an_unknown_one_but_not_over_the_operator(engine, job):
    engine.exited(job.id, None)
    assert engine.exited(job.id, 3).outcome == "failed"
    other = engine.arm(ArmRequest(tag="other")).job
    engine.disarm("other", "cancelled: not needed")
    assert engine.exited(other.id, 0).outcome == "cancelled"


def test_a_snooze_reaches_open_and_later_incidents_and_nothing_else(engine, clock, job):
    see(engine, "failure")
    until = clock.wall + 500
    engine.snooze("job", 500)
    assert tick(engine, clock, 100).state == "stalled"
    assert [incident.snoozed_until for incident in engine.store.incidents.open()] == [until, until]


def test_stop_signals_the_whole_tree_even_when_stopped_and_its_reason_becomes_the_outcome(engine, spawn, tmp_path):
    shell = spawn("sleep 99 & echo $! >child; kill -STOP $!; wait; touch went-on")
    child = int(wait_until(lambda: (tmp_path / "child").exists() and (tmp_path / "child").read_text()))
    job = engine.arm(ArmRequest(tag="job", pid=shell.pid)).job
    with pytest.raises(Refusal):
        engine.stop("job", "failed")
    assert shell.poll() is None
    assert engine.stop("job", "failed: wedged").job.live
    assert shell.wait(10) == -signal.SIGTERM
    wait_until(lambda: not is_alive(child))
    assert engine.exited(job.id, None).outcome == "failed" and not (tmp_path / "went-on").exists()


def test_only_force_kills(engine, spawn, tmp_path):
    stubborn = spawn("trap 'touch asked' TERM; touch ready; while :; do sleep 0.05; done")
    wait_until((tmp_path / "ready").exists)
    engine.arm(ArmRequest(tag="job", pid=stubborn.pid))
    engine.stop("job", "cancelled: enough")
    wait_until((tmp_path / "asked").exists)
    assert stubborn.poll() is None
    engine.stop("job", "cancelled: enough", force=True)
    assert stubborn.wait(10) == -signal.SIGKILL


def test_secrets_and_escapes_never_reach_the_store(engine, home):
    secret = "hunter" + "2secret"
    engine.arm(
        ArmRequest(tag="job", label="a\x1b]0;title\x07\x1b[31mb\udcff", command=["tool", f"--password={secret}"])
    )
    engine.heartbeat("job", f"fetched https://me:{secret}@example.test/x")
    see(engine, "failure", f"TOKEN={secret} rejected")
    engine.disarm("job", "failed")
    assert engine.job("job").label == "ab\ufffd"
    stored = b"".join(open(home.store + suffix, "rb").read() for suffix in ("", "-wal"))  # noqa: SIM115
    assert b"rejected" in stored and secret.encode() not in stored
