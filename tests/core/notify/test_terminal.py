import re

import pytest

from headway.core.notify.terminal import alert

TERMINALS = {
    "other": {"TERM": "xterm-256color"},
    "kitty": {"TERM": "xterm-kitty"},
    "foot": {"TERM": "foot"},
    "console": {"TERM": "linux"},
}


@pytest.fixture
def terminal(monkeypatch):
    def use(name, **more):
        for variable in ("KITTY_WINDOW_ID", "VTE_VERSION", "KONSOLE_VERSION"):
            monkeypatch.delenv(variable, raising=False)
        for variable, value in (TERMINALS[name] | more).items():
            monkeypatch.setenv(variable, value)

    return use


@pytest.mark.parametrize(
    "name,pattern",
    [
        ("other", r"\a\x1b]9;a;b: c\a"),
        ("kitty", r"\a\x1b]99;(i=[\w-]+):d=0;a;b\x1b\\\x1b]99;\1:p=body;c\x1b\\"),
        ("foot", r"\a\x1b]777;notify;a,b;c\x1b\\"),
        ("console", r"\a"),
    ],
)
def test_each_terminal_gets_the_bell_and_its_own_sequence(terminal, name, pattern):
    terminal(name)
    assert re.fullmatch(pattern, alert("a;b", "c"))


def test_inside_tmux_the_sequence_is_wrapped_and_the_bell_is_not(terminal):
    terminal("foot", TMUX="socket,1,0")
    assert alert("a", "b") == "\a\x1bPtmux;\x1b\x1b]777;notify;a;b\x1b\x1b\\\x1b\\"


@pytest.mark.parametrize("name", TERMINALS)
def test_text_cannot_end_the_sequence_or_start_another(terminal, name):
    terminal(name)
    hostile = "x\a\x1b\\\x9c\x1b]52;c;eA==\a\n"
    controls = [re.findall(r"[\x00-\x1f\x80-\x9f]", alert(text, text)) for text in (hostile, "x")]
    assert controls[0] == controls[1]


def test_a_leading_number_is_not_taken_for_a_progress_bar(terminal):
    terminal("other")
    assert alert("4;1;50", "") == "\a\x1b]9; 4;1;50\a"
