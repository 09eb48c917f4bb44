"""`headway suggest`"""

from __future__ import annotations

import argparse

from ...core.config import settings
from ...core.engine import intake
from ...core.errors import UsageError
from ...core.queries import history
from ..call import Call
from ..flags import command_words


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="-- CMD", help="as it was given to run; not run")


def execute(call: Call) -> int:
    if not (command := command_words(call.args.command)):
        raise UsageError("suggest needs a command: headway suggest -- make -j8")
    runs = history.earlier_runs(call.engine, intake.command_key(command))
    silences = [round(run.longest_silence, 3) for run in runs]
    found = history.suggest(silences, settings.load(call.home).classes)
    flag = f"--timeout-seconds {found.timeout_seconds}" if found.job_class == "custom" else f"--class {found.job_class}"
    data = {
        "class": found.job_class,
        "timeout_seconds": found.timeout_seconds,
        "enough_history": found.enough_history,
        "runs": len(silences),
        "longest_silence_seconds": max(silences, default=None),
        "reason": found.reason,
    }
    return call.answer(lambda: data, lambda: [flag, found.reason])
