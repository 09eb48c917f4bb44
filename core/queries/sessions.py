"""A coding agent's session, as `show` and `why` give it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from ..agents.session import session_view
from ..engine.agents import NAMESPACE, open_incidents_of
from ..engine.engine import Engine
from ..errors import HeadwayError
from ..model import Diagnosis, Look
from ..policy.agents import SessionRow
from ..system import identity
from ..text.units import stopwatch
from .json_views import Json, incident_view
from .text_views import table

_CAUSES = {"waiting": "input", "model": "network", "streaming": "network"}


def session_detail(engine: Engine, row: SessionRow) -> Json:
    incidents = open_incidents_of(engine.store, row.tag)
    return session_view(row, engine.clock().wall) | {"incidents": [*map(incident_view, incidents)]}


def session_lines(engine: Engine, row: SessionRow) -> Iterator[str]:
    yield _standing(engine, row)
    facts = {
        "client": f"{row.client} (pid {row.pid})" if row.pid else row.client,
        "project": row.project,
        "subagent of": row.parent,
        "log": row.path,
    }
    yield from table([(name, value) for name, value in facts.items() if value], "  ")
    for incident in open_incidents_of(engine.store, row.tag):
        yield f"{incident.severity.capitalize()} ({incident.kind}): {incident.summary}"
    if row.command_pid:
        yield f"What its command waits for now: headway why {row.tag}"


def session_look(engine: Engine, row: SessionRow) -> Look:
    """Of its command, if it has one that can be seen from here."""
    from ..sampling.on_request import inspect_process

    with suppress(HeadwayError):
        if row.command_pid and engine.store.state.get(*NAMESPACE) in (None, identity.namespace()):
            return inspect_process(row.command_pid, is_sandboxed=True)
    incident = next(iter(open_incidents_of(engine.store, row.tag)), None)
    cause = (incident and incident.cause) or _CAUSES.get(row.phase, "unknown")
    return Look(diagnosis=Diagnosis(cause=cause, summary=incident.summary if incident else _standing(engine, row)))


def _standing(engine: Engine, row: SessionRow) -> str:
    lasted = stopwatch(max(0.0, engine.clock().wall - row.since))
    return f"{row.tag}: {row.phase} for {lasted}" + (f" ({row.detail})" if row.detail else "")
