"""`headway arm`"""

from __future__ import annotations

from .. import flags
from ..parser import whole_number

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser

    from ..call import Call


def configure(parser: ArgumentParser) -> None:
    flags.add_arming(parser)
    parser.add_argument("--pid", type=whole_number, help="the process that does the work; its exit ends the watch")


def execute(call: Call) -> int:
    return call.reply(call.engine.arm(flags.arm_request(call.args, pid=call.args.pid)))
