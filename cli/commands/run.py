"""`headway run`"""

from __future__ import annotations

import os
from argparse import REMAINDER, ArgumentParser

from ...core.errors import HeadwayError, UsageError
from ...core.policy.decision import Decision
from ...core.system.sandbox import is_in_sandbox
from .. import flags
from ..call import Call, complain


def configure(parser: ArgumentParser) -> None:
    flags.add_arming(parser)
    flags.add_relaying(parser)
    parser.add_argument("-d", "--detach", action="store_true", help="start it in the background, and print its tag")
    parser.add_argument("command", nargs=REMAINDER, metavar="-- CMD ...", help="it runs as if Headway were not there")


def execute(call: Call) -> int:
    from ..run.stand_in import run_watched

    if not (command := flags.command_words(call.args.command)):
        raise UsageError("run needs a command: headway run [FLAGS] -- CMD ...")
    options, request = flags.run_options(call.args, "run"), flags.arm_request(call.args, command=command)
    if not call.args.detach:
        return run_watched(call, request, options)
    if is_in_sandbox():
        raise HeadwayError(
            "the job would end with this sandbox; leave out --detach, and use your client's own background"
        )
    from shutil import which

    from ..run import detach

    if not which(command[0]):
        complain(f"{command[0]}: command not found, or not executable")
        return 127
    os.environ.setdefault("PYTHONUNBUFFERED", "1")  # the pipe is Headway's choice, and Python would hold its lines back

    def run(answer_fd: int) -> None:
        call.json = False
        run_watched(call, request, options.replace(answer_fd=answer_fd))

    tag = detach.start(run)
    return call.reply(Decision(job=call.engine.job(tag), reply=tag))
