"""`headway logs`"""

from __future__ import annotations

import sys
from argparse import ArgumentParser

from ...core.queries.text_views import headline
from ...core.queries.whole_output import followed, why_no_output
from .. import flags
from ..call import Call, complain, print_json
from ..parser import whole_number


def configure(parser: ArgumentParser) -> None:
    flags.add_subject(parser)
    parser.add_argument("-f", "--follow", action="store_true", help="go on printing until the job ends")
    parser.add_argument("-n", "--lines", type=whole_number, metavar="N", help="only the last N lines")


def execute(call: Call) -> int:
    job, has_printed = call.subject(), False
    batches = followed(call.engine, job, call.args.lines, follows=call.args.follow)
    if call.json and not call.args.follow:
        return call.answer(lambda: {"tag": job.tag, "lines": [line for batch in batches for line in batch]}, list)
    for batch in filter(None, batches):
        if call.json:
            print_json({"tag": job.tag, "lines": batch})
        else:
            sys.stdout.write("\n".join(batch) + "\n")
        sys.stdout.flush()
        has_printed = True
    if not has_printed and call.args.lines != 0:
        complain(f"{job.tag}: {why_no_output(call.stored.job(job.id) or job)}")
    elif call.args.follow and job.live and sys.stderr.isatty() and (ended := call.stored.job(job.id)):
        complain(headline(ended, call.engine.clock()))
    return 0
