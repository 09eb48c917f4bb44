"""What a Python process is in the middle of: its threads, and the tasks of an asyncio loop that one of them runs."""

from __future__ import annotations

import os
from contextlib import ExitStack, suppress

from . import coroutines, py_spy
from .py_spy import ThreadDump
from .threads import open_memory

MOST_CHAINS = 32


def dump(pid: int, memory: int | None = None) -> list[ThreadDump]:
    """Like tasks are one entry, which has their number as `tasks`. `memory` is /proc/PID/mem, if another opened it."""
    threads = py_spy.dump(pid)
    if any(
        file.endswith(("asyncio/base_events.py", "asyncio/runners.py"))
        for one in threads
        for _, file, _ in one["frames"]
    ):
        with suppress(OSError), ExitStack() as stack:
            if memory is None:
                stack.callback(os.close, memory := open_memory(pid))
            chains = coroutines.awaiting(pid, memory).most_common()[-MOST_CHAINS:]
            threads += [
                {"id": None, "name": "asyncio task", "tasks": count, "frames": [*map(list, frames)]}
                for frames, count in chains
            ]
    return threads
