"""What a change to a file shows. Shared by every source that looks at files.

Every file is judged by its content, but only one that the user named is quoted.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ...base.files import looks_touched
from ...base.lru import remember
from ...model import Observation, Verdict
from ...judge.lines import Novelty
from ...judge.text_stream import TextStream, last_best
from ...text.tokens import gist
from ...text.units import size
from ..text.tail import from_line_start, read_range

REMEMBERED_FILES = 2048
STORED_FILES = 64
FOLLOWED_TEXTS = 8
READ_BYTES = 16 << 10
HEAD_BYTES = 4 << 10


@dataclass(slots=True)
class _Known:
    size: int
    modified: int
    blocks: int
    highest: int  # the largest that it has been with this head
    head: bytes | None = None  # a hash would do, but for telling a longer head from another one


class FileChanges:
    def __init__(self, source: str, *, quotes: bool = False) -> None:
        self._source, self._quotes = source, quotes
        self._files: dict[str, _Known] = {}
        self._streams: dict[str, TextStream] = {}
        self._novelty = Novelty()
        self._lately: dict[object, None] = {}  # names and contents

    def knows(self, name: str) -> bool:
        return name in self._files

    def note(self, name: str, found: os.stat_result) -> None:
        """Take the file as it is now for the baseline."""
        known = _Known(found.st_size, found.st_mtime_ns, found.st_blocks, found.st_size)
        remember(self._files, name, known, REMEMBERED_FILES)

    def judge(self, name: str, path: str, found: os.stat_result, wall: float, *, created: bool) -> Observation | None:
        """`name` is the file's own path, and `path` the way to read it. None if it has not changed."""
        known = self._files.get(name)
        if known and (known.size, known.modified, known.blocks) == (found.st_size, found.st_mtime_ns, found.st_blocks):
            return None
        self.note(name, found)
        if known is None and created and self._is_new(gist(name, wall)):
            self._learn(name, path, found.st_size, wall)
            return self._seen("progress", name, f"is new, {size(found.st_size)}")
        if known:
            self._files[name].head, self._files[name].highest = known.head, max(known.highest, found.st_size)
        touched = _only_touched(found, known, created)
        if not found.st_size or (touched and (known is None or known.head is None)):
            self._learn(name, path, found.st_size, wall)
            return self._seen("noise", name, "was touched", "only its time changed")
        try:
            return self._judge_content(name, path, found, known, wall, touched)
        except PermissionError:
            grew = known is None or found.st_size > known.highest
            return self._seen("progress" if grew else "weak", name, f"changed, now {size(found.st_size)}")
        except OSError:
            return None

    def baseline(self) -> Any:
        recent = list(self._files.items())[-STORED_FILES:]
        return {name: [known.size, known.modified, known.blocks, known.highest] for name, known in recent}

    def restore(self, baseline: Any) -> None:
        self._files = {name: _Known(*values) for name, values in baseline.items()}

    def _judge_content(
        self, name: str, path: str, found: os.stat_result, known: _Known | None, wall: float, touched: bool
    ) -> Observation | None:
        length, head = found.st_size, read_range(path, 0, HEAD_BYTES)
        end = read_range(path, max(0, length - READ_BYTES), min(length, READ_BYTES))
        same_head = known is not None and (known.head is None or head.startswith(known.head[: len(head)]))
        self._keep_head(name, head)
        content_is_new = self._is_new(hash((length, head, end)))
        if not same_head:
            self._files[name].highest = length
        grown = length - known.size if known and same_head else 0
        as_text = b"\0" not in head + end and (grown > 0 or length <= READ_BYTES or known is None)
        if as_text and (grown > 0 or content_is_new):
            return self._judge_text(name, end, length, grown, known is None, wall)
        if not as_text:
            if known is None or (same_head and length > known.highest):
                return self._seen("progress", name, f"grew to {size(length)}")
            if grown:
                return self._seen("noise", name, f"is at {size(length)} again", "it is below its high-water mark")
            if same_head and found.st_blocks > known.blocks and not touched:
                return self._seen("progress", name, f"is being filled in, {size(found.st_blocks * 512)} so far")
            # Of a large file only the ends were compared, and a database changes in the middle.
            if not touched and (content_is_new or length > HEAD_BYTES + READ_BYTES):
                return self._seen("weak", name, "was written over", "it did not grow")
        return self._seen("noise", name, "was touched" if touched else "was written again", "its content is the same")

    def _judge_text(
        self, name: str, end: bytes, length: int, grown: int, first_sight: bool, wall: float
    ) -> Observation | None:
        stream, mid_line = self._streams.get(name), length > len(end)
        if 0 < grown < len(end):
            earlier, added = end[:-grown], end[-grown:]
        elif first_sight:
            # Where the old content ends is not known, so the last line is judged against those before it.
            cut = end.rstrip().rfind(b"\n") + 1
            earlier, added = end[:cut], end[cut:]
        else:
            earlier, stream = b"", None
            added, mid_line = from_line_start(end) if mid_line else (end, False)
        if len(added) >= 1024 and b"\n" not in added and b"\r" not in added and grown > 0:
            return self._seen("progress", name, f"grew by {size(grown)}")
        if stream is None:
            stream = TextStream(self._source, self._novelty, mid_line=mid_line)
            stream.feed(earlier, wall)
        remember(self._streams, name, stream, FOLLOWED_TEXTS)
        seen = stream.feed(added, wall)
        if seen and not self._quotes:
            what = f"grew to {size(length)}" if grown > 0 else f"was written, {size(length)}"
            return self._seen(seen.verdict, name, what, seen.reason).replace(count=seen.count)
        return seen and seen.replace(text=f"{os.path.basename(name)}: {seen.text}")

    def _learn(self, name: str, path: str, length: int, wall: float) -> None:
        """Remember a small file's content without judging it, so that the same again is not taken for new."""
        if 0 < length <= HEAD_BYTES:
            try:
                content = read_range(path, 0, length)
            except OSError:
                return
            self._keep_head(name, content)
            self._is_new(hash((length, content, content)))
            TextStream(self._source, self._novelty).feed(content, wall)

    def _keep_head(self, name: str, head: bytes) -> None:
        self._files[name].head = head
        if len(self._files) > STORED_FILES:
            # Heads are kept for the most recent files only.
            names = reversed(self._files)
            self._files[next(name for index, name in enumerate(names) if index == STORED_FILES)].head = None

    def _is_new(self, key: object) -> bool:
        new = key not in self._lately
        remember(self._lately, key, None, REMEMBERED_FILES)
        return new

    def _seen(self, verdict: Verdict, name: str, what: str, reason: str | None = None) -> Observation:
        return Observation(source=self._source, verdict=verdict, text=f"{os.path.basename(name)} {what}", reason=reason)


def _only_touched(found: os.stat_result, known: _Known | None, created: bool) -> bool:
    if known:
        return looks_touched(found) and known.size == found.st_size
    return not created and (looks_touched(found) or found.st_ctime_ns != found.st_mtime_ns)  # the latter is chmod(1)


def best_of(observations: Iterable[Observation | None]) -> list[Observation]:
    """One record for a sample: that with the best verdict, and an amount if any has one, counting its equals."""
    found = [seen for seen in observations if seen]
    if not found:
        return []
    best = last_best(sorted(found, key=lambda seen: seen.amount is not None), lambda seen: seen.verdict)
    return [best.replace(count=sum(seen.count for seen in found if seen.verdict == best.verdict))]
