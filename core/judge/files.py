"""What changes to files show. A size or an offset counts past its high-water mark, and text counts by what it says.

Every file is judged by its content, but only one that the user named is quoted.
"""

from __future__ import annotations

import os
from collections import deque
from typing import Any

from ..base.lru import remember
from ..model import Amount, Observation, Verdict
from ..text.units import plural, size
from .attempts import Attempts
from .lines import Lines
from .measurements import Entries, FileChange, Gone, Offset, Scan, When
from .text import TextStream
from .totals import Totals
from .traffic import TRICKLE_RATE

REMEMBERED_MARKS = 4096
STORED_MARKS = 128
FOLLOWED_TEXTS = 64
RECALLED_BYTES = 1024
LONGEST_LINE = 1024
REWRITES_A_SAMPLE = 4  # of a status file, which only shows its last


class Files:
    def __init__(self, attempts: Attempts) -> None:
        self._attempts, self._lines, self._totals = attempts, Lines(), Totals()
        self._marks: dict[str, int] = {}  # the highest size, offset or count of each
        self._streams: dict[str, TextStream] = {}
        self._begun: dict[str, None] = {}  # files that were first seen as the job wrote them
        self._gone: deque[int] = deque(maxlen=2)  # the sizes of the last of those to go

    def baseline(self) -> Any:
        return dict(list(self._marks.items())[-STORED_MARKS:])

    def restore(self, baseline: Any) -> None:
        self._marks = {name: int(mark) for name, mark in baseline.items()}

    def gone(self, file: Gone) -> None:
        self._gone.append(self._marks.get(f"{file.source} {file.name}", 0))

    def change(self, file: FileChange, when: When, *, has_counted: bool) -> Observation | None:
        key = f"{file.source} {file.name}"
        if file.before is None:
            remember(self._begun, key, None, REMEMBERED_MARKS)
        # A file with other content begins anew, unless the job is only trying once more.
        goes_on = file.same_start or self._attempts.retries
        highest = max(self._marks.get(key, 0), file.before or 0) if goes_on else 0
        remember(self._marks, key, max(highest, file.size), REMEMBERED_MARKS)
        # A database changes its header as it grows, so a size that the file never had counts whatever its start.
        largest = max(self._marks.get(f"largest {key}", 0), file.before or 0)
        remember(self._marks, f"largest {key}", max(largest, file.size), REMEMBERED_MARKS)
        if file.size < (file.before or 0):
            remember(self._marks, f"restarts {key}", self._marks.get(f"restarts {key}", 0) + 1, REMEMBERED_MARKS)
        if file.text is not None and len(file.text) >= LONGEST_LINE and not any(map(file.text.__contains__, b"\r\n")):
            file = file.replace(text=None)  # without lines, it is data
        if file.text is None and file.before and file.size > largest:
            file, highest = file.replace(same_start=True), largest
        grown = file.size - (file.before or 0) if file.same_start else 0
        if file.is_own and not file.touched:
            self._attempts.note_bytes(grown if grown > 0 else file.size * REWRITES_A_SAMPLE)
        seen = self._judge_change(file, highest, grown, when)
        if seen is None or seen.verdict == "noise":
            return seen
        if file.text is None and file.size <= largest and self._marks.get(f"restarts {key}", 0) > 1:
            if self._attempts.is_seen_again or self._attempts.repeats:
                return seen.replace(verdict="noise", reason="the same attempt again")
            return seen.replace(verdict="weak", reason="it has been this large before")
        is_temporary = len(self._gone) == 2 and key in self._begun and file.size <= 2 * max(self._gone)
        if self._attempts.retries and (is_temporary or (seen.verdict == "weak" and file.text is None)):
            return seen.replace(verdict="noise", reason="the same attempt again")
        if has_counted and not file.is_named and file.text is None and 0 < grown < TRICKLE_RATE * when.step:
            return seen.replace(verdict="weak", reason="a trickle, while the count in its output stands still")
        return seen

    def offset(self, at: Offset) -> Observation | None:
        # Each user has its own mark, since one often reads what another has just written or read.
        key = f"{at.user} {at.name}"
        highest = self._marks.get(key)
        remember(self._marks, key, max(at.offset, highest or 0), REMEMBERED_MARKS)
        if not at.offset or (at.writing and at.offset >= at.length > 0):
            return None
        where = f"{'writing' if at.writing else 'reading'} {os.path.basename(at.name)} at {size(at.offset)}"
        if highest is None:
            # A file caught open by chance, in a command's start-up or a poll, says nothing; one that is dwelt on does.
            return _seen("weak", where, "a file not seen before") if at.dwells and not at.writing else None
        if at.offset <= highest or not at.held:
            return _seen("noise", where, "it has been this far before")
        amounts = [Amount(done=at.offset, total=at.length, unit="bytes")] if at.length >= at.offset else []
        return _seen("progress", where).replace(amount=self._totals.take(amounts))

    def scan(self, read: Scan) -> Observation | None:
        """It counts until it amounts to the files' whole size, after which it can only be rereading."""
        key = f"scan {read.who} {read.name}"
        remember(self._marks, key, scanned := self._marks.get(key, 0) + read.size, REMEMBERED_MARKS)
        text = f"{read.who} read {size(read.size)} with {os.path.basename(read.name)} open"
        return _seen("weak", text, "no offset shows how far it is") if scanned <= read.length else None

    def entries(self, held: Entries) -> Observation | None:
        """Folders, links and removals: a count past either of its marks. A lock file that comes and goes is not."""
        keys, count = [f"{mark} {held.folder}" for mark in ("last", "fewest", "most")], held.count
        last, fewest, most = (count if held.afresh else self._marks.get(key, count) for key in keys)
        for key, mark in zip(keys, (count, min(fewest, count), max(most, count)), strict=True):
            remember(self._marks, key, mark, REMEMBERED_MARKS)
        if count == last:
            return None
        seen = _seen("progress", f"{os.path.basename(held.folder)} holds {plural(max(0, count), 'entry', 'entries')}")
        if fewest <= count <= most:
            is_emptied = count < last < most and most - count > 4
            verdict, reason = ("weak", "files are being removed") if is_emptied else ("noise", "entries come and go")
            seen = seen.replace(verdict=verdict, reason=reason)
        return seen.replace(source="paths")

    def _judge_change(self, file: FileChange, highest: int, grown: int, when: When) -> Observation | None:
        def seen(verdict: Verdict, what: str, reason: str | None = None) -> Observation:
            return _seen(verdict, f"{os.path.basename(file.name)} {what}", reason).replace(source=file.source)

        is_new = self._lines.is_new(file.digest)
        has_new_name = file.created and self._lines.judge([file.name], when)[0].verdict == "progress"
        said = self._judge_text(file, when) if file.text is not None and (grown > 0 or is_new) else None
        if has_new_name:
            return seen("progress", f"is new, {size(file.size)}")
        if not file.size or file.touched:
            return seen("noise", "was touched", "only its time changed")
        if file.digest is None:
            return seen("progress" if file.size > highest else "weak", f"changed, now {size(file.size)}")
        if file.text is not None and (grown > 0 or is_new):
            if said and file.is_named:
                return said.replace(text=f"{os.path.basename(file.name)}: {said.text}")
            what = f"grew to {size(file.size)}" if grown > 0 else f"was written, {size(file.size)}"
            return said and seen(said.verdict, what, said.reason).replace(count=said.count)
        if file.text is None:
            if file.before is None or (file.same_start and file.size > highest):
                return seen("progress", f"grew to {size(file.size)}")
            if grown:
                return seen("noise", f"is at {size(file.size)} again", "it is below its high-water mark")
            if file.same_start and file.filled:
                return seen("progress", "is being filled in")
            # Of a large file only the ends were compared, and a database changes in the middle.
            if is_new or not file.is_whole:
                return seen("weak", "was written over", "it did not grow")
        return seen("noise", "was written again", "its content is the same")

    def _judge_text(self, file: FileChange, when: When) -> Observation | None:
        key = f"{file.source} {file.name}"
        stream = self._streams.get(key) or TextStream(file.source, self._lines)
        if not (file.continues and key in self._streams):
            stream.restart(mid_line=file.mid_line or len(file.earlier) > RECALLED_BYTES)
            stream.recall(file.earlier[-RECALLED_BYTES:], when)
        remember(self._streams, key, stream, FOLLOWED_TEXTS)
        return stream.feed(file.text or b"", when, again=self._attempts.is_seen_again)


def _seen(verdict: Verdict, text: str, reason: str | None = None) -> Observation:
    return Observation(source="open files", verdict=verdict, text=text, reason=reason)
