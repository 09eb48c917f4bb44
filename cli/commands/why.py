"""`headway why`"""

from __future__ import annotations

import os
from argparse import ArgumentParser

from ...core.errors import HeadwayError
from ...core.model import Look
from ...core.queries.finding import find_session
from ...core.queries.json_views import look_view
from ...core.queries.text_views import look_lines
from ...core.sampling.on_request import inspect_job, inspect_process
from ..call import Call
from ..flags import SUBJECT


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("tag", nargs="?", metavar="PID|TAG", help=f"any process, or a job's tag {SUBJECT}")


def execute(call: Call) -> int:
    look = _look(call, call.args.tag)
    if look.diagnosis is None:
        raise HeadwayError(f"{call.args.tag or 'the job'} has just exited, so it waits for nothing")
    view = look_view(look)
    return call.answer(lambda: view["diagnosis"] | view, lambda: look_lines(look))


def _look(call: Call, subject: str | None) -> Look:
    # A PID needs no home, which a sandbox may not have.
    if subject and subject.isdecimal() and not (os.path.exists(call.home.store) and _is_live_tag(call, subject)):
        return inspect_process(int(subject[:18]))
    if row := find_session(call.engine, subject):
        from ...core.queries.sessions import session_look

        return session_look(call.engine, row)
    job = call.subject()
    if subject is None and not job.live:
        job = next(reversed(call.stored.live_jobs()), job)
    if not job.live:
        raise HeadwayError(f"{job.tag} has ended as {job.outcome}, so it waits for nothing").instead(
            f"headway show {job.tag}"
        )
    return inspect_job(call.engine, job)


def _is_live_tag(call: Call, subject: str) -> bool:
    try:
        return call.engine.job(subject).live
    except HeadwayError:
        return False
