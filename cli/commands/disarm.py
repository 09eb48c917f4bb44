"""`headway disarm`"""

from __future__ import annotations

from argparse import ArgumentParser

from .. import ending_flags
from ..call import Call


def configure(parser: ArgumentParser) -> None:
    ending_flags.configure(parser, "completed, failed or cancelled")


def execute(call: Call) -> int:
    reason, grounds = call.args.reason, ending_flags.grounds(call.args)
    return ending_flags.for_each_tag(call, "disarm", lambda tag: call.engine.disarm(tag, reason, **grounds))
