"""`headway disarm`"""

from __future__ import annotations

from argparse import ArgumentParser

from .. import flags
from ..call import Call


def configure(parser: ArgumentParser) -> None:
    flags.add_grounds(parser, "completed, failed or cancelled")


def execute(call: Call) -> int:
    return call.reply(call.engine.disarm(call.args.tag, call.args.reason, **flags.grounds(call.args)))
