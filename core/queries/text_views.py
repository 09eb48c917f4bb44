"""Text for people, shared by the reading commands and the review bundle."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..clock import Moment, moment_of_day, time_of_day
from ..engine.engine import Engine
from ..model import Diagnosis, Evidence, Incident, Job, Look, ProcessRow
from ..policy.pace import pace
from ..system.values import TASK
from ..text import job_words
from ..text.frames import is_own_file, place_of
from ..text.printable import shorten
from ..text.units import ago, describe_pace, duration, plural, size
from .history import earlier_runs_note

LONGEST_CELL = 200
SHOWN_STACKS, SHOWN_FRAMES = 4, 6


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
    if job.resting and not job.open_incidents:
        return f"{job.state}, {job.resting}"
    return ", ".join([job.state, *(kind.replace("_", " ") for kind in job.open_incidents if kind != "no_progress")])


def headline(job: Job, now: Moment) -> str:
    if job.ended_at is not None:
        when = f"{ago(now.wall - job.ended_at)}, after {duration(job.elapsed_seconds(now.wall))}"
        return f"{job.tag}: {job.outcome} {when}" + (f" ({job.ending})" if job.ending else "")
    silence = f"no progress for {duration(job.silent_seconds(now))} (threshold: {duration(job.window_seconds)})"
    return f"{job.tag}: {standing(job)}; {silence}"


def facts(engine: Engine, job: Job) -> list[tuple[str, str]]:
    reason = f": {job.why}" if job.why else " (unexplained)" if job.unexplained else ""
    pending = ", from the next progress" if job.live and job.timeout_seconds > job.window_seconds else ""
    speed, wall = pace(job, engine.clock()), engine.clock().wall
    known = {
        "label": job.label not in (job.program, job.tag) and job.label,
        "command": job.command,
        "folder": job_words.folder(job),
        "terminal": job.tty and job.tty + (f", tmux pane {job.tmux_pane}" if job.tmux_pane else ""),
        "started": moment_of_day(job.started_at, wall) + (f", {duration(job.elapsed_seconds(wall))} ago" * job.live),
        "class": f"{job.job_class}, {duration(job.timeout_seconds)}{pending}{reason}",
        "earlier": not job.open_incidents and job_words.stall(job),
        "container": job.container,
        "cgroup": job.cgroup,
        "generation": job.generation != 1 and str(job.generation),
        "phase": job.phase,
        "done": speed and describe_pace(speed),
        "history": earlier_runs_note(engine, job),
    }
    return [(name, value) for name, value in known.items() if value]


def repeats(record: Evidence) -> str:
    """Progress stands for that many lines, all different."""
    if record.count < 2 or record.verdict == "weak":
        return ""
    return f" (+{record.count - 1:,} more)" if record.verdict == "progress" else f" ×{record.count:,}"


def evidence_lines(records: Sequence[Evidence]) -> Iterator[str]:
    def words(record: Evidence) -> str:
        count = repeats(record)
        return shorten(record.text, 120) + count + (f" ({record.reason})" if record.reason else "")

    return table([(f"#{one.id}", time_of_day(one.at), one.verdict, one.source, words(one)) for one in records], "  ")


def incident_cells(incident: Incident, now: Moment) -> tuple[str, ...]:
    state = "open" if incident.resolved_at is None else f"resolved: {incident.resolution}"
    return (incident.kind, incident.severity, ago(now.wall - incident.opened_at), state, incident.summary)


def look_lines(look: Look, most_stacks: int = SHOWN_STACKS) -> Iterator[str]:
    yield from diagnosis_lines(look)
    if look.diagnosis and look.diagnosis.stacks:
        yield "Stacks, innermost first:"
        yield from (f"  {line}" for line in stack_lines(look.diagnosis, most_stacks))
    if look.processes:
        yield "Processes:"
        yield from (f"  {line}" for line in process_lines(look))


def diagnosis_lines(look: Look) -> Iterator[str]:
    if diagnosis := look.diagnosis:
        yield f"Cause: {diagnosis.cause}. {diagnosis.summary}"
        if diagnosis.where:
            yield f"Where: {diagnosis.where}"
        if diagnosis.last_line:
            yield f"Last line: {diagnosis.last_line}"
        if diagnosis.next_step:
            yield f"Next:  {diagnosis.next_step}"
    yield from (f"Blind: {source}: {reason}" for source, reason in look.blind)


def stack_lines(diagnosis: Diagnosis, most: int, *, in_full: bool = False) -> Iterator[str]:
    """Of each stack, where it waits and the user's own frames; or all, with those marked."""
    for stack in diagnosis.stacks[:most]:
        frames, pids = stack["frames"], stack["pids"]
        kind = f"{TASK}s" if stack["thread"] == TASK else "threads"
        threads = stack["thread"] if stack["count"] == 1 else f"{stack['count']} {kind}"
        yield f"{threads} of pid {', '.join(map(str, pids[:4]))}{' and more' * (len(pids) > 4)}"
        if in_full:
            for frame in frames:
                mark = ">" if is_own_file(frame["file"]) else " "
                yield f"{mark} {frame['function']} ({frame['file']}:{frame['line']})"
            yield ""
            continue
        own = [frame for frame in frames[2:] if is_own_file(frame["file"])]
        yield from (f"  {place_of(**frame)}" for frame in [*frames[:2], *own][:SHOWN_FRAMES])
    yield from left_out(len(diagnosis.stacks) - most, "stack", "--json has them all")


def last_diagnosis(engine: Engine, job: Job) -> Look:
    """For a job that has ended: what it waited for at its last incident."""
    kept = map(engine.store.incidents.diagnosis, (one.id for one in reversed(engine.store.incidents.of_job(job.id))))
    return Look(diagnosis=next(filter(None, kept), None))


def process_lines(look: Look) -> Iterator[str]:
    def cells(row: ProcessRow) -> tuple[str, ...]:
        name = "  " * min(row.depth, 12) + row.name
        return name, f"pid {row.pid}", row.state, f"{row.cpu_percent:.0f}% CPU", size(row.memory_bytes)

    yield from table([cells(row) for row in look.processes])
    if (more := look.process_count - len(look.processes)) > 0:
        yield f"… and {more:,} more"
