"""`headway reclassify`"""

from __future__ import annotations

from argparse import ArgumentParser

from .. import flags
from ..call import Call


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("tag", metavar="TAG")
    flags.add_threshold(parser)
    flags.add_citing(parser, "a record newer than the current class, and not noise", "or what you saw yourself")


def execute(call: Call) -> int:
    args = call.args
    decision = call.engine.reclassify(
        args.tag,
        job_class=args.job_class,
        timeout_seconds=args.timeout_seconds,
        why=args.why,
        evidence_id=args.evidence,
        observed=args.observed,
    )
    return call.reply(decision)
