"""`headway incidents`"""

from __future__ import annotations

from argparse import ArgumentParser
from collections.abc import Iterator

from ...core.queries.json_views import incident_view
from ...core.queries.text_views import incident_cells, left_out, table
from .. import flags
from ..call import Call

ROWS = 50


def configure(parser: ArgumentParser) -> None:
    flags.add_listing(parser, "resolved incidents too", ROWS)


def execute(call: Call) -> int:
    stored, limit = call.stored, flags.limit(call, ROWS)
    incidents = stored.recent_incidents(limit) if call.args.all else stored.open_incidents()
    total = stored.count_incidents() if call.args.all else len(incidents)
    incidents = incidents if limit is None else incidents[max(0, len(incidents) - limit) :]

    def lines() -> Iterator[str]:
        now = call.engine.clock()
        yield from left_out(total - len(incidents), "incident", "raise --limit")
        if incidents:
            rows = [(str(one.id), one.tag, *incident_cells(one, now)) for one in incidents]
            yield from table([("ID", "TAG", "KIND", "SEVERITY", "OPENED", "STATE", "SUMMARY"), *rows])
        elif not total:
            yield "No incidents." if call.args.all else "No open incidents."

    return call.answer(lambda: [incident_view(incident) for incident in incidents], lines)
