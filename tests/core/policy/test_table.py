"""Every action in every state. The expectations are spelled out here, apart from the policy."""

from itertools import product

import pytest

from headway.core.clock import Moment
from headway.core.errors import Refusal
from headway.core.model import ArmRequest, Job, Look, Observation
from headway.core.policy import arming, ending, operator, progress
from headway.core.policy.classes import THRESHOLDS
from headway.core.policy.ending import Grounds


def at(seconds):
    return Moment(wall=1_800_000_000 + seconds, mono=seconds, boot="boot")


NOW, LATE = at(400), at(9000)


def job_in(state, job_class):
    draft = Job(tag="job", label="job", pid=7, expect=["/a", "/b"] if job_class == "image" else [])
    job = arming.arm(
        draft, ArmRequest(job_class=job_class), THRESHOLDS, None, at(0 if state == "stalled" else 399), "arm"
    ).job
    if state == "stalled":
        return progress.expire(job, Look(), NOW).job
    return ending.exited(job, 0, NOW).job if state == "disarmed" else job


def seeing(verdict, **more):
    return lambda job: progress.observe(job, Observation(source="output", verdict=verdict, text="line", **more), NOW)


def disarming(reason):
    return lambda job: ending.disarm(job, Grounds(reason=reason), True, NOW)


ACTIONS = {
    "progress": seeing("progress"),
    "weak": seeing("weak"),
    "noise": seeing("noise"),
    "failure": seeing("failure"),
    "item": seeing("progress", item="/a"),
    "tick": lambda job: progress.expire(job, Look(), NOW),
    "deadline": lambda job: progress.expire(job, Look(), LATE),
    "heartbeat": lambda job: operator.heartbeat(job, "table 3 copied", NOW),
    "blank heartbeat": lambda job: operator.heartbeat(job, " ", NOW),
    "repeated heartbeat": lambda job: operator.heartbeat(job.replace(last_note="alive 10:01"), "ALIVE  10:02", NOW),
    "report": lambda job: operator.report(job, None, 1, None, None, NOW),
    "reclassify": lambda job: operator.reclassify(
        job, "marathon", None, THRESHOLDS, why="big", cited=None, observed="9 GB"
    ),
    "bare reclassify": lambda job: operator.reclassify(
        job, "marathon", None, THRESHOLDS, why="big", cited=None, observed=None
    ),
    "snooze": lambda job: operator.snooze(job, 60, NOW),
    "completed": disarming("completed"),
    "failed on silence": disarming("failed"),
    "failed on account": disarming("failed: HTTP 500"),
    "bare cancelled": disarming("cancelled"),
    "cancelled": disarming("cancelled: wrong branch"),
    "stop": lambda job: ending.stop(job, Grounds(reason="cancelled: wrong branch"), True, False),
    "stop on silence": lambda job: ending.stop(job, Grounds(reason="failed"), True, False),
    "exit": lambda job: ending.exited(job, 0, NOW),
}
A, S, D, NO = "armed", "stalled", "disarmed", "refused"
# From armed, stalled and disarmed: first for an ordinary job, then for an image batch.
EXPECTED = {
    "progress": (A, A, D, A, S, D),
    "weak": (A, A, D, A, S, D),
    "noise": (A, S, D, A, S, D),
    "failure": (A, S, D, A, S, D),
    "item": (A, S, D, A, A, D),
    "tick": (A, S, D, A, S, D),
    "deadline": (S, S, D, S, S, D),
    "heartbeat": (A, A, NO, NO, NO, NO),
    "blank heartbeat": (NO, NO, NO, NO, NO, NO),
    "repeated heartbeat": (NO, A, NO, NO, NO, NO),
    "report": (A, A, NO, A, S, NO),
    "reclassify": (A, S, NO, NO, NO, NO),
    "bare reclassify": (NO, NO, NO, NO, NO, NO),
    "snooze": (A, S, NO, A, S, NO),
    "completed": (D, D, D, NO, NO, D),
    "failed on silence": (NO, NO, D, NO, NO, D),
    "failed on account": (D, D, D, D, D, D),
    "bare cancelled": (NO, NO, D, NO, NO, D),
    "cancelled": (D, D, D, D, D, D),
    "stop": (A, S, D, A, S, D),
    "stop on silence": (NO, NO, D, NO, NO, D),
    "exit": (D, D, D, D, D, D),
}
COLUMNS = list(product(("ordinary", "image"), (A, S, D)))


@pytest.mark.parametrize("action", ACTIONS)
def test_each_action_in_each_state(action):
    def outcome(job_class, state):
        job = job_in(state, job_class)
        assert job.state == state
        try:
            after = ACTIONS[action](job).job
        except Refusal as refusal:
            assert f"(rule {refusal.rule})" in str(refusal)
            return NO
        assert state != D or after == job
        return after.state

    assert tuple(outcome(*column) for column in COLUMNS) == EXPECTED[action]
