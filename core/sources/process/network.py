"""Bytes on the job's TCP connections, above a keep-alive trickle."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ...base.lru import remember
from ...model import Observation
from ...processes.tree import Tree
from ...system.values import Blind, Socket
from ...text.units import size
from ..base import Sampling, Source
from ..files.changes import best_of

# Keep-alives and status polls are small messages of the same size, again and again. A transfer is neither.
TRICKLE_RATE = 256  # bytes a second
SMALL_MESSAGE = 128
SMALL_EXCHANGE = 1500
FLOOD_RATE = 32 << 10
FIRST_SIGHT = 16 << 10  # more than a handshake and a short answer
STORED_SOCKETS = 256


class Network(Source):
    name = "network"

    def __init__(self, tree: Tree) -> None:
        self._tree, self._tree_changes = tree, -1
        self._inodes: set[int] = set()
        self._counts: dict[int, list[float]] = {}  # received, sent, segments in, segments out, when they last moved
        self._shapes: dict[tuple[int, int], None] = {}
        self._watched = False

    def sample(self, sampling: Sampling) -> Iterable[Observation]:
        if self._tree_changes != self._tree.changes:
            self._tree_changes = self._tree.changes
            self._find_sockets()
        watched, self._watched = self._watched, True
        if not self._inodes:
            return ()
        sockets, mono = self._tree.system.sockets("tcp"), sampling.now.mono
        # Those that are not TCP, or only listen, cannot change until their process runs again.
        self._inodes = {inode for inode in self._inodes if inode in sockets and sockets[inode].state != "listening"}
        before, self._counts, found = self._counts, {}, []
        for inode in self._inodes:
            one = sockets[inode]
            now = [one.received, one.sent, one.segments_in, one.segments_out, mono]
            known = before.get(inode)
            self._counts[inode] = known if known and known[:2] == now[:2] else now
            if known is None:
                if watched and one.received + one.sent >= FIRST_SIGHT:
                    found.append(self._seen("progress", _traffic(one, one.received, one.sent)))
            elif known[:2] != now[:2]:
                found.append(self._judge(one, *(new - old for new, old in zip(now, known, strict=True))))
        return best_of(found)

    def baseline(self) -> Any:
        return list(self._counts.items())[:STORED_SOCKETS]

    def restore(self, baseline: Any) -> None:
        self._counts, self._watched = dict(baseline), True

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

    def _judge(
        self, one: Socket, received: float, sent: float, segments_in: float, segments_out: float, seconds: float
    ) -> Observation | None:
        if received + sent <= 1:
            return None  # SYN and FIN count as a byte
        text, rate = _traffic(one, received, sent), (received + sent) / max(seconds, 0.05)
        shape = round(received / max(1, segments_in)), round(sent / max(1, segments_out))
        two_way = min(received, sent) > max(received, sent) / 20
        small = max(shape) <= (SMALL_EXCHANGE if two_way else SMALL_MESSAGE)
        if rate >= FLOOD_RATE or (rate >= TRICKLE_RATE and not small) or (rate >= 8 * TRICKLE_RATE and not two_way):
            return self._seen("progress", text)
        new = shape not in self._shapes
        remember(self._shapes, shape, None, 64)
        # Messages of two or three sizes are a keep-alive whose clock or counter gains a digit.
        if new and len(self._shapes) > 3:
            return self._seen("weak", text, "a trickle, but of messages that differ")
        return self._seen("noise", text, "a trickle of like messages, as keep-alives and polls are")


def _traffic(one: Socket, received: float, sent: float) -> str:
    return f"received {size(received)} from {one.remote}" if received >= sent else f"sent {size(sent)} to {one.remote}"
