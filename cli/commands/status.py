"""`headway status`"""

from __future__ import annotations

from argparse import ArgumentParser
from collections.abc import Iterator

from ...core.queries.status import status_view
from ..call import Call


def configure(parser: ArgumentParser) -> None:
    """It takes no arguments."""


def execute(call: Call) -> int:
    status, call.warns = status_view(call.engine), False

    def lines() -> Iterator[str]:
        watcher = "not running; it starts when there is something to watch"
        if status["watcher_problem"]:
            watcher = f"{'not responding' if status['watcher_pid'] else 'down'}: {status['watcher_problem']}"
        elif status["watcher_pid"]:
            watcher = f"pid {status['watcher_pid']}"
        yield f"home:      {status['home']}"
        yield f"watcher:   {watcher}"
        yield f"jobs:      {status['armed']} armed, {status['stalled']} stalled"
        yield f"incidents: {status['open_incidents']} open"
        if status["settings_error"]:
            yield f"settings:  {status['settings_error']}"
        for failure in status["notifier_failures"]:
            yield f"notifier:  {failure['channel']} failed at {failure['at']}: {failure['error']}"

    return call.answer(lambda: status, lines)
