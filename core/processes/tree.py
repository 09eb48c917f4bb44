"""A job's processes, kept up to date at little cost.

Only a process whose CPU clock has moved can have forked, exited or changed what it waits for, so the others cost one
clock reading a sample. A process stays a member once it has been seen, wherever it is reparented.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from ..model import Job, ProcessRow
from ..system import identity
from ..system.detach import KEEPER_NAME, is_detached
from ..system.interface import System
from ..system.own_process import WITNESS_NAME
from ..system.values import Blind, Descriptor, Socket, Stat
from .shell_line import is_awaited, line_runs

BASELINE_KEY = "Tree"
MOST_MEMBERS = 20_000
SHOWN_ROWS = 40
_LAST_32_SAMPLES = 0xFFFFFFFF
_SAME_MOMENT_TICKS = 2
_UNSETTLED = ("running", "disk")


class Member:
    __slots__ = (
        "_asleep",
        "_descriptors",
        "_descriptors_at",
        "age",
        "command",
        "cpu",
        "futile_wakes",
        "pid",
        "stat",
        "threads",
        "used",
        "wakes",
    )

    def __init__(self, pid: int, stat: Stat, cpu: float, command: list[str]) -> None:
        self.pid, self.stat, self.cpu, self.command = pid, stat, cpu, command
        self.age = 0  # the samples since it was first seen
        self.used = 0.0  # CPU seconds since the last sample
        self.wakes = 0  # one bit for each recent sample in which it ran, the newest lowest
        self.threads: dict[int, tuple[int, int | None]] = {}  # how often each has run, and the age at which it last did
        self.futile_wakes: tuple[int, float] | None = None  # a JVM's count of them, and when it last rose
        self._descriptors: dict[int, Descriptor] | Blind = {}
        self._descriptors_at: float | None = None
        self._asleep: tuple[float | None, bool] = (None, False)

    def __str__(self) -> str:
        return f"{self.stat.name} (pid {self.pid})"

    def run_history(self) -> str:
        """For each recent sample since it first ran, oldest first: "1" if it ran, and otherwise "0"."""
        return f"{self.wakes:b}"

    def descriptors(self, system: System) -> dict[int, Descriptor]:
        if self._descriptors_at != self.cpu:
            try:
                self._descriptors = system.descriptors(self.pid)
            except Blind as blind:
                self._descriptors = blind
            self._descriptors_at = self.cpu
        if isinstance(self._descriptors, Blind):
            raise Blind(f"{self.stat.name}: {self._descriptors}")
        return self._descriptors

    def is_asleep(self, system: System) -> bool:
        if self._asleep[0] != self.cpu or self.stat.state != "sleeping":
            self._asleep = self.cpu, system.is_asleep(self.pid)
        return self._asleep[1]

    def sockets(self, system: System) -> list[Socket]:
        return [*filter(None, map(system.socket, self.descriptors(system).values()))]


class Scope(NamedTuple):
    """Which of a shell's children belong to one command line: no earlier job, unless `fg` has brought it back."""

    since: int  # when the line began, as a start time
    last_background: int  # the PID of the last job that was started before it, which may have the same start time

    end_file: str = ""  # gets its status; see `adoption.marks`

    def admits(self, pid: int, child: Stat, shell: Stat) -> bool:
        after = abs(child.started) - self.since
        is_new = after > _SAME_MOMENT_TICKS or (
            after >= -_SAME_MOMENT_TICKS and (pid > self.last_background or child.foreground)
        )
        # Asked last: the shell writes that file before it starts another line's first process.
        return (is_new or (child.foreground and child.group != shell.group)) and (
            not self.end_file or is_awaited(self.end_file)
        )


class Tree:
    """A root process and its descendants. `adopter` is `headway run`, to which the job's orphans are reparented."""

    is_sandboxed = False  # then no path or container that its processes name is looked up, as they may not see it

    def __init__(
        self,
        system: System,
        root: tuple[int, int | None],
        adopter: tuple[int, int | None] | None,
        scope: Scope | None = None,
    ) -> None:
        self._scope = scope
        self.system, self.root, self._root_started = system, root[0], root[1] or 0
        self.adopter = adopter[0] if adopter else None
        self.members: dict[int, Member] = {}
        self.moved: list[Member] = []  # those that ran since the last sample, new ones included
        self.changes = 0  # rises with each sample in which anything ran or left
        self.quiet = False  # no member wants the CPU, or has had it in any recent sample
        self.interval = 0.0  # since the last sample; 0 at the first
        self.reaped = 0.0  # CPU seconds of workers that came and went unseen
        self.missed = False  # a new process was gone before it could be read
        self.blind: str | None = None
        self._sampled: float | None = None
        self._known: dict[int, tuple[int | None, float | None, float]] = {root[0]: (root[1], None, 0.0)}
        self._adopter_started, self._adopter_reaped = adopter[1] if adopter else None, None
        self._outsiders: set[int] = set()
        self._bystanders: set[int] = set()  # the shell's children that its `scope` does not admit
        self.tops = {root[0]}  # the members that belong to it by themselves, and not as descendants
        self._offered: list[int] = []
        self.departed: deque[tuple[float, Member]] = deque(maxlen=16)  # when each lasting member was found gone

    def refresh(self, mono: float, *, thorough: bool = False) -> None:
        first = self._sampled is None
        self.interval = 0.0 if self._sampled is None else max(0.0, mono - self._sampled)
        self._sampled = mono
        if self._known:
            self._revive()
            thorough = True
        cpu_of, changed, read_all = self.system.cpu, [], thorough or not self.system.exact_cpu
        any_woke = False
        for member in self.members.values():
            cpu = cpu_of(member.pid)
            member.age += 1
            member.used = 0.0
            if member.wakes:
                member.wakes = (member.wakes << 1) & _LAST_32_SAMPLES
                any_woke = any_woke or member.wakes != 0
            if cpu != member.cpu or read_all or member.stat.state in _UNSETTLED:
                changed.append((member, cpu))
        self.moved, self.reaped, self.quiet = [], 0.0, not (changed or any_woke)
        self.missed = False
        if changed or thorough or self._offered:
            self._update(changed, first, thorough)

    def may_skip(self) -> bool:
        """Whether `skip` can stand in for `refresh`."""
        is_settled = all(one.age > 1 and one.stat.state not in _UNSETTLED for one in self.members.values())
        return is_settled and not (self.moved or self.reaped or self.has_lost_root())

    def skip(self, mono: float) -> bool:
        """A refresh that reads only clocks, and so cannot block. False, with nothing changed, if a member has run."""
        cpu_of, members = self.system.cpu, self.members.values()
        for member in members:
            if cpu_of(member.pid) != member.cpu:
                return False
        for member in members:
            member.age += 1
            member.wakes = (member.wakes << 1) & _LAST_32_SAMPLES
        self._sampled = mono
        return True

    def offer(self, pids: Iterable[int]) -> None:
        """From the next refresh, these are members too."""
        self.tops = {self.root, *pids}
        self._offered = [pid for pid in self.tops - {self.root} if pid not in self.members]

    def line_of(self, member: Member) -> list[Member]:
        """It and its ancestors among the members, from the nearest on."""
        line = [member]
        while (parent := self.members.get(line[-1].stat.parent)) and len(line) < len(self.members):
            line.append(parent)
        return line

    def is_left_behind(self, member: Member) -> bool:
        """Whether whoever started it has ended, so that nothing waits for its exit."""
        return self.line_of(member)[-1].pid not in self.tops

    def has_lost_root(self) -> bool:
        """False until the first refresh has finished, however long a slow system makes that."""
        root = self.members.get(self.root)
        return not self._known and (root is None or root.stat.state == "exited")

    def living(self) -> list[Member]:
        return [member for member in self.members.values() if member.stat.state != "exited"]

    def walk(self) -> Iterator[tuple[Member, int]]:
        """The living members with their depth, each parent before its children."""
        members = {member.pid: member for member in self.living()}
        children: dict[int | None, list[Member]] = {}
        for member in members.values():
            children.setdefault(member.stat.parent if member.stat.parent in members else None, []).append(member)
        stack = [(member, 0) for member in reversed(children.get(None, []))]
        while stack:
            member, depth = stack.pop()
            yield member, depth
            stack += [(child, depth + 1) for child in reversed(children.get(member.pid, []))]

    def rows(self, masked: Callable[[str], str]) -> list[ProcessRow]:
        return [
            ProcessRow(
                pid=member.pid,
                depth=depth,
                name=masked(member.stat.name),
                state=member.stat.state,
                cpu_percent=self._percent(member.used),
                memory_bytes=member.stat.memory_bytes,
            )
            for (member, depth), _ in zip(self.walk(), range(SHOWN_ROWS), strict=False)
        ]

    def usage(self) -> dict[str, Any]:
        """Of all members together, as a Look has it."""
        members = [*self.members.values()]
        cpu = self._percent(sum(member.used for member in members) + self.reaped)
        return {"cpu_percent": cpu, "memory_bytes": sum(member.stat.memory_bytes for member in members)}

    def _percent(self, cpu_seconds: float) -> int:
        return round(100 * cpu_seconds / self.interval) if self.interval else 0

    def baseline(self) -> Any:
        members = [[m.pid, m.stat.started, m.cpu, m.stat.children_cpu] for m in self.members.values()]
        return {"mono": self._sampled, "members": members, "adopter": self._adopter_reaped}

    def restore(self, baseline: Any) -> None:
        if self._scope:  # the shell is not a member once its line has ended
            baseline = baseline | {"members": [one for one in baseline["members"] if one[0] != self.root]}
        self._sampled, self._adopter_reaped = baseline["mono"], baseline["adopter"]
        self._known |= {pid: (started, cpu, reaped) for pid, started, cpu, reaped in baseline["members"]}

    def include(self, started: Mapping[int, int]) -> None:
        """Before the first refresh: these are members too, by PID and start time."""
        self._known |= {pid: (at, None, 0.0) for pid, at in started.items()}

    def _revive(self) -> None:
        """Turn the root, and the members of a stored baseline, into members if they are still the same processes."""
        members = {}
        for pid, (started, cpu, reaped) in self._known.items():
            if (member := self._meet(pid)) and member.stat.started == started:
                members[pid] = member
                if cpu is not None:
                    member.cpu, member.stat = cpu, member.stat._replace(children_cpu=reaped)
        self.members, self._known, self.missed = members, {}, False

    def _update(self, changed: list[tuple[Member, float | None]], first: bool, thorough: bool) -> None:
        # Replaced and not changed, since a slow source may still be reading the old ones.
        members, moved, reaped, candidates = dict(self.members), [], 0.0, self._offered
        self._offered = []
        for member, cpu in changed:
            stat = self.system.stat(member.pid) if cpu is not None else None
            if cpu is None or stat is None or stat.started != member.stat.started:
                # Its time now passes into its parent's account, where it must not count again.
                reaped -= member.cpu + member.stat.children_cpu
                del members[member.pid]
                if member.age > 1 and member.stat.name != "sleep":
                    self.departed.append((self._sampled or 0.0, member))
                continue
            if stat.name != member.stat.name:
                member.command = self.system.command(member.pid)
                if is_headways_own(member.command):
                    del members[member.pid]
                    continue
            children = self.system.children(member.pid, stat.threads)
            if member.pid == self.root and not self._bystanders.issubset(children):
                self._bystanders.intersection_update(children)  # the time of one that has ended is not the line's
            else:
                reaped += stat.children_cpu - member.stat.children_cpu
            changed_state = stat.state != member.stat.state
            member.used, member.cpu, member.stat = cpu - member.cpu, cpu, stat
            if member.used > 0 or changed_state or first:
                if not first:
                    member.wakes |= 1
                moved.append(member)
            candidates += children
        reaped += self._ask_adopter(candidates)
        if thorough and self.adopter is None and not first:
            candidates += self._strays()
        while candidates and len(members) < MOST_MEMBERS:
            if (pid := candidates.pop()) not in members and (member := self._meet(pid)):
                shell = members.get(self.root) if member.stat.parent == self.root else None
                if self._scope and shell and not self._scope.admits(pid, member.stat, shell.stat):
                    self._bystanders.add(pid)
                    continue
                self._bystanders.discard(pid)
                members[pid] = member
                moved.append(member)
                if not first:  # it began since the last sample, so all of its time is new
                    member.used = member.cpu
                    reaped += member.stat.children_cpu
                candidates += self.system.children(pid, member.stat.threads)
        self.blind = f"only {MOST_MEMBERS:,} of its processes are followed" if candidates else None
        if moved or len(members) != len(self.members):
            self.changes += 1
        self.members, self.moved, self.reaped = members, moved, 0.0 if first else max(0.0, reaped)

    def _ask_adopter(self, candidates: list[int]) -> float:
        stat = self.system.stat(self.adopter) if self.adopter else None
        if self.adopter is None or stat is None or stat.started != self._adopter_started:
            return 0.0
        children = self.system.children(self.adopter, 1)
        self._outsiders.intersection_update(children)
        for pid in set(children) - self._outsiders - self.members.keys():
            # In release 0.1.0, the adopter also had the children of a shell that became `run`.
            if (child := self.system.stat(pid)) and child.started < self._root_started:
                self._outsiders.add(pid)
            else:
                candidates.append(pid)
        before, self._adopter_reaped = self._adopter_reaped, stat.children_cpu
        return 0.0 if before is None else stat.children_cpu - before

    def _strays(self) -> list[int]:
        """Orphans that were never seen as children, but are still in a group or session that a member leads."""
        leaders = [member.pid for member in self.members.values() if self._leads_alone(member)]
        return [pid for leader in leaders for pid in self.system.orphans_of(leader)]

    def _leads_alone(self, member: Member) -> bool:
        """A shell puts a whole pipeline into the group of its first command, whose orphans are not all its own."""
        if self._scope and member.pid == self.root:
            return False
        if member.pid != member.stat.group or member.pid == member.stat.session or member.pid != self.root:
            return member.pid == member.stat.group
        try:
            return member.descriptors(self.system)[1].kind != "pipe"
        except (Blind, KeyError):  # a process that is exiting has no descriptors left to tell by
            return False

    def _meet(self, pid: int) -> Member | None:
        cpu, stat = self.system.cpu(pid), self.system.stat(pid)
        self.missed |= stat is None or (stat.state == "exited" and stat.parent == self.adopter)
        if cpu is None or stat is None:
            return None
        command = self.system.command(pid)
        if is_headways_own(command):
            self._outsiders.add(pid)
            return None
        return Member(pid, stat, cpu, command)


def tree_of(job: Job, system: System) -> Tree | None:
    """None if the job has no process that can be seen from here."""
    if job.pid is None or (job.boot, job.namespace) != (identity.boot_id(), identity.namespace()):
        return None
    if job.line:
        # Once the line has ended, whatever its shell runs is another's.
        return Tree(system, (job.pid, job.pid_started if line_runs(job) else None), None, Scope(**job.line))
    tree = Tree(system, (job.pid, job.pid_started), (job.runner_pid, job.runner_started) if job.runner_pid else None)
    tree.include({one[0]: one[1] for one in job.companions})
    tree.tops |= {pid for pid, _ in job.companions}
    tree.is_sandboxed = bool(job.sandbox)
    return tree


def is_headways_own(command: list[str]) -> bool:
    return command[:1] in ([WITNESS_NAME], [KEEPER_NAME]) or is_detached(command)
