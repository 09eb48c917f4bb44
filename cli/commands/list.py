"""`headway list`"""

from __future__ import annotations

from ...core.views import by_urgency, job_view
from .. import flags

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser
    from collections.abc import Iterator

    from ...core.clock import Moment
    from ...core.model import Job
    from ..call import Call


ROWS = 50


def configure(parser: ArgumentParser) -> None:
    flags.add_listing(parser, "ended jobs too, newest first", ROWS)


def execute(call: Call) -> int:
    store, now, limit = call.engine.store, call.engine.clock(), flags.limit(call, ROWS)
    live = by_urgency(store.jobs.live())
    ended = store.jobs.ended(None if limit is None else max(0, limit - len(live))) if call.args.all else []
    jobs = (live + ended)[:limit]

    def lines() -> Iterator[str]:
        from ..render import left_out, table

        stored = store.jobs.count_ended()
        if jobs:
            yield from table([("TAG", "STATE", "CLASS", "SILENT", "LABEL"), *(_row(job, now) for job in jobs)])
        elif not live and not (stored and call.args.all):
            yield "No live jobs. " + ("Ended ones: headway list --all" if stored else "Start one: headway run -- CMD")
        yield from left_out(len(live) + (stored if call.args.all else 0) - len(jobs), "job", "raise --limit")

    return call.answer(lambda: [job_view(job, now) for job in jobs], lines)


def _row(job: Job, now: Moment) -> tuple[str, ...]:
    from ...core.pace import pace
    from ...core.text.units import ago, describe_pace, stopwatch
    from ..render import standing

    if job.ended_at is not None:
        return (job.tag, standing(job), job.job_class, f"ended {ago(now.wall - job.ended_at)}", job.label)
    speed = pace(job, now)
    silent = f"{stopwatch(job.silent_seconds(now))} of {stopwatch(job.window_seconds)}"
    label = f"{job.label} ({describe_pace(speed)})" if speed else job.label
    return (job.tag, standing(job), job.job_class + " (unexplained)" * job.unexplained, silent, label)
