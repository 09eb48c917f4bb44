"""Folds a session's stored hook events into a turn, and corrects with it what the log shows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from .events import Event
from .standing import Standing, ToolCall
from .turn import Turn


class HookHistory:
    """The log has the last word on whether a turn is open, since no client has a hook for every way to end one."""

    def __init__(self, facts: Mapping[str, Any], question_tools: Sequence[str]) -> None:
        self.facts, self._question_tools = facts, question_tools
        self.turn = Turn()
        self._results: list[Event] = []
        self._compacting_at = 0.0
        for event in (Event(**fields) for fields in facts["events"]):
            if event.kind == "result":
                self._results.append(event)
            elif event.kind == "active":
                self._compacting_at = event.at or 0.0
            # Results are not kept, so hooks can show no loop: each stands as a different one.
            self.turn = self.turn.after(event.replace(text=str(len(self._results))), event.at or 0.0)

    def refine(self, standing: Standing) -> Standing:
        if standing.phase in ("idle", "unknown") and self.turn.began:
            return self.turn.standing(self._question_tools).replace(note=standing.note)
        if not standing.open:
            return standing
        if self.turn.end and self.turn.since > standing.last_at:
            return standing.ended(self.turn.end, self.turn.since)
        calls = [call.replace(finished_at=call.finished_at or self._finished_at(call)) for call in standing.calls]
        standing = standing.replace(calls=calls).without_finished()
        if (wait := self.turn.wait) and standing.phase != "waiting" and _unanswered(wait, standing):
            return standing.waiting(wait.name, wait.at or 0.0)
        return self._with_requests(standing)

    def _finished_at(self, call: ToolCall) -> float | None:
        """Not every client's hooks carry the call's id, so a call is also known by its input."""
        still_open = any(other.key == call.key for other in self.turn.calls.values())
        for result in reversed(self._results):
            same = result.id == call.id or (result.key == call.key and result.name == call.name and not still_open)
            if same and not call.polls and (result.at or 0.0) >= call.at:
                return result.at
        return None

    def _with_requests(self, standing: Standing) -> Standing:
        if standing.window == "post_tool" and self._compacting_at >= standing.since:
            # Compaction is a request to the model that the log does not show.
            return standing.replace(window="opaque_model", since=self._compacting_at)
        hooks = self.turn.standing(self._question_tools)
        if standing.window == "opaque_model" and hooks.window == "post_tool" and not standing.retries:
            return standing.replace(window="post_tool")
        return standing


def _unanswered(wait: Event, standing: Standing) -> bool:
    """No hook says that approval was given; the log does, by going on."""
    asked_at = wait.at or 0.0
    asked = [call for call in standing.calls if call.key == wait.key] or standing.calls
    return any(call.since <= asked_at for call in asked) if asked else standing.last_at <= asked_at
