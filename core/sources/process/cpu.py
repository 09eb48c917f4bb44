"""CPU use, and the want of it. At best this is weak evidence: work and spinning look alike."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable

from ...model import Observation
from ...processes.tree import Member, Tree
from ..base import Sampling, Source
from .polling import Loop, program_name

# Shares of one core. Timers, idle runtimes and polling stay below the first, and drawing a spinner below the second.
WORKING_SHARE = 0.03
WORKING_SHARE_BESIDE_NOISE = 0.10
# A lone burst, such as a garbage collection, is not work: the share must hold over a threshold, or over this long.
AVERAGED_SECONDS = 100.0
NOISY_SOURCES = ("output", "logs", "reports", "network", "open files", "paths")


class Cpu(Source):
    name = "process"

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self.loop = Loop(tree)
        self._bursts: deque[tuple[float, float]] = deque(maxlen=64)
        self._runnable: dict[int, int] = {}
        self._tree_changes = -1

    def sample(self, sampling: Sampling) -> Iterable[Observation]:
        tree, loop = self._tree, self.loop
        if self._tree_changes != tree.changes or sampling.final:
            self._tree_changes = tree.changes
            self.blind = next((f"{one}: {one.stat.blind}" for one in tree.members.values() if one.stat.blind), None)
        if tree.quiet or not (tree.moved or tree.reaped or self._runnable or self._may_starve(sampling)):
            return ()
        loop.update(sampling)
        if not tree.interval or sampling.advancing:
            self._runnable = {}
            return ()
        if loop.new_command:
            return [self._seen("weak", f"ran {program_name(loop.new_command)} with new arguments")]
        polling = loop.is_polling(sampling)
        seen = self._working(sampling, polling and loop.is_repeating(sampling)) or self._starved(sampling)
        if polling and sampling.job.state == "armed" and (seen or self._silent_share(sampling) > 0.2):
            loop.look_closely(sampling)
        if seen is None and polling and tree.moved:
            what = f"runs {loop.repeated} again" if loop.repeated else "sleeps again and again"
            seen = self._seen("noise", f"{loop.driver} {what}", "the same command between sleeps")
        return [seen] if seen else ()

    def _working(self, sampling: Sampling, repeating: bool) -> Observation | None:
        tree, loop, span = self._tree, self.loop, min(sampling.job.timeout_seconds, AVERAGED_SECONDS)
        workers = [
            m for m in tree.moved if not repeating or (m.age and m.pid not in loop.repeats and m is not loop.driver)
        ]
        unseen = 0.0 if repeating else tree.reaped or self._estimate_reaped()
        used = sum(member.used for member in workers) + unseen
        floor = WORKING_SHARE_BESIDE_NOISE if sampling.noisy(*NOISY_SOURCES) else WORKING_SHARE
        if used < floor * tree.interval:
            return None
        self._bursts.append((sampling.now.mono, used))
        lately = sum(seconds for at, seconds in self._bursts if at > sampling.now.mono - span)
        if lately < floor * span:
            return None
        busiest = max(workers, key=lambda member: member.used, default=None)
        who = str(busiest) if busiest and busiest.used >= unseen else "short-lived workers"
        return self._seen("weak", f"{used / tree.interval:.0%} CPU, mostly {who}", "CPU use alone shows no result")

    def _estimate_reaped(self) -> float:
        """Where the system keeps no account of ended workers, a new one that is caught running stands for them."""
        tree = self._tree
        fresh = (m for m in tree.moved if m.age == 0 and m.stat.state == "running" and m.stat.name != "sleep")
        return tree.interval if not tree.system.counts_reaped_cpu and any(fresh) else 0.0

    def _starved(self, sampling: Sampling) -> Observation | None:
        """A thread that wanted the CPU at two samples, and never slept between them."""
        before, self._runnable, starved = self._runnable, {}, None
        for member in self._suspects(sampling):
            runnable = self._tree.system.runnable(member.pid)
            self._runnable |= runnable
            if any(before.get(thread) == sleeps for thread, sleeps in runnable.items()):
                starved = member
        return starved and self._seen("weak", f"{starved} is ready to run, but gets little CPU", "the machine is busy")

    def _suspects(self, sampling: Sampling) -> list[Member]:
        # A process's state is its main thread's; walking the others is kept for when the deadline nears.
        deep = self._may_starve(sampling)
        members = [member for member in self._tree.members.values() if member.pid not in self.loop.repeats]
        return [m for m in members if m.stat.state == "running" or (deep and m.stat.threads > 1 and m.wakes)][:32]

    def _may_starve(self, sampling: Sampling) -> bool:
        return sampling.job.state == "stalled" or self._silent_share(sampling) > 0.25

    @staticmethod
    def _silent_share(sampling: Sampling) -> float:
        return (sampling.now.mono - sampling.job.reset_mono) / sampling.job.window_seconds
