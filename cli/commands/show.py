"""`headway show`"""

from __future__ import annotations

from argparse import ArgumentParser
from collections.abc import Iterator

from ...core.engine.engine import Engine
from ...core.judge.text import excerpt
from ...core.model import Job
from ...core.queries.finding import find_session
from ...core.queries.json_views import detail_view
from ...core.queries.last_output import output_tail
from ...core.queries.stored import Stored
from ...core.queries.text_views import (
    evidence_lines,
    facts,
    headline,
    incident_cells,
    last_diagnosis,
    left_out,
    look_lines,
    table,
)
from .. import flags
from ..call import Call

EVIDENCE_ROWS, INCIDENT_ROWS, OUTPUT_ROWS, MISSING_ROWS = 15, 5, 5, 10


def configure(parser: ArgumentParser) -> None:
    flags.add_subject(parser)


def execute(call: Call) -> int:
    if row := find_session(call.engine, call.args.tag):
        from ...core.queries.sessions import session_detail, session_lines

        return call.answer(lambda: session_detail(call.engine, row), lambda: session_lines(call.engine, row))
    job = call.subject()
    return call.answer(lambda: detail_view(call.engine, job), lambda: _lines(call.engine, job))


def _lines(engine: Engine, job: Job) -> Iterator[str]:
    stored, now, remedy = Stored(engine), engine.clock(), "--json has them all"
    yield headline(job, now)
    yield from table(facts(engine, job), "  ")
    if job.live:
        look = stored.look(job.id)
        is_advised = job.open_incidents or not look.diagnosis
        yield from look_lines(
            look if is_advised else look.replace(diagnosis=look.diagnosis and look.diagnosis.replace(next_step=None))
        )
    elif (last := last_diagnosis(engine, job)).diagnosis:
        yield "At its last incident:"
        yield from (f"  {line}" for line in look_lines(last))
    if job.missing:
        yield f"Missing ({len(job.missing)} of {len(job.expect)}):"
        yield from (f"  {path}" for path in job.missing[:MISSING_ROWS])
        yield from left_out(len(job.missing) - MISSING_ROWS, "item", remedy)
    if incidents := stored.incidents_of(job.id):
        yield "Incidents:"
        yield from left_out(len(incidents) - INCIDENT_ROWS, "incident", remedy)
        yield from table([incident_cells(incident, now) for incident in incidents[-INCIDENT_ROWS:]], "  ")
    evidence = stored.evidence_of(job.id)
    yield "Evidence:" if evidence else "No evidence yet."
    yield from left_out(len(evidence) - EVIDENCE_ROWS, "record", remedy)
    yield from evidence_lines(evidence[-EVIDENCE_ROWS:])
    if output := output_tail(engine.home, job, OUTPUT_ROWS):
        yield f"Last output (all of it: headway logs {job.tag}):"
        yield from (f"  {excerpt(line)}" for line in output)
    if job.needs_review:
        yield "Answer with one of:"
        if job.job_class != "image":
            yield f'  headway heartbeat {job.tag} --note "what you saw"'
            yield f'  headway reclassify {job.tag} -t DURATION --why "why it fits" --observed "what you saw"'
        yield f"  headway snooze {job.tag} --for 1h"
        if not job.pid:
            yield f"  headway disarm {job.tag} --reason completed"
        yield f'  headway {"stop" if job.pid else "disarm"} {job.tag} --reason "cancelled: why"'
