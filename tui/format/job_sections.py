"""What is known about one job, in sections that the job pane and the review share."""

from __future__ import annotations

import os
from collections.abc import Sequence

from ...core.clock import Moment, moment_of_day
from ...core.model import SEVERITIES, Incident
from ...core.policy.pace import pace
from ...core.text import job_words
from ...core.text.units import ago, describe_pace, duration, plural, size, stopwatch
from ..data.frame import Detail
from .record_lines import evidence_paragraph, evidence_text
from .spans import SEVERITY_TONES, VERDICT_TONES, Line, fit, paragraph, width_of

FULL_WIDTH = 1000
SHORT_LABEL = 20  # a longer one may be cut in rows and titles


def headline(detail: Detail, incidents: Sequence[Incident], now: Moment, width: int) -> list[Line]:
    """What is wrong, what the job waits for, and what to do next."""
    job, diagnosis = detail.job, detail.look.diagnosis
    if not job.live:
        when = f"{ago(now.wall - (job.ended_at or 0))}, after {duration(job.elapsed_seconds(now.wall))}"
        ending = f"{str(job.outcome).capitalize()} {when}"
        tone = "bad bold" if job.outcome == "failed" else "bold"
        return paragraph(ending + (f": {job.ending}" if job.ending else "."), tone, width)
    silence, lines = duration(job.silent_seconds(now)), []
    for incident in incidents:
        tone = SEVERITY_TONES[SEVERITIES[incident.kind]]
        # A summary's silence and diagnosis are those of its moment; these are the present ones.
        live_words = {
            "no_progress": f"No progress for {silence}.",
            "hard_limit": f"No finished item for {silence}, past the hard limit.",
            "needs_input": "It waits for someone to type.",
            "blocked": "Its wait cannot end by itself.",
        }
        words = live_words.get(incident.kind, incident.summary[:1].upper() + incident.summary[1:])
        lines += paragraph(words, f"{tone} bold", width, most=3)
    if not job.expect and (speed := pace(job, now)):
        lines += paragraph(describe_pace(speed) + (f" · {job.phase}" if job.phase else ""), "", width, most=2)
    if diagnosis:
        lines += paragraph(diagnosis.summary, "", width)
        if diagnosis.where:
            lines += paragraph(diagnosis.where, "", width, [("in ", "muted")], most=3)
        if diagnosis.next_step and incidents:
            lines += paragraph(diagnosis.next_step, "accent", width, [("→ ", "accent")])
    if (job.snoozed_until or 0) > now.wall:
        lines += paragraph(f"Snoozed until {moment_of_day(job.snoozed_until or 0, now.wall)}.", "muted", width)
    if detail.earlier_runs:
        lines += paragraph(detail.earlier_runs[:1].upper() + detail.earlier_runs[1:], "muted", width)
    for source, reason in detail.look.blind:
        lines += paragraph(f"{source}: {reason}", "warn", width, [("blind ", "warn bold")], most=2)
    return lines


def identity(detail: Detail, now: Moment, width: int) -> list[Line]:
    """What it is, where, and since when."""
    job = detail.job
    started = f"started {moment_of_day(job.started_at, now.wall)}"
    places = filter(None, (job_words.folder(job), job_words.terminal(job), started))
    label = paragraph(job.label, "", width, most=3) if len(job.label) > SHORT_LABEL else []
    command = paragraph(job.command, "", width, [("$ ", "muted")], most=3) if job.command else []
    return [*label, *command, *paragraph(" · ".join(places), "muted", width, most=2)]


def last_progress(detail: Detail, now: Moment, width: int) -> list[Line]:
    record = next((record for record in reversed(detail.evidence) if record.verdict == "progress"), None)
    if record is None:
        return [[(f"none since it was armed, {ago(now.wall - detail.job.armed_at)}", "muted")]]
    return paragraph(record.text, "", width, [(f"{ago(now.wall - record.at)}, {record.source}: ", "muted")], most=2)


def sources(detail: Detail, now: Moment, width: int, *, since_progress: bool = False) -> list[Line]:
    """Each source's last sign of life."""
    newest = {}
    for record in detail.evidence:
        newest[record.source] = record
        if since_progress and record.verdict == "progress":
            newest.clear()
    lines: list[Line] = []
    name_width = max(map(len, newest), default=0)
    for source, record in sorted(newest.items()):
        age = stopwatch(max(0, now.wall - record.at))
        lead = [(f"{source:{name_width}} ", ""), (f"{record.verdict:8} ", VERDICT_TONES[record.verdict])]
        lead.append((f"{age:>5} ago  ", "muted"))
        whole = lead + evidence_text(record, FULL_WIDTH)
        lines += (
            [whole] if width_of(whole) <= width else [lead, *evidence_paragraph(record, width, [("  ", "")], most=3)]
        )
    return lines


def processes(detail: Detail, width: int) -> list[Line]:
    look, lines = detail.look, []
    if not detail.job.live:
        return []
    for row in look.processes:
        name = [
            ("  " * min(6, row.depth - 1) + "└ " if row.depth else "", "rule"),
            (row.name, ""),
            (f" {row.pid}", "muted"),
        ]
        tone = {"running": "good", "sleeping": "muted"}.get(row.state, "warn")
        usage = f"{row.cpu_percent:4.0f}% {size(row.memory_bytes):>9}"
        lines.append([*fit(name, min(32, width - 24)), (f" {row.state:8}", tone), (usage, "muted")])
    if (more := look.process_count - len(look.processes)) > 0:
        lines.append([(f"and {more:,} more", "muted")])
    return lines


def missing_items(detail: Detail, width: int) -> list[Line]:
    job = detail.job
    if not (missing := job.missing):
        return []
    names = ", ".join(os.path.basename(path) for path in missing[:50])
    return paragraph(f"{len(missing):,} of {plural(len(job.expect), 'item')} missing: {names}", "", width, most=3)


def watch_terms(detail: Detail, width: int) -> list[Line]:
    job = detail.job
    window = duration(job.window_seconds)
    rule = (
        f"a hard limit of {window} for each item"
        if job.job_class == "image"
        else f"review after {window} without progress"
    )
    terms = f"{job.job_class}: {rule}"
    if job.window_seconds != job.timeout_seconds:
        terms += f", then {duration(job.timeout_seconds)}"
    terms += " (no reason given)" if job.unexplained else f" ({job.why})" if job.why else ""
    texts = [terms]
    texts += [f"{flag} {path}" for flag, paths in (("watch", job.watch), ("log", job.logs)) for path in paths[:3]]
    return [line for text in texts for line in paragraph(text, "muted", width, most=3)]


def last_output(output: Sequence[str] | None, most: int) -> list[Line]:
    return [[(text, "")] for text in (output or ())[-most:]]
