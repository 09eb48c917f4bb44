"""Whether text says anything new. This is the one judge for output, logs, growing files and status messages.

A line is its words, its numbers and its decoration, once what changes by itself is masked. It is progress if its words
are new, or if its numbers are new and move as a counter does. Memory is bounded, and time is linear in the text.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from ..base.lru import remember
from ..model import Verdict
from ..text.tokens import DOUBTFUL, POSITION, mask
from .numbers import Field, Position, judge_moves, split, value_of

Judged = tuple[Verdict, str | None]

REMEMBERED_LINES = 2048
REMEMBERED_FORMS = 128
TRACKED_NUMBERS = 32
SMALLEST_DATA = 256


class _Form:
    """What is known of the lines that share their words."""

    __slots__ = ("decoration", "fields", "fullest", "position", "taken")

    def __init__(self, numbers: Sequence[tuple[str, str]]) -> None:
        self.fields = [Field(value_of(*number)) for number in numbers]
        self.taken: dict[str, str] = {}
        self.position = Position()
        self.decoration = ""
        self.fullest: dict[str, int] = {}


class Novelty:
    """Judges single lines against those seen lately."""

    def __init__(self) -> None:
        self._seen: dict[int, int] = {}  # line to the era in which it was last seen
        self._forms: dict[int, _Form] = {}
        self._era = 0  # rises with each new line

    def judge(self, line: str, wall: float) -> Judged:
        rest, taken = mask(line, wall)
        words, numbers = split(rest)
        form_key = hash(tuple(words))
        line_key, tracked = hash((form_key, *numbers)), numbers[:TRACKED_NUMBERS]
        known, seen_in = self._forms.get(form_key), self._seen.get(line_key)
        form = known or _Form(tracked)
        moves = [field.move(value_of(*number)) for field, number in zip(form.fields, tracked, strict=True)]
        decoration = "".join(c for c in rest if not c.isalnum() and not c.isspace())
        filled = self._fill(form, decoration)
        doubted = [kind for kind in DOUBTFUL if kind in taken and self._is_new(hash(taken[kind]))]
        if POSITION in taken and form.position.advances(taken[POSITION], wall):
            doubted.append("a time that does not follow the clock")
        judged: Judged
        if seen_in is None:
            worded = any(len(word) > 1 for word in words)
            judged = judge_moves(form.fields, moves, tracked, rest, worded) if known else ("progress", None)
            if judged[0] == "progress":
                self._era += 1
        elif "rose" in moves and seen_in < self._era:
            # The same counter runs again, but after something new: the next epoch or file, not a restart.
            judged = ("progress", None)
        elif doubted:
            judged = ("weak", f"only {doubted[0]} is new")
        elif filled and known:
            judged = ("weak", "only a bar grew")
        else:
            judged = ("noise", _what_changed(form, taken, decoration, any(moves)))
        form.taken, form.decoration = taken, decoration
        remember(self._forms, form_key, form, REMEMBERED_FORMS)
        remember(self._seen, line_key, self._era, REMEMBERED_LINES)
        return judged

    def judge_data(self, data: bytes) -> Judged:
        """Bytes that are not text."""
        new = self._is_new(hash(data)) or len(data) >= SMALLEST_DATA
        return ("progress", None) if new else ("noise", "the same few bytes again")

    def _is_new(self, key: int) -> bool:
        new = key not in self._seen
        remember(self._seen, key, self._era, REMEMBERED_LINES)
        return new

    @staticmethod
    def _fill(form: _Form, decoration: str) -> bool:
        """Whether some mark now stands more often than ever, as in a bar that fills. A spinner's never does."""
        if decoration == form.decoration:
            return False
        higher = {
            mark: count for mark, count in Counter(decoration).most_common(4) if count > form.fullest.get(mark, 1)
        }
        if len(form.fullest) < 64:
            form.fullest.update(higher)
        return bool(higher) and len(form.fullest) < 64


def _what_changed(form: _Form, taken: dict[str, str], decoration: str, numbers_moved: bool) -> str:
    if numbers_moved:
        return "these numbers have been seen before"
    changed = [kind for kind, value in taken.items() if form.taken.get(kind) != value]
    if decoration != form.decoration:
        changed.append("the spinner")
    return f"only {' and '.join(changed)} changed" if changed else "the same line again"
