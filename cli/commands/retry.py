"""`headway retry`"""

from __future__ import annotations

from argparse import ArgumentParser

from .. import flags
from ..call import Call

PLACEHOLDER = "{missing}"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("tag", metavar="TAG")
    flags.add_relaying(parser)
    parser.add_argument(
        "command",
        nargs="*",
        metavar="CMD",
        help=f"after --, the new worker; the argument {PLACEHOLDER} becomes the paths",
    )


def execute(call: Call) -> int:
    options, request = flags.run_options(call.args, "retry"), call.engine.retry_request(call.args.tag)
    if not call.args.command:
        return call.reply(call.engine.arm(request, action="retry"))
    from ..run.stand_in import run_watched

    command = [part for word in call.args.command for part in (request.expect if word == PLACEHOLDER else [word])]
    call.close()
    return run_watched(call, request.replace(command=command), options)
