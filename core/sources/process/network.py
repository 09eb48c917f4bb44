"""The bytes that each of the job's TCP connections has carried."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from ...judge.measurements import Closed, Measurement, Transfer
from ...processes.tree import Tree
from ...system.values import Blind
from ..base import Sampling, Skipping, Source

STORED_SOCKETS = 256


class Network(Source):
    name = "network"

    def __init__(self, tree: Tree, left_out: Callable[[int | None], bool] = lambda _: False) -> None:
        """`left_out` is asked with the inode of a connection's other end."""
        self._tree, self._tree_changes, self._left_out = tree, -1, left_out
        self._inodes: set[int] = set()
        self._counts: dict[int, list[float]] = {}  # received, sent, segments in, segments out, when they last moved
        self._watched = False

    def sample(self, sampling: Sampling) -> Iterable[Measurement]:
        if self._tree_changes != self._tree.changes:
            self._tree_changes = self._tree.changes
            self._find_sockets()
        watched, self._watched = self._watched, True
        if not self._inodes and not self._counts:
            return ()
        sockets, mono = self._tree.system.sockets("tcp"), sampling.now.mono
        # Those that are not TCP, or only listen, cannot change until their process runs again.
        self._inodes = {inode for inode in self._inodes if inode in sockets and sockets[inode].state != "listening"}
        before, self._counts = self._counts, {}
        found: list[Measurement] = [Closed(connection=inode) for inode in before.keys() - self._inodes]
        for inode in self._inodes:
            one, known = sockets[inode], before.get(inode)
            now = [one.received, one.sent, one.segments_in, one.segments_out, mono]
            self._counts[inode] = known if known and known[:2] == now[:2] else now
            if watched and self._counts[inode] is now and not self._left_out(one.peer):
                received, sent, ins, outs, seconds = (new - old for new, old in zip(now, known or [0] * 5, strict=True))
                transfer = Transfer(
                    connection=inode,
                    peer=one.remote,
                    received=int(received),
                    sent=int(sent),
                    segments_in=int(ins),
                    segments_out=int(outs),
                    seconds=seconds if known else None,
                )
                found.append(transfer)
        return found

    def skipping(self, sampling: Sampling) -> Skipping | None:
        return None if self._inodes or self._counts else Skipping()

    def baseline(self) -> Any:
        return list(self._counts.items())[:STORED_SOCKETS]

    def restore(self, baseline: Any) -> None:
        self._counts, self._watched = dict(baseline), True

    def holds(self, inode: int | None) -> bool:
        return inode in self._inodes

    def _find_sockets(self) -> None:
        system, self._inodes, self.blind = self._tree.system, set(), None
        for member in self._tree.living():
            try:
                inodes = [target.inode for target in member.descriptors(system).values() if target.kind == "socket"]
            except Blind as blind:
                self.blind = str(blind)
                continue
            if inodes and not system.shares_network(member.pid):
                self.blind = f"{member.stat.name} is in another network namespace"
            self._inodes.update(inodes)
