"""Workers that a waiting job has lost. A pool often waits for ever for the task that one of them had."""

from __future__ import annotations

import os
import signal
from collections import defaultdict

from ..processes.tree import Member, Tree
from ..text.units import ago, size

# In clock ticks. A pool starts its workers one right after another.
LATE_TICKS, LATE_FACTOR = 10, 5


def lost_worker(tree: Tree, mono: float, *, is_sure: bool) -> str | None:
    """With `is_sure`, only one that is known to have failed: how the others ended cannot be seen."""
    for member in tree.members.values():
        if member.stat.state == "exited" and member.stat.code and member.age and member.stat.parent in tree.members:
            return f"Its child {member} {_ending(member.stat.code)}, and has not been waited for."
    if is_sure:
        return None
    pools: dict[tuple[int, tuple[str, ...]], list[Member]] = defaultdict(list)
    for member in tree.living():
        if member.stat.parent in tree.members:
            pools[member.stat.parent, tuple(member.command)].append(member)
    # A pool that renews its workers by design loses many.
    lost = [(at, one) for at, one in tree.departed if _was_a_worker(tree, one)]
    if 0 < len(lost) <= 2:
        at, one = lost[-1]
        return f"Its worker {one}, which held {size(one.stat.memory_bytes)}, vanished {ago(mono - at)}."
    for (parent, _), workers in pools.items() if not lost else ():
        *first, last = sorted(workers, key=lambda one: int(one.stat.started))
        if first and tree.members[parent].stat.has_reaped:
            spread, gap = first[-1].stat.started - first[0].stat.started, last.stat.started - first[-1].stat.started
            if gap >= max(LATE_TICKS, LATE_FACTOR * spread):
                return f"One of its workers seems to be gone: {last} was started later than the rest, in its place."
    return None


def _was_a_worker(tree: Tree, gone: Member) -> bool:
    """It had the command of its parent, or of a sibling that lives on."""
    family = (one for one in tree.living() if gone.stat.parent in (one.pid, one.stat.parent))
    return any(one.command == gone.command for one in family)


def _ending(status: int) -> str:
    if os.WIFSIGNALED(status):
        return f"died of signal {os.WTERMSIG(status)} ({signal.strsignal(os.WTERMSIG(status))})"
    return f"died with exit status {os.WEXITSTATUS(status)}"
