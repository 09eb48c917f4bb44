"""Rows as plain values."""

import pytest

from headway.core.policy.agents import SessionRow
from headway.tui.format.record_lines import agent_row

PHASES = {
    "● active": ("model", "streaming", "tool", "waiting"),
    "○ idle": ("idle", "completed", "failed", "aborted", "dead"),
    "? unread": ("unknown",),
}


@pytest.mark.parametrize("state,phase", [(state, phase) for state, phases in PHASES.items() for phase in phases])
def test_only_a_session_with_an_open_turn_is_active(clock, state, phase):
    row = agent_row(SessionRow(tag="codex-1", client="codex", phase=phase, since=clock.wall), clock(), 80)
    assert "".join(text for text, _ in row).startswith(state)
