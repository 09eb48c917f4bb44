"""The detectors: a pure function of where a session stands, the time and the seven settings."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from ...policy.agents import AgentFinding
from .standing import Standing
from .turn import LOOP_ROUNDS

# Someone who is at the keyboard answers sooner, and needs no notice.
INPUT_GRACE_SECONDS = 3.0
LEFT_RUNNING = "a command that it left running makes no progress"
# kind: (the setting for a warning, the setting for a review, what is wrong)
WINDOWS = {
    "post_tool": ("post_tool_seconds", "critical_seconds", "no new request since a tool result"),
    "response": ("response_seconds", "critical_seconds", "nothing has come back from the model"),
    "opaque_model": (None, "opaque_model_seconds", "the model has the turn, and the log shows no more"),
    "stream_silence": (None, "stream_silence_seconds", "the model's stream began and went silent"),
    "tool": ("tool_warning_seconds", "tool_critical_seconds", "one tool call is still open"),
}


def detect(standing: Standing, age: Callable[[float], float], limits: Mapping[str, float]) -> list[AgentFinding]:
    """At most one finding of a kind, the worst first. `age` gives the seconds that have passed since a wall time."""
    found = [_tool(standing, age, limits)]
    if standing.phase == "waiting" and age(standing.since) >= INPUT_GRACE_SECONDS:
        found.insert(0, _warning("needs_input", f"waiting for {standing.waiting_for}", standing))
    elif standing.is_halted:
        found.insert(
            0, _warning("halted", "its turn failed" if standing.phase == "failed" else standing.note, standing)
        )
    elif standing.open and standing.phase != "waiting":
        found = [_model(standing, age(standing.since), limits), *found, _loop(standing)]
    return sorted(filter(None, found), key=lambda finding: finding.severity != "review")


def _model(standing: Standing, seconds: float, limits: Mapping[str, float]) -> AgentFinding | None:
    if standing.window is None:
        return None
    detail = f" (retries: {standing.retries})" if standing.retries else ""
    own = _overdue(standing.window, seconds, limits, standing.since, detail)
    if standing.window != "opaque_model" or not standing.retries:
        return own
    # Each retry shows that nothing had come back until then. The latest attempt may yet be streaming unseen.
    unanswered = _overdue("response", min(seconds, standing.unanswered_seconds), limits, standing.since, detail)
    return unanswered if unanswered and (unanswered.severity == "review" or not own) else own


def _tool(standing: Standing, age: Callable[[float], float], limits: Mapping[str, float]) -> AgentFinding | None:
    calls = [] if standing.phase == "waiting" else standing.under_way
    waits = [call for call in (*calls, *standing.left) if not call.is_delegated]
    if (call := min(waits, key=lambda call: call.since, default=None)) is None:
        return None
    detail = f" (a command polled with {call.name})" if call.polls else f" ({call.name})"
    if (found := _overdue("tool", age(call.since), limits, call.since, detail)) is None:
        return None
    return found.replace(pid=call.pid, summary=found.summary if call in calls else LEFT_RUNNING)


def _loop(standing: Standing) -> AgentFinding | None:
    summary = f"{' and '.join(standing.loop)} repeated with the same input and result, {LOOP_ROUNDS} times or more"
    return _warning("loop", summary, standing) if standing.loop else None


def _warning(kind: str, summary: str, standing: Standing) -> AgentFinding:
    return AgentFinding(kind=kind, severity="warning", summary=summary, since=standing.since)


def _overdue(kind: str, seconds: float, limits: Mapping[str, float], since: float, detail: str) -> AgentFinding | None:
    warning, review, trouble = WINDOWS[kind]
    severity = "review" if seconds >= limits[review] else "warning" if warning and seconds >= limits[warning] else None
    return AgentFinding(kind=kind, severity=severity, summary=trouble + detail, since=since) if severity else None
