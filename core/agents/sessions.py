"""What the store says about coding agents, for anyone to read."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..base.record import Record

if TYPE_CHECKING:
    from ..store import Store

SESSIONS = "agents.sessions"
REVIEWED = "agents.reviewed"  # tag: the last review incident of its open turn
SWITCH = ("agents", "enabled")
NAMESPACE = ("agents", "namespace")  # the PID namespace in which the user enabled them


class SessionRow(Record):
    """One live session. It holds no prompt, reply, tool input or tool output."""

    tag: str  # its incidents carry the same
    client: str
    phase: str  # model, streaming, tool, waiting, completed, failed, aborted, dead, idle (no turn yet) or unknown
    since: float  # wall time from which the present wait is counted
    open_calls: int = 0
    project: str = ""  # the working folder's name
    detail: str = ""  # in a few words: "approval for Bash", "3 retries"
    severity: str | None = None  # the worst that the detectors find: "warning" or "review"
    kind: str | None = None  # of that finding
    session_id: str = ""
    parent: str | None = None  # a subagent's parent's tag
    pid: int | None = None
    path: str = ""  # the log


def stored_sessions(store: Store) -> list[SessionRow]:
    """As the watcher last saw them."""
    return by_urgency([SessionRow(**fields) for fields in store.state.all(SESSIONS).values()])


def by_urgency(rows: list[SessionRow]) -> list[SessionRow]:
    """Those that need review, then warnings, then the rest by tag."""
    return sorted(rows, key=lambda row: (row.severity != "review", row.severity is None, row.tag))


def watching_agents(store: Store) -> bool:
    """The store's copy of the preference, which is cheaper to read than TOML."""
    return store.state.get(*SWITCH) is True
