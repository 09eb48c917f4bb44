"""Flags that several commands share."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import Any

from ..core.base.record import Record
from ..core.model import ArmRequest, ArmTerms, JobOptions
from ..core.policy.classes import THRESHOLDS, check_seconds
from .call import Call
from .parser import whole_number

SUBJECT = "or its beginning (default: the job that most needs you, else the newest)"


class RunOptions(Record):
    action: str  # for the audit log
    quiet: bool
    pulse: float | None
    sd_notify: bool
    keep_output: bool
    give_up_after: float | None
    answer_fd: int | None = None  # see `detach`


def add_threshold(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--class", dest="job_class", metavar="CLASS", help="a threshold by name: " + ", ".join(THRESHOLDS)
    )
    parser.add_argument(
        *("-t", "--threshold", "--timeout", "--timeout-seconds"),
        dest="timeout_seconds",
        metavar="DURATION",
        help="the longest it may go without progress, such as 90s or 10m; not a limit on its run time",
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
        ("--done-on", "done_on", "REGEX", "a line of a --log that completes a job with no process"),
    ):
        parser.add_argument(
            flag, dest=name, action="append", default=[], metavar=metavar, help=f"{purpose} (repeatable)"
        )
    parser.add_argument("--container", metavar="NAME", help="a running container that does the work; may appear later")
    parser.add_argument("--cgroup", metavar="PATH", help="a cgroup whose processes do the work; may appear later")
    grouping = parser.add_argument_group("for a program that groups its jobs")
    for flag in ("--kind", "--thread", "--turn"):
        grouping.add_argument(flag, metavar="TEXT")
    grouping.add_argument("--generation", type=whole_number, default=1, metavar="N")


def arm_request(args: Namespace, **more: Any) -> ArmRequest:
    return ArmRequest(**{name: getattr(args, name) for name in ArmTerms.FIELDS | JobOptions.FIELDS}, **more)


def add_relaying(parser: ArgumentParser) -> None:
    parser.add_argument("--quiet", action="store_true", help="print no incident notices")
    parser.add_argument(
        "--pulse", metavar="DURATION", help="print a line this often while a silent job has no incident"
    )
    parser.add_argument(
        "--give-up-after",
        metavar="DURATION",
        help="where nobody can answer: once a review has been open that long, stop the job and exit 124",
    )
    parser.add_argument("--sd-notify", action="store_true", help="set NOTIFY_SOCKET, and take its messages as reports")
    parser.add_argument(
        "--keep-output", action="store_true", help="treat stdout as a log, also where it goes to a pipe or a file"
    )


def run_options(args: Namespace, action: str) -> RunOptions:
    pulse = None if args.pulse is None else check_seconds(args.pulse, "--pulse")
    patience = args.give_up_after
    return RunOptions(
        give_up_after=None if patience is None else check_seconds(patience, "--give-up-after", may_be_zero=True),
        action=action,
        quiet=args.quiet,
        pulse=pulse,
        sd_notify=args.sd_notify,
        keep_output=args.keep_output,
    )


def add_citing(parser: ArgumentParser, record: str, account: str) -> None:
    parser.add_argument("--evidence", type=whole_number, metavar="ID", help=record)
    parser.add_argument("--observed", metavar="TEXT", help=account)


def add_subject(parser: ArgumentParser) -> None:
    parser.add_argument("tag", nargs="?", metavar="TAG", help=SUBJECT)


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
