"""Whether a command line's pager is still being fed, which the state of its pipe tells."""

from __future__ import annotations

import os
import select
from collections.abc import Sequence
from contextlib import suppress

from ..policy.adopted import PAGERS
from ..processes.tree import Member, Tree


def fed_pagers(tree: Tree, members: Sequence[Member]) -> list[Member]:
    """Those that read a member's output from a pipe that has room. Only the user holds up any other."""
    return [one for one in members if one.stat.name in PAGERS and one.stat.foreground and _is_fed(one, tree, members)]


def _is_fed(pager: Member, tree: Tree, members: Sequence[Member]) -> bool:
    system = tree.system
    if (pipe := system.descriptor(pager.pid, 0)) is None or pipe.kind != "pipe":
        return False
    writers = (one for one in members if system.descriptor(one.pid, 1) == pipe and not tree.is_left_behind(one))
    return any(writers) and _has_room(system.path_of(pager.pid, 0))


def _has_room(pipe: str) -> bool:
    """Asked as a writer would, since the count of its bytes does not say when a pipe is full. Nothing is written."""
    with suppress(OSError):
        fd = os.open(pipe, os.O_WRONLY | os.O_NONBLOCK | os.O_NOCTTY | os.O_CLOEXEC)
        try:
            (poll := select.poll()).register(fd, select.POLLOUT)
            return bool(poll.poll(0))
        finally:
            os.close(fd)
    return False
