"""`headway report`"""

from __future__ import annotations

from argparse import ArgumentParser

from ...core.errors import HeadwayError, UsageError
from ..call import Call, complain
from ..parser import number


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("tag", nargs="?", metavar="TAG", help="default: $HEADWAY_TAG")
    parser.add_argument("--phase", metavar="TEXT", help="what the job is doing now")
    parser.add_argument("--count", type=number, metavar="N", help="how much is done")
    parser.add_argument("--total", type=number, metavar="M", help="out of how much; gives a rate and ETA")
    parser.add_argument("--failed", nargs="?", const="", metavar="TEXT", help="record failure evidence")


def execute(call: Call) -> int:
    args, tag = call.args, call.own_tag()
    try:
        decision = call.engine.report(tag, phase=args.phase, count=args.count, total=args.total, failed=args.failed)
    except HeadwayError as error:
        # Under `set -e`, a broken store or a disarmed watch must not be why the job itself fails.
        if args.tag or isinstance(error, UsageError):
            raise
        complain(f"the report was not recorded: {error}")
        return 0
    # Inside a job, a reply would be mixed into its output.
    return call.reply(decision) if args.tag or call.json else 0
