import pytest

from headway.core.model import ArmRequest
from headway.core.policy.classes import THRESHOLDS
from headway.core.queries.history import earlier_runs_note, suggest


@pytest.mark.parametrize(
    "silences,job_class,seconds,enough",
    [
        ([], "ordinary", 300, False),
        ([1, 2], "ordinary", 300, False),
        ([500], "delegated", 900, False),
        ([1, 2, 3], "fast", 180, True),
        ([1, 120, 3], "fast", 180, True),
        ([1, 121, 3], "ordinary", 300, True),
        ([240, 10, 10], "heavy", 600, True),
        ([1200, 10, 10], "marathon", 1800, True),
        ([1201, 10, 10], "custom", 1860, True),
    ],
)
def test_the_tightest_class_with_a_margin(silences, job_class, seconds, enough):
    found = suggest(silences, THRESHOLDS)
    assert (found.job_class, found.timeout_seconds, found.enough_history) == (job_class, seconds, enough)
    assert ("too little to go on" in found.reason) != enough


def test_the_users_thresholds_count_and_the_hard_limit_is_never_suggested():
    assert suggest([10, 10, 10], {**THRESHOLDS, "image": 20, "heavy": 30}).job_class == "heavy"


def test_the_note_counts_only_earlier_completed_runs_of_the_same_command(engine, clock):
    def run(command, silence, status):
        job = engine.arm(ArmRequest(command=command)).job
        clock.advance(silence)
        return engine.exited(job.id, status)

    first = run(["make", "all"], 240, 0)
    run(["make", "all"], 900, 1)
    run(["make", "clean"], 900, 0)
    second = run(["/usr/bin/make", "all"], 30, 0)
    live = engine.arm(ArmRequest(command=["make", "all"])).job
    assert [earlier_runs_note(engine, job) for job in (first, second, live, engine.arm(ArmRequest()).job)] == [
        None,
        "1 earlier run was silent for up to 4 minutes",
        "2 earlier runs were silent for up to 4 minutes",
        None,
    ]
