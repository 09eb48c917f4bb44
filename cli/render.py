"""Text for people, shared by the reading commands."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..core.clock import Moment, time_of_day
from ..core.model import Evidence, Incident, Job, Look
from ..core.text.printable import shorten
from ..core.text.units import ago, duration, plural, size

LONGEST_CELL = 200


def table(rows: Sequence[Sequence[str]], indent: str = "") -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = [cell.ljust(width) for cell, width in zip(row[:-1], widths, strict=False)]
        yield (indent + "  ".join([*cells, shorten(row[-1], LONGEST_CELL)])).rstrip()


def left_out(count: int, noun: str, remedy: str) -> list[str]:
    return [f"… {plural(count, f'more {noun}')} left out; {remedy}"] if count > 0 else []


def standing(job: Job) -> str:
    """The job's state, with what makes it urgent."""
    if job.outcome:
        return job.outcome
    return ", ".join([job.state, *(kind for kind in job.open_incidents if kind != "no_progress")])


def headline(job: Job, now: Moment) -> str:
    if job.ended_at is not None:
        return f"{job.tag}: {job.outcome} {ago(now.wall - job.ended_at)}" + (f" ({job.ending})" if job.ending else "")
    silence = f"silent for {duration(job.silent_seconds(now))} of {duration(job.window_seconds)}"
    return f"{job.tag}: {standing(job)}; {silence}"


def evidence_lines(records: Sequence[Evidence]) -> Iterator[str]:
    def words(record: Evidence) -> str:
        count = f" ×{record.count}" if record.count > 1 and record.verdict != "weak" else ""
        return shorten(record.text, 120) + count + (f" ({record.reason})" if record.reason else "")

    return table([(f"#{one.id}", time_of_day(one.at), one.verdict, one.source, words(one)) for one in records], "  ")


def incident_cells(incident: Incident, now: Moment) -> tuple[str, ...]:
    state = "open" if incident.resolved_at is None else f"resolved: {incident.resolution}"
    return (incident.kind, incident.severity, ago(now.wall - incident.opened_at), state, incident.summary)


def look_lines(look: Look) -> Iterator[str]:
    if diagnosis := look.diagnosis:
        yield f"Cause: {diagnosis.cause}. {diagnosis.summary}"
        if diagnosis.next_step:
            yield f"Next:  {diagnosis.next_step}"
    for source, reason in look.blind:
        yield f"Blind: {source}: {reason}"
    if look.processes:
        yield "Processes:"
        rows = [
            (
                f"{'  ' * min(row.depth, 12)}{row.name}",
                f"pid {row.pid}",
                row.state,
                f"{row.cpu_percent:.0f}% CPU",
                size(row.memory_bytes),
            )
            for row in look.processes
        ]
        yield from table(rows, "  ")
        if (more := look.process_count - len(rows)) > 0:
            yield f"  … and {more:,} more"
