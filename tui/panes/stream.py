"""The tabbed pane: evidence, output, the audit log and agents. It follows until the operator scrolls."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from textual.content import Content

from ..data.frame import Frame
from ..format.spans import Line
from ..widgets.canvas import FAR, Page, literal
from .tabs import TABS, VERDICT_FILTERS, Tab


class StreamPane(Page, can_focus=True):
    def __init__(self) -> None:
        super().__init__()
        self.auto_links = False
        self.tabs = {tab.name: tab() for tab in TABS}
        self.tab: Tab = self.tabs["evidence"]
        self.following = True
        self._frame: Frame | None = None
        self._subject: object = None
        self._items: Sequence[object] = ()

    def show_frame(self, frame: Frame) -> None:
        self._frame, tab = frame, self.tab
        if (frame.query.tab, frame.query.all_jobs) != (tab.name, tab.all_jobs):
            return  # the frame for this tab is on its way
        items, subject = tab.items(frame), (tab.name, tab.wrap, tab.scope(frame))
        if fresh := subject != self._subject:
            self._subject, self.following, self.top = subject, True, 0
        self.following |= self.count(self.size.width - 1) <= self.size.height
        if fresh or not tab.is_log or (self.following and items != self._items):
            self._items = items
            self.show(lambda width: tab.lines(items, frame, width))
        remark = tab.remark(frame)
        if not self.following:
            held = {tab.identity(item) for item in self._items}
            remark = f"paused · {sum(tab.identity(item) not in held for item in items)} new · End follows"
        strip = _tab_strip(tab.name, len(frame.needing_you))
        self.caption(strip, literal(remark).stylize("bold $error" if tab.alarming(frame) else "none"))

    def cycle_verdicts(self) -> None:
        self.tab = self.tabs["evidence"]
        names = list(VERDICT_FILTERS)
        self.tab.verdicts = names[(names.index(self.tab.verdicts) + 1) % len(names)]

    def rows(self, width: int, height: int) -> Sequence[Line]:
        if self.following and self.tab.is_log:
            self.top = FAR
        return super().rows(width, height)

    def action_move(self, rows: int) -> None:
        if self.tab.is_log:
            last_top = max(0, self.count(self.size.width - 1) - self.size.height)
            self.following = max(0, self.top + rows) >= last_top
        super().action_move(rows)
        if self._frame:
            self.show_frame(self._frame)


@lru_cache(16)
def _tab_strip(chosen: str, troubled: int) -> Content:
    titles = []
    for number, name in enumerate((tab.name for tab in TABS), 1):
        badge = f" !{troubled}" if name == "agents" and troubled else ""
        style = "bold reverse" if name == chosen else "not bold $text-muted"
        titles.append(f"[@click=screen.tab('{name}')][{style}] {number} {name.capitalize()}{badge} [/][/]")
    return Content.from_markup("".join(titles))
