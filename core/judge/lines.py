"""Whether lines say anything new. It judges output, logs, text files, file names and command lines alike.

Lines with the same words share a form, whose numbers are followed from line to line. A line is progress if its words
are new or a counter in it moves on. Memory is bounded, and time is linear in the text.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ..base.bloom import Bloom
from ..base.lru import remember
from ..model import Verdict
from ..text import wording
from ..text.tokens import Number, Tokens
from .fields import Field, Move
from .measurements import When
from .ranking import RANK
from .totals import shares_in

REMEMBERED_LINES = 2048
REMEMBERED_FORMS = 256
TRACKED_NUMBERS = 32
KEYED_NUMBERS = 8
SERIAL_STEP = 1024
_Change = tuple[Verdict, str]
_NO_CHANGE: _Change = ("noise", "")
_NAME: _Change = ("progress", "a name")
_OLD_NAME: _Change = ("weak", "a name that was seen long before")
_OLD_COUNT: _Change = ("weak", "a count that was seen before")
_LONG_AGO = "a line that was seen long before"
_TRIES: _Change = ("noise", "a count of tries")
_MAYBE_TRIES: _Change = ("weak", "what may be a count of tries")


class Judged(NamedTuple):
    verdict: Verdict
    reason: str | None
    tokens: Tokens
    fails: bool  # its words tell of a failure
    does: bool  # or of something done, which may be another item each time


class _Form:
    """What is known of the lines that share their words."""

    __slots__ = ("does", "fails", "fields", "fullest", "last", "retries", "shares", "spins", "stale_at", "waits")

    def __init__(self, tokens: Tokens, when: When, news: int) -> None:
        self.fields = [Field(number.value, when.mono, news) for number in tokens.numbers[:TRACKED_NUMBERS]]
        self.last, self.shares = tokens, {*shares_in(tokens)}
        self.fullest: dict[str, int] = {}
        self.spins = False
        self.stale_at: int | None = None  # the count of news, if it was forgotten and came back with none in between
        # "2 failed" and "errors=0" are tallies, and tell of no failure now.
        counts = [one for one in tokens.numbers if one.kind == "count" and not wording.names_a_try(one.label)]
        tallies = {one.noun for one in counts} | {one.label for one in tokens.numbers if _is_tally(one)}
        words = {word.lower() for word in tokens.words if word not in tokens.names} - tallies
        self.fails = wording.tell_of_a_failure(words)
        self.fails |= any(one.text in wording.FAILED_STATUSES and "/" not in one.gap for one in counts)
        self.waits, self.retries = any(map(wording.names_a_wait, words)), any(map(wording.names_a_try, words))
        is_idle = self.fails or self.waits or self.retries or any(not one.value for one in counts)
        self.does = not (wording.DEEDS.isdisjoint(words) or is_idle or self.shares)


class Lines:
    def __init__(self) -> None:
        self._seen: dict[int, int] = {}  # with the count of news when each was last seen
        self._seen_long_ago = Bloom()  # what `_seen` has dropped
        self._forms: dict[int, _Form] = {}
        self._news = self._lines_since_news = 0
        self._is_failing = False  # a failure has been told again, and nothing new since

    def judge(self, rows: Sequence[str], when: When, *, redrawn: bool = False, again: bool = False) -> list[Judged]:
        """The rows of one sample. `again` says that the job is seen to make the same attempt again."""
        parsed = [(hash(tuple(tokens.words)), tokens) for tokens in (Tokens(row, when.wall) for row in rows)]
        # Only a form's last line was written near the sample's time, so it alone can be held against the clock.
        times = {key: self._move_times(key, tokens, when) for key, tokens in dict(parsed).items()}
        judged = []
        for key, tokens in parsed:
            judged.append(one := self._judge(key, tokens, times[key], when, redrawn, again))
            self._is_failing = one.verdict != "progress" and (
                self._is_failing or (one.fails and one.verdict == "noise")
            )
        return judged

    def is_new(self, key: object) -> bool:
        return self._meet(hash(key))

    def _meet(self, hashed: int) -> bool:
        """Remember it. Returns whether it is new."""
        if (new := hashed not in self._seen) and len(self._seen) == REMEMBERED_LINES:
            self._seen_long_ago.add(next(iter(self._seen)))
        remember(self._seen, hashed, self._news, REMEMBERED_LINES)
        return new

    def _note_news(self) -> None:
        self._news, self._lines_since_news = self._news + 1, 0

    def _move_times(self, key: int, tokens: Tokens, when: When) -> dict[int, tuple[Move | None, bool]]:
        fields = form.fields if (form := self._forms.get(key)) else ()
        pairs = enumerate(zip(fields, tokens.numbers, strict=False))
        return {at: field.move_time(number, when) for at, (field, number) in pairs if number.kind == "time"}

    def _judge(
        self, key: int, line: Tokens, times: dict[int, tuple[Move | None, bool]], when: When, redrawn: bool, again: bool
    ) -> Judged:
        facts, known = line.facts(), self._forms.get(key)
        hashed = hash((key, *facts))
        news_then, is_new = self._seen.get(hashed), self._meet(hashed)
        # A long round may be a restart or a second pass, as over the same tests on another version.
        is_back = is_new and hashed in self._seen_long_ago
        self._lines_since_news += 1
        form = known or _Form(line, when, self._news + 1)
        if known is None and (news_then == self._news or (is_back and self._lines_since_news > REMEMBERED_LINES)):
            form.stale_at = self._news
        remember(self._forms, key, form, REMEMBERED_FORMS)
        # A status line that runs a timer may change its words for show, while its numbers stand still.
        has_timer = redrawn and any(number.kind == "time" for number in line.numbers)
        stands_still = has_timer and not self.is_new(("status", *facts))
        if known is None and is_new:
            if not is_back:
                self._note_news()
            reason = "only the words of a status changed" if stands_still else _LONG_AGO if is_back else None
            return Judged("weak" if reason else "progress", reason, line, form.fails, form.does)
        changes = self._changes(form, line, times, is_new, when, again, is_news=is_new and not is_back)
        if form.stale_at == self._news:
            changes = [_OLD_COUNT if one[0] == "progress" and (is_back or not is_new) else one for one in changes]
        if is_back:
            changes = [_OLD_NAME if one == _NAME else one for one in changes]
        if line.marks != form.last.marks:
            changes.append(("weak", "a bar") if _fills(form, line.marks) else ("noise", "the spinner"))
            form.spins |= redrawn and changes[-1][0] == "noise"
        form.last = line
        verdict, _ = max(changes, key=lambda change: RANK[change[0]], default=_NO_CHANGE)
        *others, last = [*dict.fromkeys(what for one, what in changes if one == verdict)] or [""]
        named = f"{', '.join(others)} and {last}" if others else last
        reason = None if verdict == "progress" else f"only {named} changed" if named else "the same line again"
        return Judged(verdict, reason, line, form.fails, form.does)

    def _changes(
        self,
        form: _Form,
        line: Tokens,
        times: dict[int, tuple[Move | None, bool]],
        new: bool,
        when: When,
        again: bool,
        *,
        is_news: bool,
    ) -> list[_Change]:
        numbers = line.numbers[:TRACKED_NUMBERS]
        moves: list[Move | None] = [self._move(form, at, numbers, when) for at in range(len(numbers))]
        if any(midnight for _, midnight in times.values()):
            return [("noise", "the clock")]
        moved = {at for at, move in enumerate(moves) if move}
        # Beside an amount that stands still, what else moves is mostly worked out from that amount and the time.
        amounts = {at for at, field in enumerate(form.fields) if field.has_risen} | form.shares
        is_table = len(line.words) == len(line.numbers) and line.words.count("<time>") > 1
        stands = is_table or bool(amounts - moved)
        changes: list[_Change] = []
        for at, (field, number, move) in enumerate(zip(form.fields, numbers, moves, strict=True)):
            if number.kind == "time":
                if time_move := times.get(at, (None,))[0]:
                    changes.append(_time_change(form, line, number, time_move, stands))
            elif number.text == form.last.numbers[at].text and not move:
                continue
            elif _is_serial(form, form.last.numbers[at], number):
                changes.append(("progress", "a serial number"))
            elif number.kind == "rate":
                changes.append(("noise", "the rate"))
            elif number.label in wording.GAUGES and number.kind != "id":
                changes.append(("weak" if move in ("rose", "fell") and not field.has_turned else "noise", "a gauge"))
            elif move == "follows":
                is_timer = number.kind == "decimal" or stands or form.fails or form.waits or again
                changes.append(("noise" if is_timer else "weak", "a number that follows the clock"))
            elif move == "fell" and stands:
                changes.append(("weak" if number.kind == "count" and not is_table else "noise", "an average"))
            elif not new and move not in ("rose", "fell"):
                changes.append(("noise", "numbers that were seen before"))
            elif move == "wandered" and number.kind != "count" and (stands or number.kind != "decimal"):
                changes.append(("noise", "a gauge"))
            else:
                changes.append(_worded_change(form, line, at, field, move, again, self._is_failing))
                if is_news and field.is_record and changes[-1][0] == "progress":
                    self._note_news()
                    field.own_news += 1
        if _TRIES in changes:  # such as the number of the line, which moves with it
            changes = [change for change in changes if change != _MAYBE_TRIES]
        is_untracked = new and len(line.numbers) > TRACKED_NUMBERS
        return [*changes, ("weak", "one of many numbers")] if is_untracked else changes

    def _move(self, form: _Form, at: int, numbers: list[Number], when: When) -> Move | None:
        if (number := numbers[at]).kind in ("time", "rate", "id"):
            return None
        # Many jobs do one item a second, so a count that says what it counts is no clock.
        is_count, field = number.kind == "count", form.fields[at]
        is_unnamed = form.fails or form.waits or (_is_bare(number) and at not in form.shares)
        may_be_time = number.kind == "decimal" or (is_count and not number.noun and is_unnamed)
        # But beside a spinner and the job's real count it is a timer, in whatever language its unit is.
        ticks = is_count and form.spins and bool(form.shares) and at not in form.shares
        move = field.move(number, when, self._news, may_be_time=may_be_time, ticks=ticks)
        if is_count and move in ("moved", "wandered") and len(numbers) <= KEYED_NUMBERS:
            keys = [(other, one.text) for other, one in enumerate(numbers) if other != at and one.kind == "count"]
            return "rose" if field.rises_for(keys) and number.label not in wording.GAUGES else move
        return move


def _time_change(form: _Form, line: Tokens, number: Number, move: Move, stands: bool) -> _Change:
    if move == "follows":
        return "noise", "the clock"
    has_stamp = line.words[0] == "<time>" and len(line.words) > len(line.numbers)
    is_meter = stands and sum(one.kind in ("time", "rate") for one in line.numbers) - has_stamp > 1
    if move == "wandered" or is_meter or number.label == "eta" or form.fails or form.waits or form.retries:
        return "noise", "a duration"
    return "weak", "a time that does not follow the clock"


def _worded_change(
    form: _Form, line: Tokens, at: int, field: Field, move: Move | None, again: bool, is_failing: bool
) -> _Change:
    """For a new id or number. Each sign that it belongs to a try takes the verdict down, and two make it noise."""
    number, setback = line.numbers[at], form.fails or form.waits
    twins = [one for one in line.numbers if one.kind == "id" and one.text == number.text]
    is_passing = setback or wording.has(number.label, (*wording.PASSING_IDS, "tmp", "temp"))
    if number.kind == "count" and number.text in line.names and not (twins or is_passing or again):
        return _NAME  # such as IMG_4182.jpg, in whatever order a folder lists them
    if twins or move not in ("rose", "fell"):
        signs = setback + any(wording.has(one.label, wording.PASSING_IDS) for one in twins)
        what = "an id" if twins else "a number that is no counter"
        return "noise" if signs and signs + again > 1 else "weak", what
    # The form's share may have been a percentage, which no total follows.
    has_total = at in form.shares and number.kind == "count" and at + 1 < len(line.numbers)
    noun = line.numbers[at + 1].noun if has_total else number.noun
    is_bare = not noun and _is_bare(number)
    signs = 0
    if number.kind == "count" and wording.counts_tries(number.label, noun):
        signs = 1 + (setback or is_failing or wording.has(number.label, wording.KEEP_ALIVES))
    elif field.by_one and form.retries and (is_bare or (move == "fell" and not noun)):
        signs = 1 + (setback or is_failing)
    elif field.by_one and (move == "rose" or is_bare):
        signs = setback + (is_bare and form.fails)
    if signs:
        return _TRIES if signs + again > 1 else _MAYBE_TRIES
    return "progress", "a counter"


def _is_serial(form: _Form, last: Number, number: Number) -> bool:
    """A random id does not land just above the one before."""
    is_next = number.kind == "id" and 0 < number.value - last.value <= SERIAL_STEP and len(number.text) > 8
    return is_next and not (form.fails or form.waits or wording.has(number.label, wording.PASSING_IDS))


def _is_tally(number: Number) -> bool:
    return number.gap.strip() in ("=", ":") or (number.label in ("failed", *wording.TALLIES) and not number.noun)


def _is_bare(number: Number) -> bool:
    """Whether no word before it says what it is."""
    return not number.label or any(mark in number.gap for mark in "([#.…")


def _fills(form: _Form, marks: str) -> bool:
    """Whether some mark now stands more often than ever, as in a bar that fills. A spinner's never does."""
    higher = {mark: count for mark, count in Counter(marks).most_common(4) if count > form.fullest.get(mark, 1)}
    before = Counter(form.last.marks)
    if len(form.fullest) >= 64:
        return False
    form.fullest.update(higher)
    return any(count > before[mark] for mark, count in higher.items())
