"""Who waits for whom: which of a job's waits holds it up, and where that wait's holder leads in turn."""

from __future__ import annotations

from itertools import pairwise

from ..base.lru import remember
from ..processes.tree import Member, Tree
from . import postgres
from .findings import Rank, WaitFinding
from .peers import Peers
from .thread_waits import ThreadWaits

MEMBERS_EXPLAINED = 200
LONGEST_CHAIN = 6
LOST_TASK = "Its task may have been lost with a worker that died, or never have been handed out."
_INNER = (Rank.INNER_PIPE, Rank.INNER_LOCK)
# What a server is seen to wait for may be on behalf of any client, unless it is one of these.
_HOLDS_UP_A_SERVER = (Rank.STOPPED, Rank.LOCK, Rank.INPUT, Rank.DISK, Rank.FULL_PIPE, Rank.DEADLOCK)
Findings = dict[int, WaitFinding]


def findings_of(tree: Tree, peers: Peers, prompt: str | None) -> Findings:
    members = tree.living()
    parents = {member.stat.parent for member in members}
    members.sort(key=lambda member: (member.stat.state == "sleeping", member.pid in parents, -member.pid))
    return {
        member.pid: ThreadWaits(tree, peers, member, prompt, member.pid in parents).explain()
        for member in members[:MEMBERS_EXPLAINED]
    }


def holding_up(tree: Tree, findings: Findings) -> WaitFinding | None:
    """Nothing waits for what was left behind, so that counts only where the rest explains nothing."""
    awaited = [one for one in findings.values() if _is_awaited(tree, findings, one)]
    best = _lowest(awaited)
    if best is None or best.rank >= Rank.UNKNOWN:
        best = _lowest([*awaited, *findings.values()])
    if best is None or best.rank not in _INNER:
        return best
    # A member waits for a member. Unless that leads to one with a wait of its own, all wait for each other.
    if (idle := _lowest([one for one in awaited if one.rank == Rank.IDLE])) and idle.pid in _holders(findings):
        return idle
    if parent := next((one for one in reversed(awaited) if one.for_workers), None):
        what = "waits for a lock or a result, while its workers only wait for work"
        return WaitFinding(Rank.DEADLOCK, "threads", parent.pid, parent.who, what, None, LOST_TASK, parent.pid)
    return _lowest([one for one in awaited if one.rank == Rank.SPARE_SOCKET]) or best


class Holders:
    def __init__(self, peers: Peers) -> None:
        self._peers = peers
        self._trees: dict[tuple[int, int], Tree] = {}  # of holders outside the job, kept to tell polling from sleep

    def follow(self, first: WaitFinding, tree: Tree, findings: Findings, mono: float) -> WaitFinding:
        """`first`, with what its holder waits for in turn, and the next step that fits the end of that chain."""
        links = [first]
        while (last := links[-1]).holder and len(links) < LONGEST_CHAIN:
            if (link := self._link(last, [one.pid for one in links], tree, findings, mono)) is None:
                break
            if link.pid in (one.pid for one in links):
                return _as_cycle(links, findings.get(last.holder) or link)
            links.append(link)
        if (end := links[-1]) is first:
            is_served = first.cause == "network" and first.holder and not first.next_step
            step = f"See what the server waits for: headway why {first.holder}" if is_served else first.next_step
            return first.but(next_step=step, chain=(first.holder,) if is_served else ())
        # A holder that is only slow or idle has no trouble of its own to mend.
        step = f"For {end.who}: {end.step}" if end.rank < Rank.LISTENING else first.step
        if first.cause == "lock" and end.rank >= Rank.LISTENING and links[1].pid != first.holder:
            step += f" {links[1].pid}"  # which may have inherited the lock
        return first.but(
            notes=(*first.notes, *_in_turn(links), *end.notes),
            next_step=step,
            is_endless=end.is_endless or end.rank == Rank.STOPPED,
            chain=tuple(one.pid for one in links[1:]),
        )

    def _link(self, waiter: WaitFinding, seen: list[int], tree: Tree, own: Findings, mono: float) -> WaitFinding | None:
        """The holder's wait or, if it waits for its children, theirs."""
        holder, system = waiter.holder or 0, tree.system
        if holder not in own:
            is_starter = waiter.cause != "lock" and holder in system.ancestors(tree.root)
            if is_starter or postgres.backend_of(system, holder) or not (stat := system.stat(holder)):
                return None
            key = (holder, int(stat.started))
            tree = self._trees.get(key) or Tree(system, (holder, stat.started), None)
            remember(self._trees, key, tree, LONGEST_CHAIN)
            tree.refresh(mono)
            own = findings_of(tree, self._peers, None)
        if (link := own.get(holder)) is None or holder in seen:
            return link
        if link.rank == Rank.CHILD and (link.is_sure or waiter.cause != "network"):
            below = [one for one in own.values() if _is_below(tree, tree.members[one.pid], holder)]
            # A neighbour in a pipeline only waits for the waiter; any other child may be what the holder waits for.
            apart = [one for one in below if one.pid not in seen and one.holder not in (*seen, holder)]
            others = [one for one in apart if one.rank not in (Rank.CHILD, Rank.INNER_LOCK)]
            return _lowest(others) or next((one for one in below if one.pid in seen), None)
        is_telling = (
            (link.holder in seen or link.rank in _HOLDS_UP_A_SERVER)
            if waiter.cause == "network"
            else link.rank < Rank.UNKNOWN
        )
        return link if is_telling and link.cause != "unknown" else None


def _is_awaited(tree: Tree, findings: Findings, one: WaitFinding) -> bool:
    """A parent in a plain sleep does not wait for its idle helper."""
    if tree.is_left_behind(member := tree.members[one.pid]):
        return False
    above = filter(None, (findings.get(parent.pid) for parent in tree.line_of(member)[1:]))
    return one.rank < Rank.DEADLOCK or not any((up.rank, up.thread) == (Rank.SLEEPING, up.pid) for up in above)


def _as_cycle(links: list[WaitFinding], last_holder: WaitFinding) -> WaitFinding:
    first, notes = links[0], _in_turn(links)
    if last_holder.rank == Rank.CHILD:
        notes.append(f"{last_holder.who} in turn waits for it to exit.")
    is_sure = all(one.is_sure for one in (*links, last_holder))
    is_alone = last_holder.pid == first.pid and len(links) == 1
    notes += ["That is a deadlock."] if is_sure else [] if is_alone else ["They seem to wait for each other."]
    steps = {
        "lock": "Take each lock only once, and all in one order. Ending one of them frees the rest.",
        "pipe": "Read a child's output, and close its input, before waiting for it; in Python, use communicate().",
        "network": "Each expects the other to send: check that the request is whole, and was flushed.",
    }
    if is_alone:
        steps["pipe"] = "Close the pipe's other end in that process; a child inherits both ends."
    return first.but(notes=(*first.notes, *notes), next_step=steps.get(first.cause), is_endless=is_sure)


def _in_turn(links: list[WaitFinding]) -> list[str]:
    return [
        f"{one.who} in turn {one.what}." if one.pid == last.holder else f"That waits for {one.who}, which {one.what}."
        for last, one in pairwise(links)
    ]


def _is_below(tree: Tree, member: Member, pid: int) -> bool:
    return any(one.pid == pid for one in tree.line_of(member)[1:])


def _holders(findings: Findings) -> set[int | None]:
    return {one.holder for one in findings.values()}


def _lowest(findings: list[WaitFinding]) -> WaitFinding | None:
    return min(findings, key=lambda finding: finding.rank, default=None)
