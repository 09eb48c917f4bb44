"""CPU use at real thresholds, on a process whose clock the test sets."""

import pytest

from headway.core.clock import Moment
from headway.core.judge.job import Judge
from headway.core.judge.measurements import When
from headway.core.model import Job
from headway.core.processes.tree import Tree
from headway.core.sources.base import Sampling
from headway.core.sources.process.cpu import Cpu
from headway.core.sources.process.polling import started
from headway.core.system.interface import System
from headway.core.system.values import Stat


def looking(tree, job, step):
    cpu, judge = Cpu(tree), Judge()

    def look(second):
        sampling = Sampling(job.replace(reset_mono=second), Moment(wall=second, mono=second, boot=""), False, step)
        when = When(mono=second, wall=second, step=step, threshold=job.timeout_seconds)
        return judge.judge(list(cpu.sample(sampling)), when)

    return look


class OneProcess(System):
    exact_cpu, seconds = True, 0.0

    def cpu(self, pid):
        return self.seconds

    def stat(self, pid):
        return Stat(parent=1, name="worker", state="sleeping", started=1, threads=1, children_cpu=0, memory_bytes=0)

    def children(self, pid, threads):
        return []

    def command(self, pid):
        return ["worker"]


@pytest.mark.parametrize("threshold", [180, 1800])
@pytest.mark.parametrize(
    ("burst", "every", "counts"), [(0.1, 8, False), (1, 60, False), (0.1, 2, True), (5, 120, True)]
)
def test_a_steady_share_counts_and_rare_small_bursts_do_not(threshold, burst, every, counts):
    system, job = OneProcess(), Job(tag="job", label="job", timeout_seconds=threshold, window_seconds=threshold)
    tree = Tree(system, (7, 1), None)
    look, found = looking(tree, job, 2), []
    for second in range(0, threshold, 2):
        system.seconds += burst * (second % every == 0)
        tree.refresh(second)
        found += look(second)
    assert bool(found) == counts


class NewWorkerEachTime(OneProcess):
    counts_reaped_cpu, worker = False, 100

    def cpu(self, pid):
        return 0.0 if pid in (7, self.worker) else None

    def stat(self, pid):
        return super().stat(pid)._replace(state="sleeping" if pid == 7 else "running")

    def children(self, pid, threads):
        return [self.worker] if pid == 7 else []


def test_short_lived_workers_count_where_the_system_keeps_no_account_of_them():
    system, job = NewWorkerEachTime(), Job(tag="job", label="job", timeout_seconds=10, window_seconds=10)
    tree = Tree(system, (7, 1), None)
    look, found = looking(tree, job, 1), []
    for second in range(3):
        system.worker += 1
        tree.refresh(second, thorough=True)
        found += look(second)
    assert (found[-1].verdict, found[-1].text) == ("weak", "100% CPU, mostly short-lived workers")


def test_of_a_process_title_only_the_program_is_quoted():
    assert started(7, ["/opt/worker --login ann/zq7"]).program == "worker"
