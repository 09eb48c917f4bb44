"""`headway logs`"""

from __future__ import annotations

import os
import sys
from argparse import ArgumentParser

from ...core.queries.text_views import headline
from ...core.queries.whole_output import followed, why_no_output
from .. import flags
from ..call import Call, complain, print_json
from ..parser import whole_number

_ERASE_ROW, _WRAP_OFF, _WRAP_ON = "\r\x1b[K", "\x1b[?7l", "\x1b[?7h"


def configure(parser: ArgumentParser) -> None:
    flags.add_subject(parser)
    parser.add_argument("-f", "--follow", action="store_true", help="go on printing until the job ends")
    parser.add_argument("-n", "--lines", type=whole_number, metavar="N", help="only the last N lines")


def execute(call: Call) -> int:
    job, has_printed = call.subject(), False
    batches = followed(call.engine, job, call.args.lines, follows=call.args.follow)
    if call.json and not call.args.follow:
        lines = [line for batch in batches for line in batch.lines]
        return call.answer(lambda: {"tag": job.tag, "lines": lines}, list)
    can_redraw, drawn = sys.stdout.isatty() and os.environ.get("TERM") != "dumb", ""
    for lines, unfinished in batches:
        if not call.json:
            drawn = _print_text(lines, unfinished if can_redraw else "", drawn)
        elif lines:
            print_json({"tag": job.tag, "lines": lines})
        sys.stdout.flush()
        has_printed = has_printed or bool(lines)
    if not has_printed and call.args.lines != 0:
        complain(f"{job.tag}: {why_no_output(call.stored.job(job.id) or job)}")
    elif call.args.follow and job.live and sys.stderr.isatty() and (ended := call.stored.job(job.id)):
        complain(headline(ended, call.engine.clock()))
    return 0


def _print_text(lines: list[str], unfinished: str, drawn: str) -> str:
    """An unfinished line is drawn on one row, which is erased before anything follows. Returns what is drawn there."""
    if lines or unfinished != drawn:
        whole = "\n".join([*lines, ""])
        sys.stdout.write(_ERASE_ROW * bool(drawn) + whole + (unfinished and f"{_WRAP_OFF}{unfinished}{_WRAP_ON}"))
    return unfinished
