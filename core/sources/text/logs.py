"""Text that is appended to a file: `--log`, and the output that `run` spools."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ...model import Observation
from ...judge.text_stream import TextStream
from ..base import Sampling, Source
from ..baselines import log_key
from .tail import Tail

JUDGED_BYTES = 64 << 10  # of a flood, the newest are enough to tell
RECALLED_BYTES = 16 << 10


class TailSource(Source):
    def __init__(self, name: str, path: str) -> None:
        self.name = name
        self._tail = Tail(path)

    def baseline(self) -> Any:
        return [self._tail.inode, self._tail.offset]

    def restore(self, baseline: Any) -> None:
        self._tail.restore(*baseline)


class Log(TailSource):
    def __init__(self, name: str, path: str) -> None:
        super().__init__(name, path)
        self._stream: TextStream | None = None

    @property
    def key(self) -> str:
        return log_key(self._tail.path)

    def sample(self, sampling: Sampling) -> Iterable[Observation]:
        wall = sampling.now.wall
        if self._stream is None:
            # Lines that were there before are not new when they come again.
            self._stream = TextStream(self.name)
            if self._tail.offset:
                self._stream.feed(self._tail.before(RECALLED_BYTES), wall)
        data = self._tail.read(JUDGED_BYTES, newest=True)
        if not data:
            if self.name == "output" and not sampling.prompt:
                sampling.prompt = self._stream.open_line
            return ()
        sampling.text_bytes += len(data)
        if self._tail.jumped:
            self._stream.restart(mid_line=self._tail.mid_line)
        seen = self._stream.feed(data, wall)
        return [seen] if seen else ()
