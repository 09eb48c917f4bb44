"""`headway heartbeat`"""

from __future__ import annotations

from argparse import ArgumentParser

from ...core.errors import UsageError
from ..call import Call


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("tag", nargs="?", metavar="TAG", help="default: $HEADWAY_TAG")
    parser.add_argument("words", nargs="?", metavar="NOTE", help="the same as --note")
    parser.add_argument("--note", metavar="EVIDENCE", help="the progress that you saw; must not repeat the last note")


def execute(call: Call) -> int:
    if call.args.note is not None and call.args.words is not None:
        raise UsageError("the note is given twice")
    tag = call.own_tag()
    return call.reply(call.engine.heartbeat(tag, call.args.note or call.args.words))
