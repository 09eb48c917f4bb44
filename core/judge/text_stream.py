"""From a stream of bytes to one observation for each sample."""

from __future__ import annotations

from codecs import getincrementaldecoder
from collections.abc import Callable, Sequence
from typing import TypeVar

from ..model import Observation
from ..text.tokens import mask
from ..text.printable import shorten
from ..text.secrets import mask_secrets
from .judge import Judged, Novelty
from .numbers import amount_in
from .screen import Screen, Wrapped, quotable

OWN_PREFIX = "headway: "  # `run`'s notices may land in a file that is judged, and must not answer their own review
MOST_ROWS = 500  # judged in one sample
ROWS_WHILE_FLOWING = 12  # enough, while nearly every line is new
SHOWN_CHARACTERS = 240
T = TypeVar("T")
RANK = {"noise": 0, "weak": 1, "progress": 2, "failure": 3}


def excerpt(line: str) -> str:
    """Masked before it is cut, since half of a secret is no longer recognised."""
    return shorten(mask_secrets(" ".join(quotable(line).split())), SHOWN_CHARACTERS)


class TextStream:
    """Judges one stream of bytes, piece by piece, as a terminal would show it."""

    def __init__(self, source: str, novelty: Novelty | None = None, *, mid_line: bool = False) -> None:
        self._source = source
        self._novelty = novelty or Novelty()
        self._flowing = False
        self.restart(mid_line=mid_line)

    def restart(self, *, mid_line: bool = False) -> None:
        """What comes next does not continue what came before. With `mid_line`, it has lost its beginning."""
        self._screen = Screen(height=50, mid_line=mid_line)
        self._decoder = getincrementaldecoder("utf-8-sig")(errors="replace")

    @property
    def open_line(self) -> str:
        return self._screen.open_line

    def feed(self, data: bytes, wall: float) -> Observation | None:
        """The best that this piece shows, counting its lines."""
        if b"\0" in data:
            from ..text.units import size

            verdict, reason = self._novelty.judge_data(data)
            return Observation(source=self._source, verdict=verdict, text=f"{size(len(data))} of data", reason=reason)
        was_open = self._screen.open_line
        text = self._decoder.decode(data)
        rows = [row for row in self._screen.feed(text)[-MOST_ROWS:] if not row.startswith(OWN_PREFIX)]
        if rows and rows[-1] == self._screen.open_line:
            if was_open and not self._screen.redrew and "\n" not in text:
                return self._grown_line(text, wall)
            if self._may_be_cut_short(rows, text):
                rows.pop()
                self._screen.offer_open_line_again()
        return self._judge_rows(rows, wall)

    def _may_be_cut_short(self, rows: list[str], text: str) -> bool:
        """Half a line, as a full buffer or an unbuffered writer leaves it, would look new. It waits to be finished."""
        if self._screen.redrew or "\r" in text.rpartition("\n")[2]:
            return False
        letters = _letters(rows[-1])
        return len(rows) > 1 or any(_letters(row).startswith(letters) for row in self._screen.rows_above(32))

    def _judge_rows(self, rows: list[str], wall: float) -> Observation | None:
        skipped = max(0, len(rows) - ROWS_WHILE_FLOWING) if self._flowing else 0
        judged = [(row, *self._novelty.judge(row, wall)) for row in rows[skipped:]]
        if skipped and not any(verdict == "progress" for _, verdict, _ in judged):
            judged, skipped = [(row, *self._novelty.judge(row, wall)) for row in rows[:skipped]] + judged, 0
        if not judged:
            return None
        row, verdict, reason = last_best(judged, lambda one: one[1])
        count = sum(one[1] == verdict for one in judged)
        self._flowing = verdict == "progress" and 2 * count > len(judged)
        return self._observation(row, (verdict, reason), count + skipped, wall)

    def _grown_line(self, added: str, wall: float) -> Observation | None:
        """Dots that grow on one line may be tests that pass, or a wait that goes on."""
        added = "".join(Screen(height=1).feed(added)[-1:]).strip()
        if not added:
            return None
        judged: Judged = ("weak", "the line only grew by a mark")
        if len(set(added) - {" "}) > 2 or any(map(str.isdigit, added)):
            judged = self._novelty.judge(added, wall)
        row = self._screen.open_line
        shown = row if isinstance(row, Wrapped) else mask_secrets(row)[-SHOWN_CHARACTERS:]
        return self._observation(shown, judged, 1, wall)

    def _observation(self, row: str, judged: Judged, count: int, wall: float) -> Observation:
        verdict, reason = judged
        amount = amount_in(mask(row, wall)[0]) if verdict == "progress" else None
        return Observation(
            source=self._source, verdict=verdict, text=excerpt(row), reason=reason, count=count, amount=amount
        )


def _letters(row: str) -> str:
    return "".join(filter(str.isalpha, row[:SHOWN_CHARACTERS]))


def last_best(judged: Sequence[T], verdict_of: Callable[[T], str]) -> T:
    return max(reversed(judged), key=lambda one: RANK[verdict_of(one)])
