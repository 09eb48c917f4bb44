from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from headway.core.model import ArmRequest, Diagnosis, Look
from headway.core.policy.progress import expire
from headway.core.queries.prometheus import Metrics


def read(engine):
    text = generate_latest(Metrics(engine, "ann")).decode()
    return text, {
        family.name.removeprefix("headway_"): family.samples for family in text_string_to_metric_families(text)
    }


def by(label, samples):
    return {sample.labels[label]: sample.value for sample in samples}


def test_jobs_and_incidents_without_arguments_or_output(engine, clock):
    label = 'a "quoted" \\ label} 1'
    stalled = engine.arm(ArmRequest(tag="a", label=label, timeout_seconds=10, command=["make", "private"])).job
    engine.arm(ArmRequest(tag="b"))
    engine.report("b", phase="private", count=1, total=4)
    clock.advance(11)
    look = Look(diagnosis=Diagnosis(cause="lock", summary="private"), blind=[("logs", "private")])
    engine.store.looks.save(stalled.id, look)
    engine._apply(stalled.id, [lambda job, now: expire(job, look, now)])
    text, found = read(engine)
    assert "private" not in text
    assert by("state", found["jobs"]) == {"armed": 1, "stalled": 1}
    assert by("tag", found["job_stalled"]) == by("tag", found["job_blind_sources"]) == {"a": 1, "b": 0}
    assert by("tag", found["job_silent_seconds"]) == {"a": 11, "b": 11}
    assert by("tag", found["job_timeout_seconds"]) == {"a": 10, "b": 300}
    assert by("tag", found["job_progress_ratio"]) == {"b": 0.25}
    assert by("owner", found["watcher_up"]) == {"ann": 0}
    (incident,) = found["incident_opened_timestamp_seconds"]
    assert incident.value == clock.wall
    assert incident.labels.items() >= {"label": label, "program": "make", "cause": "lock"}.items()


def test_a_tag_that_failed_twice_is_one_series_for_an_hour(engine, clock):
    for _ in range(2):
        clock.advance(60)
        engine.exited(engine.arm(ArmRequest(tag="a")).job.id, 1)
    assert [sample.value for sample in read(engine)[1]["job_failed_timestamp_seconds"]] == [clock.wall]
    clock.advance(3601)
    assert read(engine)[1]["job_failed_timestamp_seconds"] == []
