"""From a stream of bytes to one verdict for each sample, on the text as a terminal would show it."""

from __future__ import annotations

from codecs import getincrementaldecoder

from ..model import Amount, Observation, Verdict
from ..policy.telling import is_own_notice
from ..text.printable import shorten
from ..text.secrets import mask_secrets
from .lines import Judged, Lines
from .measurements import When
from .ranking import RANK
from .screen import Screen, Wrapped, quotable
from .totals import Totals, shares_in

MOST_ROWS = 500  # judged in one sample
ROWS_WHILE_FLOWING = 12  # enough, while nearly every line is new
SHOWN_CHARACTERS = 240
SMALLEST_DATA = 256


def excerpt(line: str) -> str:
    """Masked before it is cut, since half of a secret is no longer recognised."""
    return shorten(mask_secrets(" ".join(quotable(line).split())), SHOWN_CHARACTERS)


class TextStream:
    def __init__(self, source: str, lines: Lines | None = None) -> None:
        self._source, self._lines, self._totals = source, lines or Lines(), Totals()
        self.is_flowing = False  # most lines are new, so only the last few are judged, unless none of those is
        # Of the last piece:
        self.redrawn = False  # it wrote over earlier text, and finished no line
        self.fails = False  # a line told of a failure
        self.does = False  # none did, and one told of something done
        self.restart()

    def restart(self, *, mid_line: bool = False) -> None:
        """What comes next does not continue what came before. With `mid_line`, it has lost its beginning."""
        self._screen = Screen(height=50, mid_line=mid_line)
        self._decoder = getincrementaldecoder("utf-8-sig")(errors="replace")

    @property
    def open_line(self) -> str:
        return self._screen.open_line

    def recall(self, data: bytes, when: When) -> None:
        """Text from before this sample, whose lines are not new when they come again."""
        if data:
            self.feed(data, when.replace(mono=when.mono - when.step))

    def feed(self, data: bytes, when: When, *, again: bool = False) -> Observation | None:
        """The best that this piece shows, counting its lines."""
        self.redrawn = self.fails = self.does = False
        if b"\0" in data:
            from ..text.units import size

            is_new = self._lines.is_new(data) or len(data) >= SMALLEST_DATA
            verdict, reason = ("progress", None) if is_new else ("noise", "the same few bytes again")
            return self._seen(f"{size(len(data))} of data", verdict, reason)
        was_open, text = self._screen.open_line, self._decoder.decode(data)
        rows = [row for row in self._screen.feed(text)[-MOST_ROWS:] if not is_own_notice(row)]
        self.redrawn = self._screen.redrew
        # A status that makes way for a line of the log may never be on the screen when a sample looks.
        if (erased := self._screen.erased) and _letters(erased) not in map(_letters, rows):
            rows.insert(0, erased)
        if rows and rows[-1] == self._screen.open_line:
            if was_open and not self.redrawn and "\n" not in text:
                return self._grown_line(text, when)
            if self._may_be_cut_short(rows, text):
                rows.pop()
                self._screen.offer_open_line_again()
        return self._judge_rows(rows, when, again) if rows else None

    def _may_be_cut_short(self, rows: list[str], text: str) -> bool:
        """Half a line, as a full buffer or an unbuffered writer leaves it, would look new. It waits to be finished."""
        if self.redrawn or "\r" in text.rpartition("\n")[2]:
            return False
        letters = _letters(rows[-1])
        return len(rows) > 1 or any(_letters(row).startswith(letters) for row in self._screen.rows_above(32))

    def _judge_rows(self, rows: list[str], when: When, again: bool) -> Observation:
        def judge(some: list[str]) -> list[tuple[str, Judged]]:
            return list(zip(some, self._lines.judge(some, when, redrawn=self.redrawn, again=again), strict=True))

        skipped = max(0, len(rows) - ROWS_WHILE_FLOWING) if self.is_flowing else 0
        judged = judge(rows[skipped:])
        amount = self._amount([one for _, one in judged])
        if skipped and not any(one.verdict == "progress" for _, one in judged):
            judged, skipped = judge(rows[:skipped]) + judged, 0
        row, best = max(reversed(judged), key=lambda pair: RANK[pair[1].verdict])
        count = sum(one.verdict == best.verdict for _, one in judged)
        self.is_flowing = best.verdict == "progress" and 2 * count > len(judged)
        self.fails = any(one.fails for _, one in judged)
        self.does = not (self.fails or self.redrawn) and any(one.does for _, one in judged)
        return self._seen(row, best.verdict, best.reason).replace(count=count + skipped, amount=amount)

    def _amount(self, judged: list[Judged]) -> Amount | None:
        amounts = [
            self._totals.take([*shares_in(one.tokens).values()], is_progress=one.verdict == "progress")
            for one in judged
        ]
        return next(filter(None, reversed(amounts)), None)

    def _grown_line(self, added: str, when: When) -> Observation | None:
        """Dots that grow on one line may be tests that pass, or a wait that goes on."""
        if not (added := "".join(Screen(height=1).feed(added)[-1:]).strip()):
            return None
        row = self._screen.open_line
        shown = row if isinstance(row, Wrapped) else mask_secrets(row)[-SHOWN_CHARACTERS:]
        if len(set(added) - {" "}) > 2 or any(map(str.isdigit, added)):
            [judged] = self._lines.judge([added], when)
            return self._seen(shown, judged.verdict, judged.reason).replace(amount=self._amount([judged]))
        return self._seen(shown, "weak", "the line only grew by a mark")

    def _seen(self, row: str, verdict: Verdict, reason: str | None) -> Observation:
        return Observation(source=self._source, verdict=verdict, text=excerpt(row), reason=reason)


def _letters(row: str) -> str:
    return "".join(filter(str.isalpha, row[:SHOWN_CHARACTERS]))
