"""Waits on terminals, sockets and pipes.

Where the kernel names the descriptor, that one is explained. Where it does not, as under Yama, each
descriptor that could be meant is, and only what they agree on, or what stands out, is claimed.
"""

from __future__ import annotations

import stat
from functools import partial

from ..base.files import stat_or_none
from ..judge.text import excerpt
from ..processes.tree import Member, Tree
from ..system.values import OTHER, Descriptor, Wait
from .findings import Flow, Rank, WaitFinding, finding_about
from .peers import Peers
from .socket_waits import SocketWaits

MOST_CANDIDATES = 64
UNANSWERED_SECONDS = 3.0


class DescriptorWaits:
    def __init__(self, tree: Tree, peers: Peers, member: Member, prompt: str | None, has_children: bool) -> None:
        self._tree, self._system, self._peers = tree, tree.system, peers
        self._member, self._prompt, self._has_children = member, prompt, has_children
        self._finding = partial(finding_about, member)
        self._descriptors = member.descriptors(tree.system)
        self._sockets = SocketWaits(tree, peers, member, has_children)

    def unanswered(self) -> WaitFinding | None:
        """For a process that keeps waking, as to draw a spinner: a request of its own that has had no answer."""
        sockets = self._member.sockets(self._system)
        asked = (one for one in sockets if one.spoke_last and one.sent_ago >= UNANSWERED_SECONDS)
        found = (self._sockets.explain(one, Wait(self._member.pid, "", "poll"), True) for one in asked)
        return next(filter(None, found), None)

    def explain(self, wait: Wait) -> WaitFinding | None:
        fds, exact = self._candidates(wait)
        found = [finding for fd in fds[:MOST_CANDIDATES] if (finding := self._explain_one(fd, wait, exact))]
        typed = [finding for finding in found if finding.cause == "input"]
        others = [finding for finding in found if finding.cause != "input"]
        if typed and not self._waits_for_a_person(wait, exact, others):
            if wait.kind == "stream" and any(one.cause != "network" for one in others):
                return None  # it reads one of several descriptors, and which is not known
            found = others
        return min(found, key=lambda finding: finding.rank, default=None)

    def _waits_for_a_person(self, wait: Wait, exact: bool, others: list[WaitFinding]) -> bool:
        """Whether the terminal is what it waits for. `others` explain the other descriptors that it may wait on."""
        facts, reads = self._member.stat, wait.kind == "stream"
        if reads and exact:
            return True
        if facts.terminal and not facts.foreground:
            return False
        if reads:
            return not others or bool(self._prompt)
        watches_only_stdin = wait.below == 1 or wait.fds == (0,)
        if watches_only_stdin or (exact and self._prompt):
            return True
        if others or self._has_children:
            return False
        if self._prompt and not wait.timed:
            return True
        keeps_waking = wait.timed is not False and self._member.run_history().endswith("11")
        return not keeps_waking and (exact or self._system.is_raw_terminal(facts.terminal))

    def _candidates(self, wait: Wait) -> tuple[list[int], bool]:
        """The descriptors that the wait may be on, and whether it is known to be on all of them."""
        if wait.kind == "epoll":
            pollers = [fd for fd, target in self._descriptors.items() if target.kind == "epoll"]
            files = [self._system.open_file(self._member.pid, fd) for fd in pollers if wait.fd in (fd, None)]
            return [fd for file in files if file for fd in file.polled], True
        if wait.fds is not None:
            return [*wait.fds], True
        if wait.fd is not None and wait.kind != "poll":
            return [wait.fd], True
        fds = [fd for fd in self._descriptors if wait.below is None or fd < wait.below]
        # A process does not wait to read its own output.
        return [fd for fd in fds if wait.kind == "pipe_write" or fd not in (1, 2)], False

    def _explain_one(self, fd: int, wait: Wait, exact: bool) -> WaitFinding | None:
        target = self._descriptors.get(fd, OTHER)
        on_pipe = wait.kind in ("pipe_read", "pipe_write")
        if target.kind == "pipe" or (target.path and self._is_fifo(fd)):
            return self._pipe(fd, target, wait) if on_pipe or exact or wait.kind == "poll" else None
        if on_pipe:
            return None
        if target.kind == "terminal":
            if wait.writing:
                return self._finding(Rank.FULL_PIPE, "pipe", "cannot write to its terminal; Ctrl-S may have paused it")
            named = f" {target.path}" if target.path != "/dev/tty" and not self._tree.adopter else ""
            asking = f' after "{excerpt(self._prompt)}"' if self._prompt else ""
            step = (
                None
                if self._prompt
                else "Type there or, if it should read something else, give it that file or </dev/null."
            )
            what = f"waits for someone to type in its terminal{named}{asking}"
            return self._finding(Rank.INPUT, "input", what, next_step=step)
        one = self._system.socket(target)
        return self._sockets.explain(one, wait, exact) if one else None

    def _pipe(self, fd: int, target: Descriptor, wait: Wait) -> WaitFinding | None:
        member, writing = self._member, wait.kind == "pipe_write" or (wait.kind == "poll" and bool(wait.writing))
        file = self._system.open_file(member.pid, fd)
        if file is None or not (file.writable if writing else file.readable):
            return None
        ends = self._peers.pipe_ends(target, writing=not writing)
        if wait.kind in ("poll", "epoll") and member.pid in ends and not target.path:
            return None  # a pipe by which an event loop wakes itself
        other = next((pid for pid in reversed(ends) if pid != member.pid), ends[0] if ends else None)
        if writing:  # forked siblings have the reading end too, and never use it
            is_for_parent = member.stat.parent in ends and other in self._forked_siblings()
            return self._full_pipe(member.stat.parent if is_for_parent else other, wait)
        source = "its standard input" if fd == 0 else target.path or "a pipe"
        writer, step = self._tree.members.get(other or 0), None
        held = f", which {self._peers.describe(other)} holds open but does not write to" if other else ""
        if other == member.pid:
            rank, held = Rank.INNER_PIPE, ", whose other end only it holds"
        elif writer and not self._tree.is_left_behind(writer):
            rank = Rank.INNER_PIPE
        elif writer:
            rank, held = Rank.FOREIGN_PIPE, f", which {writer} was left in the background with, and keeps open"
            step = f"Start that process with its output elsewhere (>/dev/null 2>&1), or end it: kill {other}"
        else:
            # An event loop, or a poll that may be about something else, merely has its input open.
            is_awaited = wait.kind == "pipe_read" or wait.below == 1 or wait.fds == (fd,)
            if not is_awaited and wait.kind == "poll" and wait.fds is None:
                return None
            rank = Rank.FOREIGN_PIPE if is_awaited else Rank.IDLE if self._has_children else Rank.OPEN_INPUT
            step = (
                "If it needs no input, run it with </dev/null; otherwise send it, and close the pipe."
                if fd == 0
                else None
            )
        what = f"waits to read {source}{held}"
        return self._finding(rank, "pipe", what, other, next_step=step, is_sure=wait.kind == "pipe_read")

    def _full_pipe(self, reader: int | None, wait: Wait) -> WaitFinding:
        flow, what = Flow(wait.thread, wait.runs), "to a full pipe"
        relay = self._tree.adopter
        # `run` only passes the output on, so the reader that matters is the one behind it.
        relay_waits = self._system.waits(relay) if relay and relay == reader else []
        if relay and (relaying := next((one for one in relay_waits if one.kind == "pipe_write"), None)):
            target = self._system.descriptors(relay).get(relaying.fd or 1, OTHER)
            reader = next(iter(self._peers.pipe_ends(target, writing=False)), None)
            flow, what = Flow(relaying.thread, relaying.runs), "its output"
        held = f", which {self._peers.describe(reader)} does not read" if reader else ", which nobody reads"
        is_sure = wait.kind == "pipe_write"
        return self._finding(Rank.FULL_PIPE, "pipe", f"waits to write {what}{held}", reader, flow=flow, is_sure=is_sure)

    def _forked_siblings(self) -> list[int]:
        kin = (self._member.stat.parent, self._member.command)
        return [one.pid for one in self._tree.living() if (one.stat.parent, one.command) == kin]

    def _is_fifo(self, fd: int) -> bool:
        found = stat_or_none(self._system.path_of(self._member.pid, fd))
        return found is not None and stat.S_ISFIFO(found.st_mode)
