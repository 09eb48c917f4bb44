"""What `stop` and `disarm` share: their flags, and carrying one answer out for several jobs."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import Any

from ..core.errors import HeadwayError, UsageError
from ..core.policy.decision import Decision
from ..core.policy.ending import cancelling
from . import flags
from .call import Call, complain, print_json


def configure(parser: ArgumentParser, reasons: str) -> None:
    parser.add_argument("tags", nargs="+", metavar="TAG")
    parser.add_argument("--reason", help=f'{reasons}; text after a colon says why, as in "cancelled: wrong branch"')
    parser.add_argument("--note", metavar="TEXT", help="why it is cancelled")
    flags.add_citing(parser, "the failure record to cite (default: the newest)", "what you saw go wrong")


def grounds(args: Namespace) -> dict[str, Any]:
    return {"note": args.note, "evidence_id": args.evidence, "observed": args.observed}


def for_each_tag(call: Call, action: str, end: Callable[[str], Decision]) -> int:
    """An unknown tag stops them all, since it may be a slip. One job's refusal does not hold back the others."""
    tags = [call.engine.job(tag).tag for tag in dict.fromkeys(call.args.tags)]
    if call.args.reason is None:
        raise UsageError(f"{action} needs a --reason").instead(cancelling(action, " ".join(tags)))
    if len(call.args.tags) == 1:
        return call.reply(end(tags[0]))
    done = []
    for tag in tags:
        try:
            done.append(end(tag))
        except UsageError as error:
            raise error.instead(cancelling(action, " ".join(tags))) from None
        except HeadwayError as error:
            complain(error, tag)
        else:
            if not call.json:
                call.reply(done[-1])
    if call.json:
        from ..core.queries.json_views import decision_view

        print_json([decision_view(decision, call.engine.clock()) for decision in done])
    return int(len(done) < len(tags))
