"""What bytes on TCP connections show.

A steady flow one way is a transfer, and requests whose sizes differ are work. Like-sized ones may be items or polls.
"""

from __future__ import annotations

from collections import deque
from typing import Any

from ..base.lru import remember
from ..model import Observation, Verdict
from ..text.units import size
from .attempts import Attempts
from .measurements import BriefConnection, Closed, Transfer

KEEP_ALIVE_BYTES = 64  # of one message
PING_BYTES = 16  # a larger message that is answered, and sent every second, may be a request
KEEP_ALIVE_RATE = 256  # bytes a second, as are the next two
TRICKLE_RATE = 2 << 10
FLOOD_RATE = 1 << 20
SAMPLES_ONE_WAY = 3  # fewer may be a request and its answer
ALIKE = 0.05  # a clock or a counter in a message changes its size by less
REMEMBERED = 256
_Sizes = tuple[float, float]  # received, and sent


class _Connection:
    def __init__(self, peer: str, one_way: int = 0) -> None:
        self.peer, self.total = peer, (0.0, 0.0)
        self.one_way = one_way  # samples in a row
        self.shapes: deque[_Sizes] = deque(maxlen=4)
        self.differed: deque[bool] = deque(maxlen=6)


class Traffic:
    def __init__(self, attempts: Attempts) -> None:
        self._attempts = attempts
        self._connections: dict[int, _Connection] = {}
        self._closed: dict[str, deque[_Sizes]] = {}  # by peer: the totals of its last two connections

    def baseline(self) -> Any:
        return [[inode, one.peer, one.one_way] for inode, one in self._connections.items() if one.one_way]

    def restore(self, baseline: Any) -> None:
        for inode, peer, one_way in baseline:
            self._connections[inode] = _Connection(peer, int(one_way))

    def close(self, closed: Closed) -> None:
        if one := self._connections.pop(closed.connection, None):
            totals = self._closed.get(one.peer, deque(maxlen=2))
            totals.append(one.total)
            remember(self._closed, one.peer, totals, REMEMBERED)

    def brief(self, brief: BriefConnection) -> Observation | None:
        if brief.connection in self._connections:
            return None
        return self._request(f"{brief.who} made a connection", 1, "it was too brief to measure")

    def transfer(self, moved: Transfer, *, has_counted: bool) -> Observation | None:
        """`has_counted` says that the job's output has shown a counter, beside which a trickle proves nothing."""
        one = self._connections.get(moved.connection) or _Connection(moved.peer)
        remember(self._connections, moved.connection, one, REMEMBERED)
        received, sent = moved.received, moved.sent
        one.total = (one.total[0] + received, one.total[1] + sent)
        if received + sent <= 1:
            return None  # SYN and FIN count as a byte
        text = f"received {size(received)} from {one.peer}" if received >= sent else f"sent {size(sent)} to {one.peer}"
        is_printed = received > sent and self._attempts.explains_bytes(received, copies=1)
        self._attempts.note_bytes(sent)
        if self._is_made_again(one):
            self._attempts.note_reconnection()
            return self._request(text, moved.seconds is None, "its last connections there carried as much")
        if moved.seconds is None:
            return self._request(text, 1, "a new connection") if received + sent > 2 * KEEP_ALIVE_BYTES else None
        rate = (received + sent) / max(moved.seconds, 0.05)
        one.one_way = 0 if received and sent else one.one_way + 1
        messages = max(1, min(moved.segments_in, moved.segments_out) or moved.segments_in + moved.segments_out)
        shape = (received / messages, sent / messages)
        one.differed.append(bool(one.shapes) and not any(_alike(shape, earlier) for earlier in one.shapes))
        one.shapes.append(shape)
        differ = sum(one.differed) > one.differed.maxlen // 2  # pyright: ignore[reportOptionalOperand]
        asks_often = bool(received and sent) and messages >= moved.seconds
        if max(shape) <= (PING_BYTES if asks_often else KEEP_ALIVE_BYTES) and rate < KEEP_ALIVE_RATE and not differ:
            return _seen("noise", text, "a trickle of tiny messages, as keep-alives are")
        if is_printed:
            return None  # its output says what it is worth
        if rate >= FLOOD_RATE or (one.one_way >= SAMPLES_ONE_WAY and rate >= TRICKLE_RATE):
            return _seen("progress", text)
        if differ and not one.one_way and not self._attempts.repeats and (rate >= TRICKLE_RATE or not has_counted):
            return _seen("progress", text)
        return self._request(text, messages, "messages that may be items or polls", is_new=False)

    def _is_made_again(self, one: _Connection) -> bool:
        totals = self._closed.get(one.peer, ())
        if len(totals) < 2 or not _alike(*totals):
            return False
        return all(now <= before * (1 + ALIKE) + 1 for now, before in zip(one.total, totals[-1], strict=True))

    def _request(self, text: str, count: int, doubt: str, *, is_new: bool = True) -> Observation:
        if self._attempts.explains_requests(count, is_new=is_new):
            return _seen("noise", text, "the same attempt again")
        return _seen("weak", text, doubt)


def _alike(one: _Sizes, other: _Sizes) -> bool:
    return all(abs(a - b) <= ALIKE * max(a, b) + 2 for a, b in zip(one, other, strict=True))


def _seen(verdict: Verdict, text: str, reason: str | None = None) -> Observation:
    return Observation(source="network", verdict=verdict, text=text, reason=reason)
