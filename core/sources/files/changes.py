"""Measures how a file has changed since it was last seen. Shared by every source that looks at files."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from zlib import crc32

from ...base.files import looks_touched, read_range
from ...base.lru import remember
from ...judge.measurements import FileChange, Gone
from ..text.tail import from_line_start

REMEMBERED_FILES = 2048
STORED_FILES = 64
READ_BYTES = 16 << 10
HEAD_BYTES = 4 << 10


@dataclass(slots=True)
class _Known:
    size: int
    modified: int
    blocks: int
    head: bytes | None = None  # a hash would do, but for telling a longer head from another one


class FileChanges:
    def __init__(self, source: str, *, is_named: bool = False, is_own: bool = True) -> None:
        self._blank = FileChange(source=source, name="", size=0, is_named=is_named, is_own=is_own)
        self._files: dict[str, _Known] = {}
        self._begun: deque[str] = deque(maxlen=4)

    def knows(self, name: str) -> bool:
        return name in self._files

    def note(self, name: str, found: os.stat_result) -> None:
        """Take the file as it is now for the baseline."""
        remember(self._files, name, _Known(found.st_size, found.st_mtime_ns, found.st_blocks), REMEMBERED_FILES)

    def measure(self, name: str, path: str, found: os.stat_result, *, created: bool) -> Iterator[FileChange | Gone]:
        """`name` is the file's own path, and `path` the way to read it. Nothing if it has not changed."""
        known = self._files.get(name)
        if known and (known.size, known.modified, known.blocks) == (found.st_size, found.st_mtime_ns, found.st_blocks):
            return
        self.note(name, found)
        if known is None:
            for gone in [earlier for earlier in self._begun if not os.path.lexists(earlier)]:
                self._begun.remove(gone)
                yield Gone(source=self._blank.source, name=gone)
            self._begun.append(name)
        change = self._blank.replace(
            name=name,
            size=found.st_size,
            before=known and known.size,
            created=created and known is None,
            touched=_only_touched(found, known, created),
            filled=known is not None and found.st_blocks > known.blocks,
            same_start=known is not None,
        )
        try:
            yield self._with_content(change, path, known and known.head)
        except PermissionError:
            yield change
        except OSError:
            return

    def baseline(self) -> Any:
        recent = list(self._files.items())[-STORED_FILES:]
        return {name: [known.size, known.modified, known.blocks] for name, known in recent}

    def restore(self, baseline: Any) -> None:
        self._files = {name: _Known(*values[:3]) for name, values in baseline.items()}

    def _with_content(self, change: FileChange, path: str, last_head: bytes | None) -> FileChange:
        length, head = change.size, read_range(path, 0, HEAD_BYTES)
        end = read_range(path, max(0, length - READ_BYTES), min(length, READ_BYTES))
        self._keep_head(change.name, head)
        same_start = change.same_start and head.startswith((last_head or b"")[: len(head)])
        change = change.replace(
            same_start=same_start,
            touched=change.touched and (same_start or change.before is None),
            digest=crc32(head + end, length & 0xFFFFFFFF),
            is_whole=length <= HEAD_BYTES + READ_BYTES,
        )
        grown, mid_line = length - (change.before or 0) if same_start else 0, length > len(end)
        if b"\0" in head + end or not (grown > 0 or not mid_line or change.before is None):
            return change
        if 0 < grown < len(end):
            cut, change = len(end) - grown, change.replace(continues=True)
        elif change.before is None:
            # Where the old content ends is not known, so the last line is judged against those before it.
            cut = end.rstrip().rfind(b"\n") + 1
        else:
            (end, mid_line), cut = from_line_start(end) if mid_line else (end, False), 0
        return change.replace(earlier=end[:cut], text=end[cut:], mid_line=mid_line)

    def _keep_head(self, name: str, head: bytes) -> None:
        self._files[name].head = head
        if len(self._files) > STORED_FILES:
            # Heads are kept for the most recent files only.
            names = reversed(self._files)
            self._files[next(name for index, name in enumerate(names) if index == STORED_FILES)].head = None


def _only_touched(found: os.stat_result, known: _Known | None, created: bool) -> bool:
    if known:
        return looks_touched(found) and known.size == found.st_size
    return not created and (looks_touched(found) or found.st_ctime_ns != found.st_mtime_ns)  # the latter is chmod(1)
