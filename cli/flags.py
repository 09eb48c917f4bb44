"""Flags that several commands share."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import Any

from ..core.base.record import Record
from ..core.model import ArmRequest, ArmTerms, JobOptions
from ..core.policy.classes import THRESHOLDS, check_seconds
from .call import Call
from .parser import number, whole_number


class RunOptions(Record):
    action: str  # for the audit log
    quiet: bool
    pulse: float | None
    sd_notify: bool
    keep_output: bool


def add_threshold(parser: ArgumentParser) -> None:
    parser.add_argument("--class", dest="job_class", metavar="CLASS", help=", ".join(THRESHOLDS))
    parser.add_argument(
        "--timeout-seconds", type=number, metavar="N", help="the longest it may go without progress; not its run time"
    )
    parser.add_argument("--why", metavar="TEXT", help="the reason for this threshold")


def add_arming(parser: ArgumentParser) -> None:
    add_threshold(parser)
    parser.add_argument("--label", metavar="TEXT", help="a name for people (default: the program's)")
    parser.add_argument("--tag", help="a name for commands: letters, digits, '.', '_', '-' (default: made up)")
    for flag, name, metavar, purpose in (
        ("--watch", "watch", "PATH", "a file or folder in which progress shows; may appear later"),
        ("--log", "logs", "FILE", "a log whose new lines are judged like output"),
        ("--expect", "expect", "PATH", "an item that the job should finish"),
        ("--fail-on", "fail_on", "REGEX", "a line of output or log that is failure evidence"),
    ):
        parser.add_argument(
            flag, dest=name, action="append", default=[], metavar=metavar, help=f"{purpose} (repeatable)"
        )
    parser.add_argument("--container", metavar="NAME", help="a running container that does the work; may appear later")
    parser.add_argument("--cgroup", metavar="PATH", help="a cgroup whose processes do the work; may appear later")
    for flag in ("--kind", "--thread", "--turn"):
        parser.add_argument(flag, metavar="TEXT", help="for grouping")
    parser.add_argument("--generation", type=whole_number, default=1, metavar="N", help="for grouping (default: 1)")


def arm_request(args: Namespace, **more: Any) -> ArmRequest:
    return ArmRequest(**{name: getattr(args, name) for name in ArmTerms.FIELDS | JobOptions.FIELDS}, **more)


def add_relaying(parser: ArgumentParser) -> None:
    parser.add_argument("--quiet", action="store_true", help="print no incident notices")
    parser.add_argument(
        "--pulse", type=number, metavar="SECONDS", help="print a line this often while a silent job has no incident"
    )
    parser.add_argument("--sd-notify", action="store_true", help="set NOTIFY_SOCKET, and take its messages as reports")
    parser.add_argument(
        "--keep-output", action="store_true", help="treat stdout as a log, also where it goes to a pipe or a file"
    )


def run_options(args: Namespace, action: str) -> RunOptions:
    pulse = None if args.pulse is None else check_seconds(args.pulse, "--pulse")
    return RunOptions(
        action=action, quiet=args.quiet, pulse=pulse, sd_notify=args.sd_notify, keep_output=args.keep_output
    )


def add_citing(parser: ArgumentParser, record: str, account: str) -> None:
    parser.add_argument("--evidence", type=whole_number, metavar="ID", help=record)
    parser.add_argument("--observed", metavar="TEXT", help=account)


def add_grounds(parser: ArgumentParser, reasons: str) -> None:
    parser.add_argument("tag", metavar="TAG")
    parser.add_argument("--reason", required=True, help=f"{reasons}; text after a colon is the note or account")
    parser.add_argument("--note", metavar="TEXT", help="needed for cancelled")
    add_citing(parser, "the failure record to cite (default: the newest)", "your own account of the failure")


def grounds(args: Namespace) -> dict[str, Any]:
    return {"note": args.note, "evidence_id": args.evidence, "observed": args.observed}


def add_listing(parser: ArgumentParser, everything: str, rows: int) -> None:
    parser.add_argument("--all", action="store_true", help=everything)
    parser.add_argument(
        "--limit", type=whole_number, metavar="N", help=f"at most N (default: {rows} as text, all as JSON)"
    )


def limit(call: Call, rows: int) -> int | None:
    """Text is bounded by default, and JSON is not."""
    return rows if call.args.limit is None and not call.json else call.args.limit


def command_words(words: list[str]) -> list[str]:
    """What an argparse.REMAINDER argument holds, without its leading `--`."""
    return words[1:] if words[:1] == ["--"] else words
