"""`headway wait`"""

from __future__ import annotations

from argparse import ArgumentParser
from collections.abc import Iterator

from ...core.policy.classes import check_seconds
from ...core.policy.verdicts import WAIT_CODES
from ...core.queries.stored import Stored
from ...core.queries.text_views import evidence_lines, headline, left_out
from ...core.queries.waiting import DEFAULT_SECONDS, wait_for
from ..call import Call
from ..flags import SUBJECT

EVIDENCE_ROWS = 10
RESULTS = "exit codes: 0 completed, 1 failed or cancelled, 2 review due, 3 unknown, 4 still running"


def configure(parser: ArgumentParser) -> None:
    parser.epilog = f"{RESULTS}\n\n{parser.epilog}"
    parser.add_argument("tags", nargs="*", metavar="TAG", help=SUBJECT)
    parser.add_argument(
        "--for", dest="seconds", default=f"{DEFAULT_SECONDS:g}", metavar="DURATION|forever", help="default: %(default)s"
    )
    parser.add_argument(
        "--after", type=float, metavar="MARK", help="also give the evidence since the wait that printed it"
    )


def execute(call: Call) -> int:
    seconds = _seconds(call.args.seconds)
    engine = call.engine
    waited = wait_for(engine, call.args.tags or [None], seconds, call.args.after)

    def lines() -> Iterator[str]:
        for job, evidence in zip(waited.jobs, waited.evidence, strict=True):
            yield headline(job, engine.clock())
            yield from (f"  {one.kind}: {one.summary}" for one in Stored(engine).open_incidents_of(job.id))
            yield from left_out(len(evidence) - EVIDENCE_ROWS, "record", "--json has them all")
            yield from evidence_lines(evidence[-EVIDENCE_ROWS:])
        if waited.result == "running":
            yield f"To go on: headway wait {' '.join(job.tag for job in waited.jobs)} --after {waited.until}"

    call.answer(lambda: waited.view(engine), lines)
    return WAIT_CODES[waited.result]


def _seconds(text: str) -> float | None:
    return None if text.lower() == "forever" else check_seconds(text, "--for, unless it is forever,", may_be_zero=True)
