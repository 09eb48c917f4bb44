"""A set of hashes in a fixed 64 KiB: a Bloom filter, which is emptied when it is full."""

from __future__ import annotations

_PLACE_BITS = 19
CAPACITY = 60_000  # one in 40 is then found that was never added


class Bloom:
    __slots__ = ("_bits", "_count")

    def __init__(self) -> None:
        self._bits, self._count = bytearray(), 0

    def __contains__(self, key: int) -> bool:
        return bool(self._bits) and all(self._bits[place >> 3] >> (place & 7) & 1 for place in _places(key))

    def add(self, key: int) -> None:
        if key in self:
            return
        if self._count % CAPACITY == 0:
            self._bits = bytearray(1 << _PLACE_BITS >> 3)
        self._count += 1
        for place in _places(key):
            self._bits[place >> 3] |= 1 << (place & 7)


def _places(key: int) -> tuple[int, int, int]:
    # The bits of a tuple's hash are not mixed well enough to be used apart.
    key, mask = hash(b"%d" % key), (1 << _PLACE_BITS) - 1
    return key & mask, key >> _PLACE_BITS & mask, key >> 2 * _PLACE_BITS & mask
