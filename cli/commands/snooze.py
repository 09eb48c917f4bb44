"""`headway snooze`"""

from __future__ import annotations

from argparse import ArgumentParser

from ..call import Call
from ..parser import number


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("tag", metavar="TAG")
    parser.add_argument("--for", dest="seconds", type=number, required=True, metavar="SECONDS")


def execute(call: Call) -> int:
    tag, seconds = call.args.tag, call.args.seconds
    if reply := call.engine.agents.snooze(tag, seconds):
        return call.answer(lambda: {"tag": tag, "message": reply}, lambda: [reply])
    return call.reply(call.engine.snooze(tag, seconds))
