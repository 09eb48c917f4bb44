"""`headway run`"""

from __future__ import annotations

from argparse import REMAINDER, ArgumentParser

from ...core.errors import UsageError
from .. import flags
from ..call import Call


def configure(parser: ArgumentParser) -> None:
    flags.add_arming(parser)
    flags.add_relaying(parser)
    parser.add_argument("command", nargs=REMAINDER, metavar="-- CMD ...", help="it runs as if Headway were not there")


def execute(call: Call) -> int:
    from ..run.stand_in import run_watched

    if not (command := flags.command_words(call.args.command)):
        raise UsageError("run needs a command: headway run [FLAGS] -- CMD ...")
    options = flags.run_options(call.args, "run")
    return run_watched(call, flags.arm_request(call.args, command=command), options)
