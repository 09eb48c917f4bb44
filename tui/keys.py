"""Every key of the main screen, once. Bindings, key bar, help and command palette all come from here."""

from __future__ import annotations

from collections.abc import Iterable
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
        Key("enter", "review", "open", "Review, or see what happened", "jobs"),
        Key("h", "review('heartbeat')", "heartbeat", "Heartbeat: say what you saw", "jobs"),
        Key("c", "review('reclassify')", "reclassify", "Change its threshold"),
        Key("b", "review('both')", "both", "Both of those"),
        Key("m", "review('snooze')", "snooze", "Snooze its reminders", "jobs"),
        Key("d", "review('disarm')", "disarm", "Disarm: end only the watch"),
        Key("s", "review('stop')", "stop", "Stop the job; asks first", "jobs"),
        Key("r", "review('retry')", "retry", "Retry images; asks first"),
        Key("space", "mark", "mark", "Mark several for one answer", "jobs"),
    ),
    "The job": (
        Key("l", "app.logs", "output", "Read and search its output", "jobs"),
        Key("x", "app.stacks", "stacks", "Read its stacks"),
        Key("C", "app.copy_step", "copy step", "Copy the suggested step"),
        Key("T", "app.go_to_pane", "tmux", "Go to its tmux pane", "jobs"),
    ),
    "Jobs": (
        Key("/", "filter", "filter", "Filter", "jobs"),
        Key("e", "toggle_ended", "ended", "Show or hide ended jobs", "jobs"),
        Key("S", "cycle_sort", "sort", "Next order", "jobs"),
        Key("a", "arm", "arm", "Watch a running process", "jobs"),
    ),
    "Tabs": (
        Key("1", "tab('evidence')", "evidence", "Evidence"),
        Key("2", "tab('output')", "output", "Last output"),
        Key("3", "tab('audit')", "audit", "Audit log"),
        Key("4", "tab('agents')", "agents", "Coding agents"),
        Key("o", "toggle_scope", "one/all jobs", "One job, or all", "stream"),
        Key("v", "cycle_verdicts", "verdicts", "Filter evidence by verdict", "stream"),
        Key("w", "toggle_wrap", "wrap", "Wrap long lines", "stream"),
    ),
    "Console": (
        Key("tab", "app.focus_next", "next pane", "Next pane", "any"),
        Key("z", "zoom", "zoom", "Zoom the pane in or out", "any"),
        Key("escape", "back", "back", "Back; clears marks or filter"),
        Key("|", "cycle_layout", "layout", "Next layout"),
        Key("t", "cycle_theme", "theme", "Next theme", "any"),
        Key(":", "app.command_palette", "commands", "Command palette (also ctrl+p)", "any"),
        Key("?", "app.help", "help", "Help", "any"),
        Key("q", "app.quit", "quit", "Quit; the jobs stay watched", "any"),
    ),
}
ALL_KEYS = [key for group in KEYS.values() for key in group]


def bindings(keys: Iterable[Key] = ALL_KEYS) -> list[BindingType]:
    return [Binding(key.key, key.action, key.label) for key in keys]


def job_bindings() -> list[BindingType]:
    """For a screen that is about one job."""
    return bindings(KEYS["The job"])
