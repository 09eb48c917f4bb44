"""The job's CPU use and its want of it, and the commands that it starts."""

from __future__ import annotations

from collections.abc import Iterable

from ...judge.measurements import CpuUse, Measurement
from ...processes.tree import Member, Tree
from ..base import Sampling, Skipping, Source
from .close_look import CloseLook
from .polling import Loop

CLOSELY_WATCHED_THRESHOLDS = 3
MOST_WORKERS = 16  # the rest are counted together


class Cpu(Source):
    name = "process"

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self.loop = Loop(tree)
        self._close_look = CloseLook(tree)
        self._runnable: dict[int, int] = {}
        self._tree_changes = -1

    @property
    def server(self) -> str | None:
        return self._close_look.server

    def sample(self, sampling: Sampling) -> Iterable[Measurement]:
        tree, loop, job = self._tree, self.loop, sampling.job
        if self._tree_changes != tree.changes or sampling.final:
            self._tree_changes = tree.changes
            self.blind = next((f"{one}: {one.stat.blind}" for one in tree.members.values() if one.stat.blind), None)
        if tree.quiet or not (tree.moved or tree.reaped or self._runnable or sampling.is_idle):
            return self._close_look.take()
        found = [*loop.update(sampling, self._close_look.take())]
        polls = loop.is_polling(sampling)
        if not polls:  # a command's connections are explained by the command
            found += self._close_look.ended_connections()
        is_lost = job.silent_seconds(sampling.now) > CLOSELY_WATCHED_THRESHOLDS * job.window_seconds
        if not is_lost and tree.interval and (sampling.is_idle or (polls and sampling.lacks_progress)):
            self._close_look.keep_up(sampling, loop.driver)
        elif is_lost or not sampling.lacks_progress:
            self._close_look.stop()
        starved = self._starved(sampling)
        if not tree.interval or not (tree.moved or tree.reaped or starved):
            return found
        busiest = sorted((member for member in tree.moved if member.used), key=lambda member: -member.used)
        use = CpuUse(
            workers=[(one.pid, str(one), one.used, not one.age) for one in busiest[:MOST_WORKERS]],
            unseen=(tree.reaped or self._estimate_reaped()) + sum(one.used for one in busiest[MOST_WORKERS:]),
            idle=all(member.stat.state != "running" for member in tree.moved),
            polls=polls,
            driver=loop.driver and loop.driver.pid,
            starved=starved and str(starved),
        )
        return [*found, use]

    def skipping(self, sampling: Sampling) -> Skipping | None:
        if self._tree.quiet:
            return Skipping()
        # Once it is idle, one that has run lately is looked at closely.
        return None if self._runnable or self._close_look.is_on else Skipping(sampling.idle_from)

    def close(self) -> None:
        self._close_look.stop()

    def _estimate_reaped(self) -> float:
        """Where the system keeps no account of ended workers, a new one that is caught running stands for them."""
        tree = self._tree
        fresh = (m for m in tree.moved if m.age == 0 and m.stat.state == "running" and m.stat.name != "sleep")
        return tree.interval if not tree.system.counts_reaped_cpu and any(fresh) else 0.0

    def _starved(self, sampling: Sampling) -> Member | None:
        """One with a thread that wanted the CPU at two samples, and never slept between them."""
        before, self._runnable, starved = self._runnable, {}, None
        # A process's state is its main thread's; walking the others is kept for when the job is idle.
        members, deep = self._tree.members.values(), sampling.is_idle
        for member in [m for m in members if m.stat.state == "running" or (deep and m.stat.threads > 1 and m.wakes)][
            :32
        ]:
            runnable = self._tree.system.runnable(member.pid)
            self._runnable |= runnable
            if any(before.get(thread) == sleeps for thread, sleeps in runnable.items()):
                starved = member
        return starved
