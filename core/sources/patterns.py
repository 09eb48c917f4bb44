"""`--fail-on`: lines of output or of a log that are failure evidence. It reads every line, even of a flood."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import regex

from ..model import Observation
from ..text.printable import ESCAPE
from ..text.stream import OWN_PREFIX, excerpt
from .base import Sampling
from .baselines import pattern_key
from .logs import TailSource

BLOCK_BYTES = 1 << 20
BLOCKS_A_SAMPLE = 256
MATCHES_A_SAMPLE = 5
LONGEST_LINE = 64 << 10
PATIENCE_SECONDS = 0.5


class FailurePatterns(TailSource):
    def __init__(self, name: str, path: str, patterns: Sequence[str]) -> None:
        super().__init__(name, path)
        self._texts = patterns
        self._caught_up: Sequence[int] | None = None
        self._open_line = b""
        self._open_line_searched = False
        self._reported_early: str | None = None

    @property
    def key(self) -> str:
        return pattern_key(self._tail.path)

    @cached_property
    def _patterns(self) -> list[regex.Pattern[str]]:
        # Unlike `re`, this engine can give up, and lets the watcher's other threads run while it works.
        try:
            return [regex.compile(text, regex.MULTILINE) for text in self._texts]
        except regex.error as error:  # armed with another version of the library
            raise OSError(f"a --fail-on pattern cannot be used: {error}") from None

    def sample(self, sampling: Sampling) -> Iterable[Observation]:
        ahead = sampling.job.patterns_read.get(self.key)
        if ahead and ahead != self._caught_up and self._tail.skip_to(*ahead):
            self._open_line = b""
        self._caught_up = ahead
        lines: dict[str, None] = {}
        for block in self._blocks(sampling.final):
            text = re.sub(ESCAPE, "", block.decode("utf-8-sig", errors="replace")).replace("\r", "\n")
            for pattern in self._patterns:
                for line in self._matching_lines(pattern, text):
                    if len(lines) >= MATCHES_A_SAMPLE:
                        break
                    if not line.startswith(OWN_PREFIX):
                        lines[line] = None
        if early := self._reported_early:
            lines = {line: None for line in lines if not line.startswith(early)}
        if not self._open_line_searched:
            self._reported_early = None
        elif lines:
            self._reported_early = [*lines][-1]
        return [Observation(source=self.name, verdict="failure", text=excerpt(line)) for line in lines]

    def _blocks(self, final: bool) -> Iterator[bytes]:
        """Whole lines; and an unfinished one once it has come to rest, as a last message often does."""
        grew = False
        for _ in range(BLOCKS_A_SAMPLE):
            if not (data := self._tail.read(BLOCK_BYTES, newest=False)):
                break
            if self._tail.jumped and self._tail.path.endswith(".output"):
                self.blind = "output came faster than --fail-on could read it, so some lines were not checked"
            data = (b"" if self._tail.jumped else self._open_line) + data
            end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
            if len(data) - end > LONGEST_LINE:
                yield data
                self._open_line = data[-1024:]
            else:
                yield data[:end]
                self._open_line = data[end:]
            grew, self._open_line_searched = True, False
        if self._open_line and not self._open_line_searched and (final or not grew):
            self._open_line_searched = True
            yield self._open_line

    def _matching_lines(self, pattern: regex.Pattern[str], text: str) -> Iterator[str]:
        start = 0
        try:
            while start < len(text) and (
                found := pattern.search(text, start, concurrent=True, timeout=PATIENCE_SECONDS)
            ):
                first, last = text.rfind("\n", 0, found.start()) + 1, text.find("\n", found.start())
                line = text[first : len(text) if last < 0 else last]
                # A match that spans lines does not count.
                if line and (hit := pattern.search(line, concurrent=True, timeout=PATIENCE_SECONDS)):
                    yield line if len(line) < 1000 else line[max(0, hit.start() - 80) :][:1000]
                start = first + len(line) + 1
        except TimeoutError:
            self.blind = f"--fail-on {pattern.pattern!r} is too slow, so some lines were not checked"
