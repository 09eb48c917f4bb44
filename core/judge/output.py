"""The job's own words: its output, the logs that the user named, and its sd_notify status."""

from __future__ import annotations

from ..model import Observation
from .attempts import Attempts
from .measurements import Printed, When
from .text import TextStream

SAMPLES_TO_A_COUNT = 3


class Output:
    def __init__(self, attempts: Attempts, *, is_last: bool = False) -> None:
        """`is_last`: it judges only an ended job's last words, so it need not learn from every line."""
        self._attempts, self._is_last = attempts, is_last
        self._streams: dict[str, TextStream] = {}
        self._quotable: dict[str, TextStream] = {}
        self._counted = 0
        self.last_line = ""
        self.quoted_line: str | None = None  # the last that may be quoted

    @property
    def has_counted(self) -> bool:
        """Whether it has been seen to tell of its own progress by numbers."""
        return self._counted >= SAMPLES_TO_A_COUNT

    @property
    def open_line(self) -> str:
        """An unfinished line of its output, such as a prompt."""
        return next(filter(None, (stream.open_line for stream in self._quotable.values())), "")

    def judge(self, text: Printed, when: When) -> Observation | None:
        if (stream := self._streams.get(text.stream)) is None:
            stream = self._streams[text.stream] = TextStream(text.source)
            stream.recall(text.earlier, when)
            stream.is_flowing |= self._is_last
        if text.source == "output" and not (text.is_data or text.is_shared):
            self._quotable[text.stream] = stream
        else:
            self._quotable.pop(text.stream, None)
        if text.jumped:
            stream.restart(mid_line=text.mid_line)
        seen = stream.feed(text.data, when, again=self._attempts.is_seen_again) if text.data else None
        self._attempts.note_bytes(text.size, redrawn=stream.redrawn)
        if seen is None:
            return None
        if text.is_shared:
            verdict = "weak" if seen.verdict == "progress" else seen.verdict
            doubt = "others write to it too"
            return seen.replace(verdict=verdict, text="its output file grew", reason=doubt, amount=None)
        self._attempts.note_text(seen, redrawn=stream.redrawn, fails=stream.fails, does=stream.does)
        if seen.verdict == "noise" and stream.does and self._attempts.retries:
            seen = seen.replace(verdict="weak", reason="the same line, which may stand for another batch each time")
        self._counted += seen.verdict == "progress" and any(map(str.isdigit, seen.text))
        self.last_line = seen.text
        if text.is_data:
            return seen.replace(text=f"{'new' if seen.verdict == 'progress' else 'more'} data on its standard output")
        self.quoted_line = seen.text
        return seen
