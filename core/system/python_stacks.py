"""What a Python process is in the middle of: its threads, and the tasks of an asyncio loop that one of them runs."""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack, suppress

from . import coroutines, py_spy, turns
from .coroutines import Chain
from .identity import parent_and_command
from .py_spy import ThreadDump
from .threads import open_memory
from .values import TASK

MOST_CHAINS = 32
SCAN_SECONDS = 3.0  # for all processes together


def dump(memories: Mapping[int, int | None]) -> dict[int, list[ThreadDump]]:
    """Each process comes with its /proc/PID/mem, if another has opened that. Like tasks stand once, with a `count`."""
    with turns.STACKS.take():
        dumps = {pid: py_spy.dump(pid) for pid in memories}
        until = time.monotonic() + SCAN_SECONDS
        tasks = {pid: _tasks(pid, memories[pid], until) for pid in dumps if any(map(_runs_a_loop, dumps[pid]))}
    for pid, chains in tasks.items():
        # A forked child has a copy of its parent's tasks, and runs none of them.
        copies = tasks.get((parent_and_command(pid) or [0])[0], {})
        counts = Counter(chain for address, chain in chains.items() if copies.get(address) != chain)
        dumps[pid] += [
            {"id": None, "name": TASK, "count": count, "frames": [*map(list, chain)]}
            for chain, count in counts.most_common()[-MOST_CHAINS:]
        ]
    return dumps


def _runs_a_loop(thread: ThreadDump) -> bool:
    return any("/asyncio/" in file for _, file, _ in thread["frames"])


def _tasks(pid: int, memory: int | None, until: float) -> dict[int, Chain]:
    with suppress(OSError), ExitStack() as stack:
        if memory is None:
            stack.callback(os.close, memory := open_memory(pid))
        return coroutines.awaiting(pid, memory, until)
    return {}
