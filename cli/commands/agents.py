"""`headway agents`"""

from __future__ import annotations

import time
from argparse import ArgumentParser
from collections.abc import Iterator

from ...core.agents.clients import own_folders
from ...core.agents.session import read_alone, session_view
from ...core.agents.setup import bundles
from ...core.agents.switch import follow_preference, set_watching
from ...core.policy.agents import SessionRow
from ...core.queries.text_views import table
from ...core.text.units import stopwatch
from ..call import Call

SHOWN_ROWS = 50
_NOT_WATCHED = "Coding agents are not watched. To have their session logs read: headway agents enable"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "what", nargs="?", metavar="enable|disable|FILE", help="FILE: read that one log (default: list live sessions)"
    )


def execute(call: Call) -> int:
    if call.args.what in ("enable", "disable"):
        return _switch(call, call.args.what == "enable")
    return _list(call) if call.args.what is None else _read_file(call)


def _switch(call: Call, enabled: bool) -> int:
    set_watching(call.engine, enabled)
    if not enabled:
        return call.answer(lambda: {"enabled": False}, lambda: ["Coding agents are no longer watched."])
    call.engine.announce_work()
    folders = {client: home for client, home, _ in own_folders()}
    lines = ["Coding agents are watched. Their logs are only read, and no prompt, reply or output is stored."]
    lines += [f"  {client:<12} {home}" for client, home in folders.items()]
    if not bundles(call.home):
        lines.append("To have a client restart the watcher after a reboot, and teach its agent: headway setup CLIENT")
    return call.answer(lambda: {"enabled": True, "folders": folders}, lambda: lines)


def _list(call: Call) -> int:
    from ...core.agents.monitor import live_sessions  # it loads the diagnosis, with psutil and every source

    if not follow_preference(call.engine):
        return call.answer(lambda: {"enabled": False, "sessions": []}, lambda: [_NOT_WATCHED])
    rows, wall = live_sessions(call.engine), call.engine.clock().wall
    call.engine.announce_work()
    return call.answer(
        lambda: {"enabled": True, "sessions": [session_view(row, wall) for row in rows]},
        lambda: _table(rows, wall) if rows else ["No live sessions."],
    )


def _read_file(call: Call) -> int:
    row = read_alone(call.args.what, time.time())
    return call.answer(lambda: session_view(row, time.time()), lambda: _table([row], time.time()))


def _table(rows: list[SessionRow], wall: float) -> Iterator[str]:
    cells = [("SESSION", "PROJECT", "PHASE", "FOR", "CALLS", "")]
    for row in rows[:SHOWN_ROWS]:
        notes = [row.severity and f"{row.severity}: {row.kind}", row.detail, row.parent and f"subagent of {row.parent}"]
        lasted = stopwatch(max(0.0, wall - row.since))
        cells.append((row.tag, row.project, row.phase, lasted, str(row.open_calls), "; ".join(filter(None, notes))))
    yield from table(cells)
    if len(rows) > SHOWN_ROWS:
        yield f"and {len(rows) - SHOWN_ROWS} more; --json lists them all"
