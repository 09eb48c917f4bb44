"""Finding and signalling a job's processes by their PIDs, for `JobProcesses`."""

from __future__ import annotations

import os
import signal
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from .. import clock
from ..errors import HeadwayError
from ..model import Job
from ..system.current import this_system
from ..system.values import Blind
from .shell_line import line_runs
from .tree import BASELINE_KEY, Member, Tree, tree_of

FORCE_SECONDS = 5.0
MOST_NAMED = 5


class Processes(NamedTuple):
    own: list[Member]  # each parent before its children
    daemons: list[Member]  # started by the job, but they may serve others
    settled: bool = True  # false if one came and went while they were being read

    @property
    def identities(self) -> list[list[int]]:
        """For `Job.stopped`."""
        return [[member.pid, member.stat.started, member.stat.session] for member in self.own]


def find_members(job: Job, baselines: Mapping[str, Any]) -> Processes:
    """The command, what an earlier `stop` reached, their descendants, and the orphans in their sessions.

    So an orphan in a session of its own is a daemon. So is a child that has made one, with no terminal, and listens.
    """
    tree = tree_of(job, this_system())
    if tree is None:
        return Processes([], [])
    if baseline := baselines.get(BASELINE_KEY):
        tree.restore(baseline)
    reached = {pid: started for pid, started, _ in job.stopped}
    tree.include(reached)
    for _ in range(2):  # orphans are looked for from the second time on
        tree.refresh(clock.monotonic(), thorough=True)
    starts = reached | {one[0]: one[1] for one in job.companions} | {job.pid: job.pid_started}
    known = {pid for pid, member in tree.members.items() if pid in starts and member.stat.started == starts[pid]}
    children: dict[int | None, list[Member]] = defaultdict(list)
    for member, depth in tree.walk():
        children[member.stat.parent if depth else None].append(member)
    own, daemons, tops = [], [], children[None]
    sessions = {session for _, _, session in job.stopped}
    while found := [one for one in tops if one.pid in known or one.stat.session in sessions]:
        tops = [member for member in tops if member not in found]
        for member in found:
            if member.pid not in known and _serves(member, tree):
                daemons.append(member)
                continue
            own.append(member)
            sessions.add(member.stat.session)
            found += children[member.pid]
    spared = (os.getpid(), job.line and job.pid)
    return Processes([member for member in own if member.pid not in spared], daemons + tops, not tree.missed)


def signal_members(job: Job, baselines: Mapping[str, Any], found: Processes, force: bool) -> None:
    """Parents go first, so that a script cannot answer its child's death by starting its next command."""
    denied: dict[int, Member] = {}
    if job.line and job.pid and job.pid_started and line_runs(job):
        # As Ctrl-C would, this has the user's shell give up the rest of the line.
        this_system().signal(job.pid, job.pid_started, signal.SIGINT)
    if force:
        _kill(job, baselines, denied)
    else:
        for number in (signal.SIGTERM, signal.SIGCONT):
            _send(found.own, number, denied)
    if job.runner_pid and job.runner_started:
        # If `run` is stopped, it could not collect the command.
        this_system().signal(job.runner_pid, job.runner_started, signal.SIGCONT)
    if denied:
        raise HeadwayError(
            f"the reason is recorded, but you may not signal {names(denied.values())}; stop it as its owner"
        )


def names(members: Iterable[Member]) -> str:
    listed = [str(member) for member in members]
    more = f" and {len(listed) - MOST_NAMED} more" if len(listed) > MOST_NAMED else ""
    return ", ".join(listed[:MOST_NAMED]) + more


def _kill(job: Job, baselines: Mapping[str, Any], denied: dict[int, Member]) -> None:
    """Goes round until no new process turns up.

    A child that is forked just before its parent is killed becomes an orphan. `run` adopts it; otherwise it is known
    as a new process in one of the job's groups whose parent is outside that group.
    """
    system, reached, groups = this_system(), set(), set()
    older, deadline = set(system.pids()), time.monotonic() + FORCE_SECONDS
    while True:
        found = find_members(job, baselines)
        new = [member for member in found.own if member.pid not in reached]
        _send(new, signal.SIGKILL, denied)
        reached |= {member.pid for member in new}
        groups |= {member.stat.group for member in new}
        orphans = [
            [pid, stat.started, stat.session]
            for pid in set(system.pids()) - older - reached
            if (stat := system.stat(pid)) and stat.group in groups and stat.state != "exited"
            if not (parent := system.stat(stat.parent)) or parent.group != stat.group
        ]
        # A fork that was under way when the signal came still completes.
        dying = any(member.stat.state == "running" and member.pid not in denied for member in found.own)
        forking = new or orphans or not found.settled
        if not forking and not dying:
            return
        if time.monotonic() > deadline:
            if forking:
                raise HeadwayError(f"{job.tag} still starts new processes; run this command again")
            return
        job = job.replace(stopped=[*job.stopped, *Processes(new, []).identities, *orphans])


def _send(members: Iterable[Member], number: int, denied: dict[int, Member]) -> None:
    system = this_system()
    for member in members:
        try:
            system.signal(member.pid, member.stat.started, number)
        except PermissionError:
            denied[member.pid] = member


def _serves(member: Member, tree: Tree) -> bool:
    if member.stat.session != member.pid or member.stat.terminal:
        return False
    try:
        sockets = member.sockets(tree.system)
    except Blind:
        return False
    return any(one.state == "listening" and one.family != "udp" for one in sockets)
