"""Random histories through the real engine and store, with a real process that must come to no harm."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from hypothesis import seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from headway.core.config.home import locate
from headway.core.errors import Refusal
from headway.core.model import ArmRequest, Look, Observation
from headway.core.policy import progress
from headway.core.wiring import open_engine
from support import FakeClock

WORDS = st.sampled_from([None, " ", "row 1", "row 2", "ROW  1", "alive at 10:01", "alive at 10:02"])
CLASSES = st.sampled_from(["fast", "ordinary", "marathon", "image"])
ITEMS = ("1.png", "2.png")
IDS = st.none() | st.integers(1, 8)


class Histories(RuleBasedStateMachine):
    sleeper = None

    def __init__(self):
        super().__init__()
        self.folder, self.clock = tempfile.mkdtemp(), FakeClock()
        self.engine = open_engine(locate(self.folder), "test", self.clock, starts_watcher=False)
        self.engine.store.database.rows("PRAGMA synchronous = OFF")
        self.arm("ordinary")

    def arm(self, job_class):
        expect = [f"{self.folder}/{name}" for name in ITEMS]
        sources = {"expect": expect, "logs": [f"{self.folder}/log"], "fail_on": ["FATAL"]}
        self.engine.arm(ArmRequest(tag="job", pid=self.sleeper.pid, job_class=job_class, **sources))

    def stored(self):
        """All but the audit log."""
        rows = self.engine.store.database.rows
        return [rows(f"SELECT * FROM {table}") for table in ("jobs", "evidence", "incidents", "looks")]

    def teardown(self):
        assert self.engine.store.audit.verify().broken_at is None
        self.engine.close()
        shutil.rmtree(self.folder)

    @property
    def job(self):
        return self.engine.job("job")

    def logged(self, act):
        """The job before and after, and the audit entries in between."""
        before, seq, refused = self.job, self.engine.store.audit.last_seq(), False
        stored = self.stored()
        try:
            act()
        except Refusal:
            refused = True
        entries = list(self.engine.store.audit.entries(after=seq))
        assert [entry.refused for entry in entries] == [True] if refused else not any(e.refused for e in entries)
        assert not refused or self.stored() == stored
        return before, self.job, entries

    def operate(self, act):
        before, after, entries = self.logged(act)
        entries = [entry for entry in entries if entry.action not in ("failure", "restore")]  # from unread evidence
        assert len(entries) == 1 or (not before.live and after == before and not entries)
        return before, after

    def happen(self, policy):
        before, after, entries = self.logged(lambda: self.engine._apply(self.job.id, [policy]))
        changed = (before.state, list(before.open_incidents)) != (after.state, list(after.open_incidents))
        assert len(entries) == changed
        assert (after.live, after.outcome) == (before.live, before.outcome)
        return before, after

    @rule(seconds=st.sampled_from([1, 100, 179, 300, 2000]), wall_step=st.sampled_from([0, 0, -1e5, 1e5]))
    def time_passes(self, seconds, wall_step):
        self.clock.advance(seconds)
        self.clock.wall += wall_step
        before, after = self.happen(lambda job, now: progress.expire(job, Look(), now))
        assert after.reset_mono == before.reset_mono
        if before.state == "armed":
            assert (after.state == "stalled") == (self.clock.mono - before.reset_mono >= before.window_seconds)

    @rule(verdict=st.sampled_from(["progress", "weak", "noise", "failure"]))
    def evidence_arrives(self, verdict):
        seen = Observation(source="output", verdict=verdict, text="a line")
        before, after = self.happen(lambda job, now: progress.observe(job, seen, now))
        if verdict in ("noise", "failure") or before.job_class == "image":
            assert (after.state, after.reset_mono) == (before.state, before.reset_mono)
        elif verdict == "weak" and self.clock.mono - before.strong_mono > 2 * before.timeout_seconds:
            assert before.reset_mono <= after.reset_mono <= self.clock.mono  # test_weak_evidence.py has the bounds
        elif before.live:
            assert (after.state, after.reset_mono) == ("armed", self.clock.mono)

    @rule(name=st.sampled_from([*ITEMS, "log"]))
    def a_file_grows_unseen(self, name):
        with Path(self.folder, name).open("a") as file:
            file.write("FATAL\n")

    @rule()
    def retry(self):
        self.operate(lambda: self.engine.retry_request("job"))

    @rule(note=WORDS)
    def heartbeat(self, note):
        self.operate(lambda: self.engine.heartbeat("job", note))

    @rule(job_class=CLASSES, why=WORDS, observed=WORDS, cited=IDS)
    def reclassify(self, job_class, why, observed, cited):
        before, after = self.operate(
            lambda: self.engine.reclassify("job", job_class=job_class, why=why, observed=observed, evidence_id=cited)
        )
        assert after.reset_mono + after.window_seconds <= before.reset_mono + before.window_seconds
        assert (after.state, after.open_incidents) == (before.state, before.open_incidents)

    @rule(reason=st.sampled_from(["failed", "failed", "cancelled", "completed"]), note=WORDS, cited=IDS)
    def disarm(self, reason, note, cited):
        _, after = self.operate(lambda: self.engine.disarm("job", reason, note=note, evidence_id=cited))
        assert self.engine.store.evidence.failures(after.id) or after.outcome != "failed"
        assert (after.outcome, after.job_class) != ("completed", "image") or not after.missing

    @precondition(lambda self: not self.job.live)
    @rule(job_class=CLASSES)
    def arm_again(self, job_class):
        self.operate(lambda: self.arm(job_class))

    @invariant()
    def incidents_match_the_job(self):
        job = self.job
        kinds = [incident.kind for incident in self.engine.store.incidents.open()]
        assert sorted(kinds) == sorted(job.open_incidents)
        assert kinds.count("no_progress") + kinds.count("hard_limit") == (job.state == "stalled")


def test_no_history_breaks_an_invariant(spawn):
    script = "for s in HUP INT TERM CONT USR1 QUIT; do trap 'echo signalled' $s; done; echo ready; read _"
    Histories.sleeper = sleeper = spawn(script, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert sleeper.stdout.readline() == b"ready\n"
    chosen = settings(max_examples=60, stateful_step_count=30, deadline=None, database=None)
    run_state_machine_as_test(seed(7)(Histories), settings=chosen)
    assert sleeper.communicate(b"\n")[0] == b"" and sleeper.returncode == 0
