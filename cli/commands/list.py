"""`headway list`"""

from __future__ import annotations

from argparse import ArgumentParser
from collections.abc import Iterable
from itertools import chain

from ...core.clock import Moment, moment_of_day
from ...core.model import Job
from ...core.policy.classes import check_seconds
from ...core.policy.pace import pace
from ...core.policy.verdicts import by_urgency
from ...core.queries.json_views import job_view
from ...core.queries.text_views import left_out, standing, table
from ...core.text import job_words
from ...core.text.printable import shorten
from ...core.text.units import describe_pace, stopwatch
from .. import flags
from ..call import Call, json_items, print_json_array, print_lines

ROWS = 50
HEADINGS = ("TAG", "STATE", "STARTED", "RAN", "SILENT", "TERMINAL", "FOLDER", "COMMAND")
LONGEST_FOLDER, LONGEST_COMMAND = 24, 60


def configure(parser: ArgumentParser) -> None:
    flags.add_listing(parser, "ended jobs too, newest first", ROWS)
    parser.add_argument("--failed", action="store_true", help="only the jobs that have failed")
    parser.add_argument("--since", metavar="DURATION", help="also the jobs that ended within that time, such as 2h")


def execute(call: Call) -> int:
    args, stored, now, limit = call.args, call.stored, call.engine.clock(), flags.limit(call, ROWS)
    since = 0.0 if args.since is None else now.wall - check_seconds(args.since, "--since")
    with_ended = args.all or args.failed or args.since is not None
    live = [] if args.failed else by_urgency(stored.live_jobs())
    jobs = live[:limit]
    room = None if limit is None else limit - len(jobs)
    ids = stored.ended_ids(since, room, failed=args.failed) if with_ended else ()

    def as_json(jobs: Iterable[Job]) -> str:
        return json_items(job_view(job, now) for job in jobs)

    if call.json:
        return print_json_array(chain([as_json(jobs)], call.in_parts(ids, lambda own, ids: as_json(own.jobs(ids)))))
    jobs += stored.jobs(ids)
    ended = stored.count_ended_jobs(since, failed=args.failed)
    if jobs:
        columns = zip(HEADINGS, *(_row(job, now) for job in jobs), strict=True)
        print_lines(table([*zip(*(column for column in columns if any(column[1:])), strict=True)]))
    elif not live and not (ended and with_ended):
        hint = "Ended ones: headway list --all" if ended else "Start one: headway run -- CMD"
        print_lines(["No such jobs." if args.failed or args.since else f"No live jobs. {hint}"])
    print_lines(left_out(len(live) + (ended if with_ended else 0) - len(jobs), "job", "raise --limit"))
    return 0


def _row(job: Job, now: Moment) -> tuple[str, ...]:
    speed = pace(job, now) if job.live else None
    remarks = (
        [job_words.stall(job) if job.state == "stalled" else speed and describe_pace(speed)]
        if job.live
        else [job_words.aftermath(job)]
    )
    return (
        job.tag,
        standing(job),
        moment_of_day(job.started_at, now.wall),
        stopwatch(job.elapsed_seconds(now.wall)),
        f"{stopwatch(job.silent_seconds(now))} of {stopwatch(job.window_seconds)}" if job.live else "",
        job_words.terminal(job),
        job_words.folder(job, LONGEST_FOLDER),
        shorten(job_words.name(job), LONGEST_COMMAND) + "".join(f"  ({remark})" for remark in remarks if remark),
    )
