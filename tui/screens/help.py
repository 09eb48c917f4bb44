"""The keys, and what the states and verdicts mean."""

from __future__ import annotations

from itertools import zip_longest
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical

from ..format.spans import VERDICT_TONES, Line, fit, paragraph
from ..keys import KEYS
from ..widgets.canvas import Page
from ..widgets.chips import KeyBar
from .dialog import Dialog

ABOUT = "Only progress resets a job's clock. Silence past the threshold asks you for a review; it never stops the job."
STATES = (
    ("● armed", "good", "within its threshold"),
    ("◐ weak", "warn", "busy, to no visible result"),
    ("○ resting", "muted", "waits by design"),
    ("? input", "warn", "waits for someone to type"),
    ("? blocked", "warn", "cannot go on by itself"),
    ("! stalled", "bad", "silent too long: review it"),
    ("! failure", "bad", "alive, but seen to fail"),
)
VERDICTS = {
    "progress": "new work; resets the clock",
    "weak": "activity; buys some time",
    "noise": "spinners, clocks: ignored",
    "failure": "positive sign of failure",
}


class HelpPage(Page, can_focus=True):
    pass


class HelpScreen(Dialog[None]):
    FIRST_FOCUS = "HelpPage"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("question_mark", "leave")]

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_title = "Help"
            yield from (HelpPage(), KeyBar())

    def on_mount(self) -> None:
        self.query_one(HelpPage).show(_help)
        self.query_one(KeyBar).show([("↑↓", "scroll", "read_on"), ("esc", "close", "leave")])

    def action_read_on(self) -> None:
        self.query_one(HelpPage).action_page(1)


def _help(width: int) -> list[Line]:
    keys = {
        group: [[(f"{key.key.replace('escape', 'esc'):6}", "key"), (key.purpose, "")] for key in members]
        for group, members in KEYS.items()
    }
    keys["Console"].insert(0, [("↑↓ jk ", "key"), ("Move; also pgup, pgdn, g, G", "")])
    states = [[(f"{state:10}", tone), (meaning, "")] for state, tone, meaning in STATES]
    verdicts = [[(f"{name:10}", VERDICT_TONES[name]), (meaning, "")] for name, meaning in VERDICTS.items()]
    left = _sections({name: keys[name] for name in ("Answer", "The job", "Jobs", "Tabs")})
    right = _sections({"States": states, "Verdicts": verdicts, "Console": keys["Console"]})
    rows = [[*fit(one, width // 2), *other] for one, other in zip_longest(left, right, fillvalue=[])]
    return [*paragraph(ABOUT, "muted", width), *(rows if width >= 72 else left + right)]


def _sections(sections: dict[str, list[Line]]) -> list[Line]:
    return [line for heading, body in sections.items() for line in ([], [(heading, "bold")], *body)]
