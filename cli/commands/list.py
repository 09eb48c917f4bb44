"""`headway list`"""

from __future__ import annotations

from argparse import ArgumentParser
from itertools import chain, islice

from ...core.clock import Moment
from ...core.model import Job
from ...core.policy.pace import pace
from ...core.policy.verdicts import by_urgency
from ...core.queries.json_views import job_view
from ...core.queries.text_views import left_out, standing, table
from ...core.text.units import ago, describe_pace, stopwatch
from .. import flags
from ..call import Call, print_json_array, print_lines

ROWS = 50


def configure(parser: ArgumentParser) -> None:
    flags.add_listing(parser, "ended jobs too, newest first", ROWS)


def execute(call: Call) -> int:
    stored, now, limit = call.stored, call.engine.clock(), flags.limit(call, ROWS)
    live = by_urgency(stored.live_jobs())
    chosen = islice(chain(live, stored.all_ended_jobs() if call.args.all else ()), limit)
    if call.json:
        return print_json_array(job_view(job, now) for job in chosen)
    jobs, ended = list(chosen), stored.count_ended_jobs()
    if jobs:
        print_lines(table([("TAG", "STATE", "CLASS", "SILENT", "LABEL"), *(_row(job, now) for job in jobs)]))
    elif not live and not (ended and call.args.all):
        print_lines(
            ["No live jobs. " + ("Ended ones: headway list --all" if ended else "Start one: headway run -- CMD")]
        )
    print_lines(left_out(len(live) + (ended if call.args.all else 0) - len(jobs), "job", "raise --limit"))
    return 0


def _row(job: Job, now: Moment) -> tuple[str, ...]:
    if job.ended_at is not None:
        return (job.tag, standing(job), job.job_class, f"ended {ago(now.wall - job.ended_at)}", job.label)
    speed = pace(job, now)
    silent = f"{stopwatch(job.silent_seconds(now))} of {stopwatch(job.window_seconds)}"
    label = f"{job.label} ({describe_pace(speed)})" if speed else job.label
    job_class = f"{job.job_class} (unexplained)" if job.unexplained else job.job_class
    return (job.tag, standing(job), job_class, silent, label)
