"""Rule 9 on real files: which items an end finishes, and the gate of a retry."""

import os
import time

import pytest

from headway.core.errors import Refusal
from headway.core.model import ArmRequest
from headway.core.watcher.scheduler import Watcher


class Batch:
    def __init__(self, engine, folder, names):
        self.engine, self.folder = engine, folder
        expect = [str(folder / name) for name in names]
        self.job = engine.arm(ArmRequest(tag="batch", job_class="image", expect=expect)).job
        self.watcher = Watcher(engine)

    def write(self, name, begun, written=None):
        """As a worker would have between these seconds."""
        (self.folder / name).write_text(f"made at {begun}")
        os.utime(self.folder / name, (1e9 + begun, 1e9 + (written or begun)))

    def look(self, after=0):
        self.engine.clock.advance(after)
        self.watcher.look_at_all()
        return self.engine.job("batch")

    def missing_after(self, status):
        return "".join(map(os.path.basename, self.engine.exited(self.job.id, status).missing))


@pytest.fixture
def batch(engine, tmp_path):
    batch = Batch(engine, tmp_path, "abc")
    yield batch
    batch.watcher.close()


@pytest.mark.parametrize(("status", "missing"), [(0, ""), (1, "c"), (-9, "c"), (None, "c")])
def test_only_a_clean_end_finishes_the_newest_item(batch, status, missing):
    for second, name in enumerate("abc"):
        batch.write(name, second)
    assert batch.missing_after(status) == missing


@pytest.mark.parametrize(("seconds", "status", "missing"), [(1, 1, "abc"), (2, 1, "bc"), (2, None, "abc")])
def test_the_newest_item_counts_if_it_was_stable_before_a_crash(batch, clock, seconds, status, missing):
    batch.write("a", 0)
    batch.look()
    clock.advance(seconds)
    assert batch.missing_after(status) == missing


def test_items_that_were_in_the_making_together_all_stay_missing(batch):
    batch.write("a", 0, 1)
    batch.write("b", 2, 4)
    batch.write("c", 3, 5)
    assert batch.missing_after(-9) == "bc"


def test_once_workers_were_seen_in_parallel_a_later_item_proves_nothing(batch, tmp_path):
    with open(tmp_path / "a", "wb", 0) as first, open(tmp_path / "b", "wb", 0) as second:
        first.write(b"half")
        second.write(b"half")
        batch.look()
    for second, name in enumerate("abc"):
        batch.write(name, second)
    assert batch.missing_after(1) == "abc"


def test_an_item_closed_at_the_deadline_holds_the_clock_but_is_not_yet_finished(batch):
    batch.look()
    batch.write("a", 0)
    job = batch.look(after=180)
    assert (job.state, job.finished) == ("armed", ())
    assert batch.missing_after(1) == "abc"


def test_a_known_status_after_an_unknown_end_finishes_the_last_item(batch):
    for second, name in enumerate("abc"):
        batch.write(name, second)
    assert (batch.missing_after(None), batch.missing_after(0)) == ("c", "")
    assert batch.engine.job("batch").outcome == "completed"


def test_a_refusal_finishes_nothing(batch, engine):
    batch.write("a", 0)
    with pytest.raises(Refusal):
        engine.disarm("batch", "completed")
    assert engine.job("batch") == batch.job


def test_a_batch_that_lands_at_once_is_one_write(engine, tmp_path):
    batch = Batch(engine, tmp_path, names := [str(number) for number in range(3000)])
    for name in names:
        (tmp_path / name).write_text("x")
    started = time.process_time()
    assert batch.missing_after(0) == "" and time.process_time() - started < 2
    assert [record.text for record in engine.store.evidence.of_job(batch.job.id)] == [
        "finished 0 and 2,999 more (3000 of 3000)"
    ]


def test_of_two_retries_planned_together_one_is_armed(batch, engine):
    expired = batch.look(after=0) and batch.look(after=180)
    first, second = engine.retry_request("batch"), engine.retry_request("batch")
    assert engine.job("batch") == expired
    armed = engine.arm(first, action="retry").job
    with pytest.raises(Refusal, match="just been retried"):
        engine.arm(second, action="retry")
    assert (engine.store.jobs.live(), engine.job("batch").outcome) == ([armed], "failed")


def test_a_retry_is_refused_whole_if_the_missing_items_have_changed(batch, engine):
    batch.look()
    batch.look(after=180)
    request = engine.retry_request("batch")
    batch.write("a", 0)
    batch.look()
    batch.look(after=2)
    expired = batch.look(after=180)
    with pytest.raises(Refusal, match="have changed"):
        engine.arm(request, action="retry")
    assert engine.store.jobs.live() == [expired]
