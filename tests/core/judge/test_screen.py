import pytest

from headway.core.judge.screen import Screen
from headway.core.text.printable import printable

CASES = [
    ("50%\r75%", ["75%"]),
    ("long text\rab", ["abng text"]),
    ("long text\r\x1b[Kab", ["ab"]),
    ("ab\b\bc", ["cb"]),
    ("\x1b[1;31mred\x1b[0m \x1b]0;title\x07\x1b]8;;http://x\x1b\\link", ["red link"]),
    ("one\r\ntwo\r\n\x1b[2AONE\r\n", ["ONE", "two"]),
    ("one\ntwo\nthree\x1b[2F\x1b[Jnew", ["new"]),
    ("old\x1b[2J\x1b[2;3Hx", ["", "  x"]),
    ("a\x1b7\nstatus\x1b8b", ["ab", "status"]),
    ("abcdef\x1b[3G\x1b[2P\x1b[1X", ["ab f"]),
]


@pytest.mark.parametrize(("text", "shown"), CASES)
@pytest.mark.parametrize("step", [1, 1000])
def test_it_shows_what_a_terminal_would_however_the_text_is_cut(text, shown, step):
    screen = Screen()
    for start in range(0, len(text), step):
        screen.feed(text[start : start + step])
    assert screen.lines() == shown


def test_rows_that_scroll_away_are_still_returned():
    lines = [f"row {number}" for number in range(50)]
    screen = Screen(height=3)
    assert screen.feed("\n".join(lines)) == lines and len(screen.lines()) <= 6


def test_printable_leaves_nothing_for_a_terminal_to_act_on():
    assert printable("a\x1b[2Jb\x1b]52;c;x\x07c\x9b\u202ed\r\ne\udc80 [b]é") == "abc\ufffd\ufffdd e\ufffd [b]é"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("10%\x1b[2K\x1b[1G20%", ["20%"]),
        ("a 1\nb 1\n\x1b[2Aa 2\x1b[1Eb 2", ["a 2", "b 2"]),
        ("a 1\nb 1\x1b[1F\x1b[Ja 2\x1b[1Eb 2", ["a 2", "b 2"]),
    ],
)
def test_the_cursor_moves_alike_however_much_has_scrolled(text, shown):
    for count in range(25):
        screen, log = Screen(height=5), [f"line {number} of the log" for number in range(count)]
        assert screen.feed("".join(f"{line}\n" for line in log) + text) == log + shown
