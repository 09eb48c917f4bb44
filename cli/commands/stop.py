"""`headway stop`"""

from __future__ import annotations

import os
import sys
from argparse import ArgumentParser

from ...core.errors import HeadwayError, Refusal, UsageError
from ...core.policy.decision import Decision
from ...core.text.printable import printable, shorten
from .. import ending_flags
from ..call import Call


def configure(parser: ArgumentParser) -> None:
    ending_flags.configure(parser, "failed or cancelled; on a terminal it is asked for")
    parser.add_argument("--force", action="store_true", help="send SIGKILL instead of SIGTERM")


def execute(call: Call) -> int:
    args, grounds = call.args, ending_flags.grounds(call.args)

    def stop(tag: str) -> Decision:
        return call.engine.stop(tag, args.reason, force=args.force, **grounds)

    if _has_a_person() and not call.json:
        args.reason = _completed_reason(call)
    return ending_flags.for_each_tag(call, "stop", stop)


def _has_a_person() -> bool:
    try:
        return os.isatty(2) and os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False


def _completed_reason(call: Call) -> str:
    """Asks only where words are all that is missing."""
    args = call.args
    jobs, given = [call.engine.job(tag) for tag in args.tags], args.reason or "cancelled"
    outcome = "failed" if given.strip().lower() == "failed" else "cancelled"
    if given.strip().lower() != outcome:
        return given
    if not (
        asked := [job for job in jobs if not _passes(call, job.tag, given) and _passes(call, job.tag, f"{given}: …")]
    ):
        return given
    for job in asked:
        sys.stderr.write(f"{job.tag}: {shorten(printable(job.command or job.label), 100)}\n")
    question = (
        "What did you see go wrong?" if outcome == "failed" else f"Why stop {'it' if len(asked) == 1 else 'them'}?"
    )
    sys.stderr.write(f"{question} (no answer stops nothing) ")
    sys.stderr.flush()
    if not (answer := sys.stdin.buffer.readline().decode(errors="replace").strip()):
        raise HeadwayError("nothing was stopped")
    return answer if answer.lower().startswith(("failed:", "cancelled:")) else f"{outcome}: {answer}"


def _passes(call: Call, tag: str, reason: str) -> bool:
    try:
        call.engine.stop(tag, reason, rehearse=True, **ending_flags.grounds(call.args))
    except (Refusal, UsageError):
        return False
    return True
