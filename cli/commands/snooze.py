"""`headway snooze`"""

from __future__ import annotations

from argparse import ArgumentParser

from ...core.policy.classes import check_seconds
from ..call import Call


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("tag", metavar="TAG")
    parser.add_argument("duration", nargs="?", metavar="DURATION", help="the same as --for")
    parser.add_argument("--for", dest="seconds", default="1h", metavar="DURATION", help="default: %(default)s")


def execute(call: Call) -> int:
    tag, seconds = call.args.tag, check_seconds(call.args.duration or call.args.seconds, "--for")
    if reply := call.engine.agents.snooze(tag, seconds):
        return call.answer(lambda: {"tag": tag, "message": reply}, lambda: [reply])
    return call.reply(call.engine.snooze(tag, seconds))
