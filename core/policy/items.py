"""Rule 9: an expected item is finished once it has stayed closed and unchanged, or was closed before the job's end."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence

from ..clock import Moment
from ..model import Amount, Item, Job, Observation
from .decision import Decision
from .progress import observe, with_items

STABLE_SECONDS = 1.5
SAME_MOMENT_SECONDS = 0.02  # a file's times move in ticks, and workers that start together write together


def stable_seconds(job: Job) -> float:
    """For how long an item must stay closed and unchanged, as some writers close the file after each piece."""
    return min(STABLE_SECONDS, job.timeout_seconds / 3)


def finished(job: Job, paths: Sequence[str]) -> Observation:
    """One observation for all of them, so that a batch that lands at once is one write."""
    done, total = len(job.finished) + len(paths), len(job.expect)
    more = f" and {len(paths) - 1:,} more" if len(paths) > 1 else ""
    return Observation(
        source="items",
        verdict="progress",
        text=f"finished {paths[0].rpartition('/')[2]}{more} ({done} of {total})",
        item=paths[0],
        more_items=paths[1:],
        amount=Amount(done=done, total=total),
    )


def judge_closed(
    job: Job, closed_for: Mapping[str, float], piecemeal: Container[str], *, is_last_look: bool
) -> list[Observation]:
    """`closed_for` is how long each item has been closed and unchanged; `piecemeal` ones have changed after closing."""
    if stable := [path for path, seconds in closed_for.items() if seconds >= stable_seconds(job)]:
        return [finished(job, stable)]
    # At the last look there is no time left to wait, so a closed item holds the clock until it can be judged.
    if is_last_look and (path := next((path for path in closed_for if path not in piecemeal), None)):
        text = f"{path.rpartition('/')[2]} was written"
        return [Observation(source="items", verdict="weak", text=text, reason="not yet stable", item=path)]
    return []


def credit_at_end(job: Job, items: Sequence[Item], now: Moment, *, clean: bool) -> Decision:
    """After a clean end every closed item counts. After any other, only one that was closed before the end."""
    missing = set(job.missing) if items else ()
    last_begun = max((item.begun_at for item in items), default=0.0)
    paths = [
        item.path
        for item in items
        if item.closed and item.path in missing and (clean or _closed_in_time(job, item, last_begun))
    ]
    if not paths or job.stop_reason:
        return Decision(job=job)
    seen = finished(job, paths)
    if job.outcome == "ended":  # `run` has brought the status after all
        return Decision(job=with_items(job, seen), evidence=[seen])
    return observe(job, seen, now)


def _closed_in_time(job: Job, item: Item, last_begun: float) -> bool:
    """A worker's death closes its files too, so it takes a sample, or a lone worker's moving on to another item."""
    if item.closed_for is not None and item.closed_for >= stable_seconds(job):
        return True
    return not item.doubtful and last_begun - item.written_at >= SAME_MOMENT_SECONDS
