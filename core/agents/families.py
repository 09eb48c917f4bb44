"""What a session and its subagents say about each other. Pure."""

from __future__ import annotations

from collections.abc import Sequence

from .turns.standing import Standing

DELEGATING_TOOLS = ("wait_agent", "Agent", "Task", "TaskOutput", "invoke_agent")


def as_parent(parent: Standing, children: Sequence[Standing]) -> Standing:
    """Waiting for subagents is silence only for as long as they are silent too."""
    working = sum(child.open for child in children)
    if not parent.open:
        return parent.replace(note=f"subagents at work: {working}") if working else parent
    moved_at = max(child.moved_at for child in children)
    calls = [
        call.replace(started_at=max(call.since, moved_at)) if call.name in DELEGATING_TOOLS else call
        for call in parent.calls
    ]
    polled = None if parent.polled and parent.polled.name in DELEGATING_TOOLS else parent.polled
    return parent.replace(polled=polled).with_calls(calls, parent.since)


def as_child(child: Standing, parent: Standing, *, ends_with_call: bool) -> Standing:
    if not child.open:
        return child
    if parent.phase == "dead":
        return child.ended("dead", child.last_at, parent.note)
    if ends_with_call and not parent.calls and parent.last_at >= child.last_at:
        return child.ended("completed" if parent.open else parent.phase, child.last_at)
    return child
