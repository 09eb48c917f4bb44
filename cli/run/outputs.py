"""Streams that are redirected to a file of their own, which the command gets as they are.

It can then seek in them, and meets a full disk itself. The watcher reads such a file like a log.
"""

from __future__ import annotations

import fcntl
import os
import stat

from ...core.system.identity import read_small


def own_files() -> dict[int, str]:
    """For each of stdout and stderr that is such a file, a path by which to read it."""
    found = {}
    for fd in (1, 2):
        facts, link = os.fstat(fd), f"/proc/{os.getpid()}/fd/{fd}"
        # A file that is appended to, or holds something already, may be shared; only a relay can tell whose a line is.
        is_fresh = (
            stat.S_ISREG(facts.st_mode) and not facts.st_size and not fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_APPEND
        )
        if is_fresh and os.access(link, os.R_OK) and not _is_a_siblings_too(facts):
            path = os.readlink(link)
            found[fd] = path if os.path.exists(path) and os.path.samestat(facts, os.stat(path)) else link
    if len(found) == 2 and os.path.sameopenfile(1, 2):
        found[2] = found[1]
    return found


def _is_a_siblings_too(file: os.stat_result) -> bool:
    """As in `{ headway run -- a & b; } > log`."""
    parent = os.getppid()
    try:
        siblings = read_small(f"/proc/{parent}/task/{parent}/children").split()
    except OSError:
        return False
    for link in (f"/proc/{int(pid)}/fd/{fd}" for pid in siblings[-200:] if int(pid) != os.getpid() for fd in (1, 2)):
        try:
            if os.path.samestat(file, os.stat(link)):
                return True
        except OSError:
            continue
    return False
