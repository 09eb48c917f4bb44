"""Where a session stands: its phase, since when, and its open calls. This is the value that the detectors judge."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...base.record import Record
from ...policy.agents import OPEN_PHASES


class ToolCall(Record):
    id: str
    name: str
    at: float  # for a poll, when the polled command began
    key: int | None = None
    polls: Sequence[str] = ()
    started_at: float | None = None  # when it was seen to run, which is after any approval
    finished_at: float | None = None
    is_delegated: bool = False  # it waits for a subagent that is at work
    pid: int | None = None  # of its command

    @property
    def since(self) -> float:
        return max(self.at, self.started_at or 0.0)


class Standing(Record):
    phase: str  # one of OPEN_PHASES, or completed, failed, aborted, dead, idle (no turn yet), unknown
    since: float  # when the present wait began
    last_at: float = 0.0  # the last event of any kind
    window: str | None = None  # while the model has the turn: post_tool, response, opaque_model or stream_silence
    calls: Sequence[ToolCall] = ()  # oldest first
    polled: ToolCall | None = None  # a command that goes on between two polls
    left: Sequence[ToolCall] = ()  # commands that outlive their calls, and do not wait by design
    is_halted: bool = False  # it has failed or died, and that is news
    waiting_for: str = ""
    retries: int = 0
    unanswered_seconds: float = 0.0  # how much of this wait is known to have brought nothing
    loop: Sequence[str] = ()  # the tools in it
    note: str = ""

    @property
    def open(self) -> bool:
        return self.phase in OPEN_PHASES

    @property
    def under_way(self) -> list[ToolCall]:
        return [*self.calls, *filter(None, [self.polled])]

    @property
    def moved_at(self) -> float:
        return max(self.last_at, self.since)

    def ended(self, phase: str, at: float, note: str = "") -> Standing:
        return Standing(phase=phase, since=at, last_at=self.last_at, note=note)

    def waiting(self, reason: str, at: float) -> Standing:
        return self.replace(phase="waiting", since=at, window=None, waiting_for=reason)

    def compacting(self, at: float) -> Standing | None:
        """Compaction is a request to the model that the log does not show. None if the one begun `at` is no cause."""
        is_the_cause = self.window in ("post_tool", "response") and at >= self.since
        return self.replace(window="opaque_model", since=at) if is_the_cause else None

    def with_calls(self, calls: Sequence[ToolCall], otherwise_since: float) -> Standing:
        """With these calls open instead. When none is left, the model has the turn."""
        calls = sorted(calls, key=lambda call: call.since)
        if self.phase != "tool":
            return self.replace(calls=calls)
        if calls:
            return self.replace(calls=calls, since=calls[0].since)
        return self.replace(calls=(), phase="model", since=otherwise_since, window="opaque_model")

    def without_finished(self) -> Standing:
        finished = [call.finished_at for call in self.calls if call.finished_at is not None]
        running = [call for call in self.calls if call.finished_at is None]
        return self.with_calls(running, max(finished)) if finished else self

    def resumed(self, at: float) -> Standing:
        """Time spent waiting for a person is not the tools' or the model's."""
        if not self.open or self.phase == "waiting" or at <= self.since:
            return self
        calls = [call.replace(started_at=max(call.since, at)) for call in self.calls]
        return self.replace(since=at, calls=calls)


def as_parent(parent: Standing, children: Sequence[Standing], delegating: Sequence[str]) -> Standing:
    """A call of a `delegating` tool is silent only once no subagent is at work. A subagent's hang is its own."""
    working = sum(child.open for child in children)
    if not parent.open:
        return parent.replace(note=f"subagents at work: {working}") if working else parent
    moved_at = max(child.moved_at for child in children)
    calls = [
        call.replace(started_at=max(call.since, moved_at), is_delegated=bool(working))
        if call.name in delegating
        else call
        for call in parent.calls
    ]
    polled = None if parent.polled and parent.polled.name in delegating else parent.polled
    return parent.replace(polled=polled).with_calls(calls, parent.since)


def with_commands(standing: Standing, running: Mapping[str, tuple[int, float]], left: Sequence[ToolCall]) -> Standing:
    """`running` has, by call, its command and when that last made progress. A call's wait counts from then."""

    def moved(call: ToolCall) -> ToolCall:
        pid, at = running.get(call.id, (None, 0.0))
        return call.replace(pid=pid, started_at=max(call.since, at))

    standing = standing.replace(left=left, polled=standing.polled and moved(standing.polled))
    return standing.with_calls([*map(moved, standing.calls)], standing.since) if standing.calls else standing


def as_child(child: Standing, parent: Standing, *, ends_with_call: bool) -> Standing:
    if not child.open:
        return child
    if parent.phase == "dead":
        return child.ended("dead", child.last_at, parent.note)
    if ends_with_call and not parent.calls and parent.last_at >= child.last_at:
        return child.ended("completed" if parent.open else parent.phase, child.last_at)
    return child
