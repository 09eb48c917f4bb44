"""Waits on locks and conditions in memory, which only mean something taken together."""

from __future__ import annotations

from functools import partial

from ..processes.tree import Member
from ..system.interface import System
from ..system.values import Wait
from ..system.yama import why_hidden
from .findings import Rank, WaitFinding, finding_about

# What a JVM calls its own threads, cut to the kernel's 15 bytes. The first runs `main` only until it is destroyed.
_JVM_THREADS = (
    *("GC Thread", "G1 ", "VM ", "C1 ", "C2 ", "Shenandoah", "Reference Handl", "Finalizer", "Signal Dispatch"),
    *("Service Thread", "Monitor Deflati", "Sweeper thread", "Notification Th", "Common-Cleaner", "Attach Listener"),
    *("process reaper", "ArchiveWorker", "ZDirector", "ZDriver", "ZStat", "ZUn", "ZWorker", "RuntimeWorker"),
)


def own_threads(system: System, member: Member, waits: list[Wait]) -> list[Wait]:
    """Runtimes give their housekeeping threads names of their own; those say nothing about the program."""
    if len(waits) > 8 and system.runtime(member.pid) == "java":
        return [wait for wait in waits[1:] if not wait.name.startswith(_JVM_THREADS)]
    unnamed = [wait for wait in waits if wait.name == member.stat.name]
    return waits if len(unnamed) < len(waits) and system.names_threads(member.pid) else unnamed


def mutex_wait(member: Member, waits: list[Wait]) -> WaitFinding | None:
    """A pthread mutex knows its owner, so a cycle of them is proof of a deadlock."""
    owners = {wait.thread: wait.owner for wait in waits if wait.owner and not wait.timed}
    for thread in owners:
        path = [thread]
        while (owner := owners.get(path[-1])) and owner not in path:
            path.append(owner)
        if owner == thread:
            links = (f"thread {one} waits for a mutex that thread {owners[one]} holds" for one in path)
            what = ", and ".join(links) if len(path) > 1 else f"thread {thread} waits for a mutex that it holds itself"
            step = "Take the mutexes in one order, and each only once."
            return finding_about(
                member, Rank.LOCK, "threads", f"is deadlocked: {what}", next_step=step, thread=thread, is_endless=True
            )
    return None


def stuck_threads(member: Member, waits: list[Wait], own: list[Wait], *, is_alone: bool) -> WaitFinding | None:
    """`own` are the program's threads that wait on a futex, with no timeout that can be seen."""
    finding = partial(finding_about, member, thread=own[0].thread)
    stuck = [wait for wait in waits if wait.kind == "futex" and not wait.timed]
    others = [wait for wait in waits if wait.kind != "futex"]
    if any(wait.kind in ("epoll", "poll") for wait in waits) or (others and len(own) < 2):
        return None  # it joins a thread, whose own wait is the reason
    if any(wait.timed is None for wait in own):
        what = "waits on a lock or condition, and whether with a timeout cannot be seen"
        return finding(Rank.UNREADABLE, "unknown", what, next_step=f"{why_hidden()}.")
    several = f"has {len(own)} threads that all wait on locks or conditions"
    what = f"{several if len(own) > 1 else 'waits for a lock or condition'}, with no timeout"
    is_private = all(wait.is_private for wait in own)
    rank = Rank.DEADLOCK if is_alone or is_private else Rank.INNER_LOCK
    return finding(rank, "threads", what, is_endless=is_private and len(stuck) == len(waits))
