"""`headway arm`"""

from __future__ import annotations

from argparse import ArgumentParser

from .. import flags
from ..call import Call, complain
from ..parser import whole_number


def configure(parser: ArgumentParser) -> None:
    flags.add_arming(parser)
    parser.add_argument("--pid", type=whole_number, help="the process that does the work; its exit ends the watch")


def execute(call: Call) -> int:
    decision = call.engine.arm(flags.arm_request(call.args, pid=call.args.pid))
    if decision.job.done_on:
        from ...core.queries.done_line import done_line_warning

        if warning := done_line_warning(decision.job, call.engine.clock()):
            complain(f"warning: {warning}")
    return call.reply(decision)
