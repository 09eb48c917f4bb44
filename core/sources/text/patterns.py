"""`--fail-on` and `--done-on`: lines of output or of a log that are failure evidence, or say that the job is done.

It reads every line, even of a flood, a block at a time. Whatever it cannot check, it names in `blind`.
"""

from __future__ import annotations

import re
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import regex

from ...judge.text import SHOWN_CHARACTERS, excerpt
from ...model import Observation
from ...policy.telling import is_own_notice
from ...text.encodings import decode_lines
from ...text.printable import ESCAPE
from ...text.secrets import mask_secrets
from ...text.units import size
from ..base import Sampling
from ..baselines import pattern_key
from .authors import Authors
from .logs import TailSource

BLOCK_BYTES = 1 << 20
BLOCKS_A_SAMPLE = 256
RECORDS_A_SAMPLE = 50  # further matches are counted in one more
LONGEST_LINE = 128 << 10  # a longer one is searched in pieces that overlap by this much
LONGEST_QUOTED = LONGEST_LINE // 8  # so a piece, which may start within a secret, is never quoted
PATIENCE_SECONDS = 0.5
MAY_BE_THEIRS = "a line matches --fail-on, but another wrote to the same file just then, and it may be theirs"
_TO_LINE_START = r"\x1b\[(?:[01]?G|[\d;]*+[EFHf])"


class FailurePatterns(TailSource):
    FLAG = "--fail-on"
    TAKES_A_RESTING_LINE = True  # one that is unfinished; at a job's last look, any is taken

    def __init__(
        self, name: str, path: str, patterns: Sequence[str], seconds: float | None = None, notes: str | None = None
    ) -> None:
        """`seconds` bounds each sample. `notes` is the spool that says whose each part of a shared file is."""
        super().__init__(name, path)
        self._authors = Authors(notes, path) if notes else None
        self._texts, self._seconds = patterns, seconds
        self._deadline = float("inf")
        self._caught_up: Sequence[int] | None = None
        self._open_line = b""
        self._open_line_searched = self._open_line_reported = False
        self._has_read = False
        self._cut_short = False  # the last sample ended before the file did
        self._missed: dict[str, None] = {}  # why lines were passed over for good

    @property
    def key(self) -> str:
        return pattern_key(self._tail.path, self.FLAG)

    def baseline(self) -> Any:
        """An unfinished line is left for whoever goes on from here, unless it has matched already."""
        return [self._tail.inode, self._tail.offset_before(b"" if self._open_line_reported else self._open_line)]

    @cached_property
    def _patterns(self) -> list[regex.Pattern[str]]:
        # Unlike `re`, this engine can give up, and lets the watcher's other threads run while it works.
        try:
            return [regex.compile(text, regex.MULTILINE) for text in self._texts]
        except regex.error as error:  # armed with another version of the library
            raise OSError(f"a {self.FLAG} pattern cannot be used: {error}") from None

    def sample(self, sampling: Sampling) -> Iterable[Observation]:
        if self._seconds is not None:
            self._deadline = time.monotonic() + self._seconds
        ahead = sampling.job.patterns_read.get(self.key)
        if ahead and ahead != self._caught_up and self._tail.skip_to(*ahead):
            self._open_line, self._open_line_reported = b"", False
        self._caught_up = ahead
        self._tail.include_rotated(sampling.job.armed_at)
        patterns, matches = list(self._patterns), _Matches()

        def search(block: bytes, *, has_first_line: bool = True) -> list[tuple[str, int]]:
            text = self._plain_text(block)
            found = self._search(patterns, text if has_first_line else text.partition("\n")[2])
            return [pair for pair in found if not is_own_notice(pair[0], sampling.job.tag)]

        for block, is_open, start in self._blocks(sampling.final):
            lines = search(block, has_first_line=not self._open_line_reported)
            if lines and self._authors and start is not None:
                own, either = self._authors.split(block, self._tail.inode or 0, start)
                if either and search(either):
                    self._missed[MAY_BE_THEIRS] = None
                if len(own) < len(block):
                    lines = search(own, has_first_line=not self._open_line_reported)
            matches.add(lines)
            self._open_line_reported = is_open and (self._open_line_reported or bool(lines))
        unread = self._tail.unread() if self._cut_short else 0
        behind = [f"{self.FLAG} had no time for the last {size(unread)}"] if unread else []
        self.blind = "; ".join([*self._missed, *behind]) or None
        return matches.observations(self.name)

    def _blocks(self, final: bool) -> Iterator[tuple[bytes, bool, int | None]]:
        """Whole lines; and an unfinished one once it has come to rest, as a last message often does.

        Each comes with whether it is unfinished, and with its offset, if it stands so in the present file.
        """
        tail, grew, self._cut_short = self._tail, False, True
        for _ in range(BLOCKS_A_SAMPLE):
            inode = tail.inode
            if time.monotonic() >= self._deadline:
                break
            data = tail.read(BLOCK_BYTES, newest=False)
            if tail.lost and self.name == "output":
                self._miss("output came faster than it could be read, or was overwritten or deleted")
            elif tail.lost and self._has_read:  # a job often starts by emptying its last run's log
                self._miss(f"{tail.path} was emptied, replaced or deleted between two looks", sure=False)
            self._has_read |= bool(data)
            # A spool is rotated in the middle of a line, but a log's new file starts a new one.
            if self._open_line and (tail.jumped or (tail.inode != inode and self.name != "output")):
                yield self._open_line, False, None
                self._open_line = b""
            if not data:
                self._cut_short = False
                break
            data, grew, self._open_line_searched = self._open_line + data, True, False
            if end := max(data.rfind(b"\n"), data.rfind(b"\r")) + 1:
                yield data[:end], False, tail.start_of(data)
            if len(data) - end > LONGEST_LINE:
                yield data[end:], True, tail.start_of(data[end:])
            self._open_line = data[end:][-LONGEST_LINE:]
        if self._open_line and not self._open_line_searched and (final or (self.TAKES_A_RESTING_LINE and not grew)):
            self._open_line_searched = True
            yield self._open_line, True, tail.start_of(self._open_line)

    def _plain_text(self, block: bytes) -> str:
        (text, is_foreign), has_zeros = decode_lines(block), b"\0" in block
        if is_foreign and has_zeros and self.name == "logs":
            self._miss(f"{self._tail.path} is compressed, or in an unknown encoding", sure=False)
        elif (is_foreign or has_zeros) and not all(map(_is_about_ascii, self._texts)):
            self._miss("the text is not UTF-8 and was read as Latin-1, which may be the wrong encoding", sure=False)
        if "\x1b" in text:
            text = re.sub(ESCAPE, "", re.sub(_TO_LINE_START, "\n", text))
        return text.replace("\r", "\n")

    def _search(self, patterns: list[regex.Pattern[str]], text: str) -> list[tuple[str, int]]:
        """Each line that matches, once, with the column of a match. Under a deadline, slow patterns are removed."""
        found: dict[int, tuple[str, int]] = {}
        for pattern in list(patterns):
            try:
                for start, line in self._candidates(pattern, text):
                    # A match that spans lines does not count.
                    if line and start not in found and (hit := self._find(pattern, line, 0)):
                        found[start] = line, hit.start()
            except TimeoutError:
                self._miss(f"{self.FLAG} {pattern.pattern!r} is too slow for this much text")
                if self._seconds is not None:
                    patterns.remove(pattern)
        return [found[start] for start in sorted(found)]

    def _candidates(self, pattern: regex.Pattern[str], text: str) -> Iterator[tuple[int, str]]:
        """The lines that may match, with where they start. Searching a block is much faster than trying each line."""
        start, tries_each_line = 0, _sees_other_lines(pattern.pattern)
        while start < len(text):
            if not tries_each_line:
                if not (found := self._find(pattern, text, start)):
                    return
                start = text.rfind("\n", 0, found.start()) + 1
            end = text.find("\n", start)
            end = len(text) if end < 0 else end
            yield start, text[start:end]
            start = end + 1

    def _find(self, pattern: regex.Pattern[str], text: str, start: int) -> regex.Match[str] | None:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        # Half of what is left, so that a slow pattern leaves the others some.
        return pattern.search(text, start, concurrent=True, timeout=min(PATIENCE_SECONDS, left / 2))

    def _miss(self, cause: str, *, sure: bool = True) -> None:
        self._missed[f"{cause}, so " + ("some lines were not checked" if sure else f"{self.FLAG} may miss lines")] = (
            None
        )


class DonePatterns(FailurePatterns):
    FLAG = "--done-on"
    TAKES_A_RESTING_LINE = False  # a buffered log rests anywhere, and an end is final

    def sample(self, sampling: Sampling) -> Iterable[Observation]:
        return [line.replace(verdict="progress", is_done=True, count=1) for line in super().sample(sampling)][:1]


class _Matches:
    """The matching lines of one sample: the first few each by itself, and the rest by their last."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, int]] = Counter()
        self._last, self._others = ("", 0), 0

    def add(self, lines: Iterable[tuple[str, int]]) -> None:
        for line in lines:
            if line in self._counts or len(self._counts) < RECORDS_A_SAMPLE:
                self._counts[line] += 1
            else:
                self._last, self._others = line, self._others + 1

    def observations(self, source: str) -> list[Observation]:
        return [
            Observation(source=source, verdict="failure", text=_quote(*line), count=count)
            for line, count in (*self._counts.items(), (self._last, self._others))
            if count
        ]


def _quote(line: str, column: int) -> str:
    if len(line) > LONGEST_QUOTED:
        return f"a line of over {size(LONGEST_QUOTED)} matches the pattern"
    start = column - 80 if column > SHOWN_CHARACTERS - 80 and len(line) > SHOWN_CHARACTERS else 0
    return excerpt(("…" if start else "") + mask_secrets(line, start))


def _is_about_ascii(pattern: str) -> bool:
    return pattern.isascii() and not re.search(r"\\(?:[uUNpP]|x[89a-fA-F]|[23][0-7]{2})", pattern)


def _sees_other_lines(pattern: str) -> bool:
    """Whether the lines around one could keep it from matching."""
    forbids = "(?!" in pattern or "(?<!" in pattern
    crosses = any(sign in pattern for sign in ("\\s", "\\W", "\\D", "[^", "(?s"))
    return (forbids and crosses) or any(sign in pattern for sign in ("\\A", "\\Z", "\\z", "(?-m"))
