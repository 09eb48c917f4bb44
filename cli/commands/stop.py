"""`headway stop`"""

from __future__ import annotations

from argparse import ArgumentParser

from .. import flags
from ..call import Call


def configure(parser: ArgumentParser) -> None:
    flags.add_grounds(parser, "failed or cancelled")
    parser.add_argument("--force", action="store_true", help="send SIGKILL instead of SIGTERM")


def execute(call: Call) -> int:
    args = call.args
    return call.reply(call.engine.stop(args.tag, args.reason, force=args.force, **flags.grounds(args)))
