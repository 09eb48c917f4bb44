"""Text that is appended to a file: `--log`, and the output that `run` spools."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ...judge.measurements import Printed
from ..base import Found, Sampling, Skipping, Source
from ..baselines import log_key
from .tail import Tail

JUDGED_BYTES = 64 << 10  # of a flood, the newest are enough to tell
RECALLED_BYTES = 16 << 10


class TailSource(Source):
    def __init__(self, name: str, path: str) -> None:
        self.name = name
        self._tail = Tail(path, is_held=name == "output")

    def baseline(self) -> Any:
        return [self._tail.inode, self._tail.offset]

    def restore(self, baseline: Any) -> None:
        self._tail.restore(*baseline)


class Log(TailSource):
    _has_begun = False

    @property
    def key(self) -> str:
        return log_key(self._tail.path)

    def sample(self, sampling: Sampling) -> Iterable[Found]:
        tail, offset = self._tail, self._tail.offset
        earlier = tail.before(RECALLED_BYTES) if offset and not self._has_begun else b""
        data, self._has_begun = tail.read(JUDGED_BYTES, newest=True), True
        if not data and not earlier:
            return ()
        size = max(len(data), tail.offset - offset)
        sampling.text_bytes += size
        facts = {"earlier": earlier, "jumped": tail.jumped, "mid_line": tail.mid_line}
        return [Printed(source=self.name, stream=tail.path, data=data, size=size, **facts)]

    def skipping(self, sampling: Sampling) -> Skipping | None:
        return Skipping(tail=self._tail)
