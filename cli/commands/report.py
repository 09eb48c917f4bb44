"""`headway report`"""

from __future__ import annotations

from ..parser import number

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser

    from ..call import Call


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("tag", nargs="?", metavar="TAG", help="default: $HEADWAY_TAG")
    parser.add_argument("--phase", metavar="TEXT", help="what the job is doing now")
    parser.add_argument("--count", type=number, metavar="N", help="how much is done")
    parser.add_argument("--total", type=number, metavar="M", help="out of how much; gives a rate and ETA")
    parser.add_argument("--failed", nargs="?", const="", metavar="TEXT", help="record failure evidence")


def execute(call: Call) -> int:
    args, tag = call.args, call.own_tag()
    return call.reply(call.engine.report(tag, phase=args.phase, count=args.count, total=args.total, failed=args.failed))
