"""Text as a terminal would show it: carriage returns, erasing and cursor moves applied, colour dropped."""

from __future__ import annotations

import re

from ..text.printable import ESCAPE
from ..text.secrets import mask_beginning

WIDTH = 1000  # longer lines wrap, which bounds the work and memory for any line
HEIGHT = 200
_LONGEST_ESCAPE = 4096
_CONTROL = re.compile(rf"({ESCAPE}|[\x00-\x08\x0a-\x1f\x7f-\x9f])")
_COLOUR = re.compile(r"\x1b\[[\d;:]*+m")
_UNFINISHED_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+|[\]PX^_][^\x07\x1b\n]*+\x1b?|[ -/]*+)\Z")


class Wrapped(str):
    """A row of a line that is wider than the screen. The wrap may have parted a secret from its name."""

    first_row: str


def quotable(row: str) -> str:
    """A row as it may be passed on to be masked and shown: a wrapped line is given by its beginning."""
    return mask_beginning(row.first_row) if isinstance(row, Wrapped) else row


class Screen:
    def __init__(self, height: int = HEIGHT, *, mid_line: bool = False) -> None:
        """With `mid_line`, the text that comes first has lost its beginning."""
        self._height = height
        self._first_rows = {0: ""} if mid_line else {}  # for each row of a wrapped line
        self._rows = [""]
        self._row = self._column = 0
        self._bottom = height - 1  # the screen's last row; up to `height` rows that have scrolled off are still held
        self._saved = (0, 0)
        self._held = ""
        self._touched: set[int] = set()
        self._scrolled: list[str] = []
        self.redrew = False  # whether the last feed wrote over anything
        self.erased = ""  # the last row that it both wrote and erased

    def feed(self, text: str) -> list[str]:
        """Draw the text, and return the rows that it touched, top first, as they now stand."""
        text, self._held, self.redrew, self.erased = self._held + text, "", False, ""
        if cut := _UNFINISHED_ESCAPE.search(text, max(0, len(text) - _LONGEST_ESCAPE)):
            text, self._held = text[: cut.start()], cut[0]
        pieces = _CONTROL.split(_COLOUR.sub("", text).replace("\r\n", "\n"))
        for index, piece in enumerate(pieces):
            if index % 2:
                self._control(piece)
            elif piece:
                self._write(piece.expandtabs())
        rows = self._scrolled + [self._text(row) for row in sorted(self._touched)]
        self._scrolled, self._touched = [], set()
        return [row for row in rows if row]

    @property
    def open_line(self) -> str:
        """The row that the cursor is on, which may not be finished."""
        return self._text(self._row)

    def offer_open_line_again(self) -> None:
        """Have the next feed return the cursor's row, even if it adds nothing to it."""
        self._touched.add(self._row)

    def lines(self) -> list[str]:
        """What is on the screen, with one entry for a wrapped line."""
        firsts = self._first_rows
        starts = [row for row in range(len(self._rows)) if row not in firsts or firsts.get(row - 1) is not firsts[row]]
        rows = [quotable(self._text(row)) for row in starts]
        while rows and not rows[-1]:
            rows.pop()
        return rows

    def rows_above(self, count: int) -> list[str]:
        """The rows before the cursor's."""
        return self._rows[max(0, self._row - count) : self._row]

    def _text(self, row: int) -> str:
        text = self._rows[row].rstrip()
        if row in self._first_rows:
            text = Wrapped(text)
            text.first_row = self._first_rows[row]
        return text

    def _write(self, text: str) -> None:
        start = 0
        while start < len(text):
            if self._column >= WIDTH:
                first_row = self._first_rows.setdefault(self._row, self._rows[self._row])
                self._move(self._row + 1, 0)
                self._first_rows[self._row] = first_row
            piece = text[start : start + WIDTH - self._column]
            row, end = self._rows[self._row], self._column + len(piece)
            self.redrew |= self._column < len(row)
            self._rows[self._row] = row[: self._column].ljust(self._column) + piece + row[end:]
            self._touched.add(self._row)
            self._column, start = end, start + len(piece)

    def _control(self, code: str) -> None:
        if code in "\n\x0b\x0c":
            self._move(self._row + 1, 0)
        elif code == "\r":
            self._column = 0
        elif code == "\b":
            self._column = max(0, self._column - 1)
        elif code in ("\x1b7", "\x1b[s"):
            self._saved = (self._row, self._column)
        elif code in ("\x1b8", "\x1b[u"):
            self._move(*self._saved)
        elif code == "\x1bM":
            self._move(self._row - 1, self._column)
        elif code in ("\x1bc", "\x1b[2J", "\x1b[?1049h", "\x1b[?1049l"):
            self._rows, self._touched, self._row, self._column, self.redrew = [""], set(), 0, 0, True
            self._first_rows, self._bottom = {}, self._height - 1
        elif code.startswith("\x1b["):
            first, _, second = code[2:-1].partition(";")
            self._command(code[-1], _parameter(first), _parameter(second))

    def _command(self, final: str, first: int, second: int) -> None:
        row, column, steps = self._row, self._column, max(1, first)
        moves = {
            "A": (row - steps, column),
            "B": (row + steps, column),
            "C": (row, column + steps),
            "D": (row, column - steps),
            "E": (row + steps, 0),
            "F": (row - steps, 0),
            "G": (row, steps - 1),
            "d": (steps - 1, column),
            "H": (steps - 1, second - 1),
            "f": (steps - 1, second - 1),
        }
        text = self._rows[row]
        if final in moves:
            self._move(min(moves[final][0], self._bottom), moves[final][1])
        elif final in "KJXP":
            self.redrew = True
            if final == "X":
                text = text[:column] + " " * len(text[column : column + steps]) + text[column + steps :]
            elif final == "P":
                text = text[:column] + text[column + steps :]
            elif first == 0:
                text = text[:column]
            elif final == "K":
                text = " " * column + text[column:] if first == 1 else ""
            if not text and self._rows[row] and row in self._touched:
                self.erased = self._text(row)
            self._rows[row] = text
            if not text:
                self._first_rows.pop(row, None)
            if final == "J" and first == 0:
                del self._rows[row + 1 :]
                self._touched = {touched for touched in self._touched if touched <= row}
                self._first_rows = {at: first for at, first in self._first_rows.items() if at <= row}

    def _move(self, row: int, column: int) -> None:
        self._row, self._column = max(0, row), min(max(0, column), WIDTH - 1)
        self._rows += [""] * (self._row + 1 - len(self._rows))
        self._bottom = max(self._bottom, self._row)
        if len(self._rows) > 2 * self._height:
            # Scrolling in batches keeps the cost of a line constant.
            gone = len(self._rows) - self._height
            self._scrolled += [self._text(touched) for touched in sorted(self._touched) if touched < gone]
            self._touched = {touched - gone for touched in self._touched if touched >= gone}
            self._first_rows = {at - gone: first for at, first in self._first_rows.items() if at >= gone}
            del self._rows[:gone]
            self._row, self._bottom = self._row - gone, self._bottom - gone
            self._saved = (max(0, self._saved[0] - gone), self._saved[1])


def _parameter(text: str) -> int:
    return int(text) if text.isdecimal() and len(text) < 6 else 0
