"""Folds events into the state of the latest turn. No I/O and no clock: the same events give the same state."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple
from zlib import crc32

from ...policy.agents import ENDS
from ...text.tokens import Tokens
from .events import Event
from .standing import Standing, ToolCall

MOST_CALLS = 1000
MOST_ITEMS = 1000
MOST_SPANS = 100
LOOP_ROUNDS = 5
LONGEST_CYCLE = 4
_EDGE = 600


class HookHistory:
    """Corrects a log's standing by its hooks. The log says whether a turn is open, as some ends have no hook."""

    def __init__(self, facts: Mapping[str, Any], question_tools: Sequence[str]) -> None:
        self.facts, self._question_tools = facts, question_tools
        self.turn = Turn()
        self._results: list[Event] = []
        self._compacting_at = 0.0
        for event in map(Event.from_stored, facts["events"]):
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
        if compacting := standing.compacting(self._compacting_at):
            return compacting
        hooks = self.turn.standing(self._question_tools)
        if standing.window == "opaque_model" and hooks.window == "post_tool" and not standing.retries:
            return standing.replace(window="post_tool")
        return standing


class Turn:
    def __init__(self, before: Turn | None = None, at: float = 0.0) -> None:
        self.opened_at = at if before else None  # None until a turn's opening is seen
        self.began = before is not None
        self.end: str | None = None
        self.last_at = self.since = at
        self.asked_at = at  # when the model was last given the turn
        self.requested_at: float | None = None
        self.shows_requests: bool = bool(before and before.shows_requests)
        self.calls: dict[str, ToolCall] = {}
        self.wait: Event | None = None
        # From when to when its session's last calls were open, by which a process is known as one of theirs.
        self.spans: deque[tuple[float, float]] = before.spans if before else deque(maxlen=MOST_SPANS)
        self._before = before
        if before:
            before._before = None
        self._after_result = self._streaming = self._advancing = self._client_sees_loop = False
        self._requests = 0
        self._items: set[int] = set()
        self._commands: dict[str, float] = {}  # handle: when the command began
        self._polled: ToolCall | None = None
        self._repeats = Repeats()

    def after(self, event: Event, at: float) -> Turn:
        """Take an event. Returns the turn that is now the latest."""
        if event.kind == "turn":
            return Turn(self, at)
        if event.kind == "not_a_turn":
            return self._before or self
        at = max(at, self.last_at)  # file order decides; timestamps can go backwards
        if event.kind in ENDS:
            self.began, self.end, self.since = True, event.kind, at
            self.spans.extend((call.at, at) for call in self.calls.values())
            self.calls.clear()
        elif self.end is None or event.kind in ("call", "request"):
            getattr(self, f"_on_{event.kind}")(event, at)
        else:
            return self
        self.last_at = at
        return self

    def standing(self, question_tools: Sequence[str], shows_streams: bool = False) -> Standing:
        """`shows_streams`: had anything come back from the model, there would be an event for it."""
        if self.end or not self.began:
            return Standing(phase=self.end or "idle", since=self.since, last_at=self.last_at)
        retries = max(0, self._requests - 1)
        standing = Standing(
            phase="tool" if self.calls else "streaming" if self._streaming else "model",
            since=self.since,
            last_at=self.last_at,
            window=None if self.calls else self._window(shows_streams),
            polled=self._polled,
            retries=retries,
            unanswered_seconds=(self.requested_at or 0.0) - self.since if retries else 0.0,
            loop=self._repeats.cycle() or (["a call"] if self._client_sees_loop else []),
        )
        if self.calls:
            standing = standing.with_calls(list(self.calls.values()), self.since)
        if question := next((call for call in standing.calls if call.name in question_tools), None):
            return standing.waiting("an answer", question.at)
        return standing.waiting(self.wait.name, self.wait.at or 0.0) if self.wait else standing

    def _window(self, shows_streams: bool) -> str:
        if self._advancing:
            return "stream_silence"
        if self._after_result and self.shows_requests and not self._requests:
            return "post_tool"
        return "response" if shows_streams and self._requests else "opaque_model"

    def _on_active(self, _: Event, at: float) -> None:
        self.since, self._requests, self._after_result, self.wait = at, 0, False, None

    def _on_request(self, _: Event, at: float) -> None:
        if self.end is None and not (self._requests or self._items or self._streaming):
            self.since = at
        self._requests += 1
        self.requested_at, self.shows_requests, self.wait = at, True, None

    def _on_item(self, event: Event, at: float) -> None:
        self.began = self._streaming = True
        if event.key in self._items:
            return  # a retried stream repeats its items
        if event.key is not None and len(self._items) < MOST_ITEMS:
            self._items.add(event.key)
        self._advancing = True
        self._on_active(event, at)

    def _on_stream_end(self, _: Event, __: float) -> None:
        self._streaming = self._advancing = False

    def _on_response_end(self, event: Event, at: float) -> None:
        self._on_stream_end(event, at)
        self._items.clear()
        self.asked_at = self.since = at
        self._requests, self._after_result = 0, False

    def _on_call(self, event: Event, at: float) -> None:
        if call := self.calls.get(event.id):
            self.calls[event.id] = call.replace(started_at=at)
            self._answer(call)
            return
        if not event.handles:
            # Polling is one call only while the agent does nothing else. A server that it checks on is not stuck.
            self._commands.clear()
            self._polled = None
        if len(self.calls) >= MOST_CALLS:
            del self.calls[next(reversed(self.calls))]
        began = min((self._commands.get(handle, at) for handle in event.handles), default=at)
        call = ToolCall(id=event.id, name=event.name, at=began, key=event.key, polls=event.handles)
        self.calls[event.id] = call.replace(started_at=at + event.seconds) if event.seconds else call
        self.began, self.end, self._requests, self._client_sees_loop = True, None, 0, False

    def _on_resumed(self, event: Event, at: float) -> None:
        self.wait = None
        self.calls |= {one.id: one.replace(started_at=at) for one in self.calls.values() if event.id in ("", one.id)}

    def _on_finished(self, event: Event, at: float) -> None:
        if call := self.calls.get(event.id):
            self.calls[event.id] = call.replace(finished_at=at)

    def _on_result(self, event: Event, at: float) -> None:
        if (call := self.calls.pop(event.id, None)) is None:
            return
        self._on_response_end(event, at)
        self.spans.append((call.at, at))
        self._after_result = True
        self._answer(call)
        for handle in call.polls:
            self._commands.pop(handle, None)
        if len(self._commands) < MOST_CALLS:
            self._commands.update(dict.fromkeys(event.handles, call.since))
        self._polled = call if call.polls and event.handles else None
        if call.key is not None and not call.polls:
            self._repeats.add(call.name, call.key, event.text, at)

    def _on_waiting(self, event: Event, at: float) -> None:
        # A reminder of the same wait names no call, and does not restart it.
        if self.wait is None or event.key is not None:
            self.wait, self.began = event.replace(at=at), True

    def _on_loop(self, _: Event, __: float) -> None:
        self._client_sees_loop = True

    def _answer(self, call: ToolCall) -> None:
        """A call has started or ended, so the wait is over, unless that is for another call."""
        asked = self.wait and self.wait.key
        if not any(other.key == asked for other in self.calls.values() if other.id != call.id and asked):
            self.wait = None


class _Step(NamedTuple):
    name: str
    key: int
    edges: str  # of the result; timings are printed there
    middle: int
    at: float


class Repeats:
    """Keeps the last calls with their results, to find a cycle in which only timings differ."""

    def __init__(self) -> None:
        self._steps: deque[_Step] = deque(maxlen=LONGEST_CYCLE * LOOP_ROUNDS)

    def add(self, name: str, key: int, result: str, at: float) -> None:
        edges, middle = result, 0
        if len(result) > 2 * _EDGE:
            # Cut between lines, so that a timing of another length does not shift the middle.
            start = result.rfind("\n", 0, _EDGE) + 1
            end = cut if (cut := result.find("\n", -_EDGE)) >= 0 else len(result)
            edges, middle = result[:start] + result[end:], crc32(result[start:end].encode(errors="replace"))
        self._steps.append(_Step(name, key, edges, middle, at))

    def cycle(self) -> list[str]:
        """The tools of the shortest cycle that has just come round LOOP_ROUNDS times; empty if there is none."""
        steps = list(self._steps)
        for length in range(1, min(LONGEST_CYCLE, len(steps) // LOOP_ROUNDS) + 1):
            recent = steps[-length * LOOP_ROUNDS :]
            if all(map(_same, recent, recent[length:])):
                return sorted({step.name for step in recent})
        return []


def _same(one: _Step, other: _Step) -> bool:
    if (one.name, one.key, one.middle) != (other.name, other.key, other.middle):
        return False
    return one.edges == other.edges or _untimed(one.edges, one.at) == _untimed(other.edges, other.at)


@lru_cache(maxsize=256)
def _untimed(text: str, wall: float) -> tuple[list[str], list[str], str]:
    tokens = Tokens(text, wall)
    return tokens.words, tokens.facts(), tokens.marks


def _unanswered(wait: Event, standing: Standing) -> bool:
    """No hook says that approval was given; the log does, by going on."""
    asked_at = wait.at or 0.0
    asked = [call for call in standing.calls if call.key == wait.key] or standing.calls
    return any(call.since <= asked_at for call in asked) if asked else standing.last_at <= asked_at
