"""What a job that polls is polling: a lock, a file or a server. It is never seen to wait for them.

The candidates are what it has open, and what its repeated command and its last line name.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from ..processes.tree import Member, Tree
from ..system.values import Blind
from .findings import Rank, WaitFinding
from .peers import Peers

MOST_WORDS = 32
RECENT_SECONDS = 60
# Only the host and port of an address are quoted, as the rest may hold a secret.
_SERVER = re.compile(r"\w://(?:\S*@)?([\w.-]+(?::\d+)?|\[[\da-f:]+\](?::\d+)?)(?!\S*@)")
_HOST_AND_PORT = re.compile(r" (?:-h|--host)[ =]([\w.-]+) .*?(?<= )(?:-p|--port)[ =](\d{2,5})\b")
_TESTED = re.compile(r"(?:until|while) +(?:! +)?(?:test|\[\[?) +(?:! +)?-[efsdS] +([\w./~-]+)")  # in `sh -c`


def with_target(
    found: WaitFinding, tree: Tree, peers: Peers, arguments: str, last_line: str, server: str | None
) -> WaitFinding:
    """`arguments` are those of the command that it repeats, and `server` one that it makes brief connections to."""
    member = tree.members[found.pid]
    given, opened, connected = [*_files_in(arguments, tree, member)], [], []
    with suppress(Blind):
        targets = member.descriptors(tree.system)
        files = [fd for fd, one in targets.items() if one.kind == "file" and found.cause == "polling"][:MOST_WORDS]
        opened = [
            targets[fd].path for fd in files if (file := tree.system.open_file(member.pid, fd)) and not file.locks
        ]
        sockets = member.sockets(tree.system)
        connected = [one.remote for one in sockets if one.received and one.sent and one.sent_ago < RECENT_SECONDS]
    for path in dict.fromkeys([*given, *_files_in(last_line, tree, member), *opened]):
        # Under flock(1), the lock is held on the job's behalf.
        if (holder := peers.holder_of_lock(path)) and holder not in (found.pid, *tree.system.ancestors(found.pid)):
            what = f"polls for a lock on {path}, held by {peers.describe(holder)}"
            return found.but(rank=Rank.LOCK, cause="lock", what=what, holder=holder)
    if found.cause != "polling":
        return found
    if address := next(
        filter(
            None, [*_SERVER.findall(arguments), *map(":".join, _HOST_AND_PORT.findall(arguments)), server, *connected]
        ),
        None,
    ):
        return found.noting(
            f"It polls {address}.", next_step=f"Check that {address} is up, and can give the answer that it waits for."
        )
    if given:
        step = "Check on whatever should write that file."
        return found.noting(f"It polls {given[-1]}.", polled_file=given[-1], next_step=step)
    if tested := _TESTED.search(" ".join(member.command[2:3])):
        step = "Check on whatever should make or remove that file."
        return found.noting(f"Its loop tests for {tested[1]}.", next_step=step)
    return found


def _files_in(text: str, tree: Tree, member: Member) -> Iterator[str]:
    if tree.is_sandboxed:
        return
    for word in re.findall(r"[^\s'\"=(),;]+", text)[:MOST_WORDS]:
        with suppress(Blind, OSError, ValueError):
            path = os.path.join(tree.system.path_of(member.pid, None), word.rstrip(".:"))
            if os.path.isfile(path) and not os.access(path, os.X_OK):
                yield os.path.realpath(path)
