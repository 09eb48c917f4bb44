"""Every key of the main screen, once. Bindings, key bar, help and command palette all come from here."""

from __future__ import annotations

from typing import NamedTuple

from textual.binding import Binding, BindingType


class Key(NamedTuple):
    key: str
    action: str
    label: str
    purpose: str
    bar: str = ""  # the pane in which the key bar shows it: "jobs", "stream" or "any"


KEYS = {
    "Answer": (
        Key("enter", "review", "review", "Review the selected job", "jobs"),
        Key("h", "review('heartbeat')", "heartbeat", "Heartbeat: say what you saw", "jobs"),
        Key("c", "review('reclassify')", "reclassify", "Reclassify the threshold", "jobs"),
        Key("b", "review('both')", "both", "Reclassify, then heartbeat"),
        Key("d", "review('disarm')", "disarm", "Disarm: end only the watch", "jobs"),
        Key("s", "review('stop')", "stop", "Stop the job; asks first"),
        Key("r", "review('retry')", "retry", "Retry images; asks first"),
        Key("a", "arm", "arm", "Arm a running process", "jobs"),
    ),
    "Look": (
        Key("/", "filter", "filter", "Filter the jobs", "jobs"),
        Key("e", "toggle_ended", "ended", "Show or hide ended jobs", "jobs"),
        Key("1", "tab('evidence')", "evidence", "Evidence"),
        Key("2", "tab('output')", "output", "Output"),
        Key("3", "tab('audit')", "audit", "Audit log"),
        Key("4", "tab('agents')", "agents", "Coding agents"),
        Key("o", "toggle_scope", "one/all jobs", "Tab shows one job, or all", "stream"),
        Key("v", "cycle_verdicts", "verdicts", "Filter evidence by verdict", "stream"),
        Key("w", "toggle_wrap", "wrap", "Wrap long lines", "stream"),
    ),
    "Console": (
        Key("tab", "app.focus_next", "next pane", "Next pane", "any"),
        Key("z", "zoom", "zoom", "Zoom the pane in or out", "any"),
        Key("escape", "back", "back", "Back; clears the filter"),
        Key("l", "cycle_layout", "layout", "Next layout"),
        Key("t", "cycle_theme", "theme", "Next theme", "any"),
        Key(":", "app.command_palette", "commands", "Command palette (also ctrl+p)", "any"),
        Key("?", "app.help", "help", "Help", "any"),
        Key("q", "app.quit", "quit", "Quit; the jobs stay watched", "any"),
    ),
}
ALL_KEYS = [key for group in KEYS.values() for key in group]


def bindings() -> list[BindingType]:
    return [Binding(key.key, key.action, key.label) for key in ALL_KEYS]
