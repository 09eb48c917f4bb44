"""A job's review bundle, in Markdown.

Whatever came from a job or a person stands inside a code block, and every block passes through `_block`, which masks
secrets and picks a fence that the text cannot close.
"""

from __future__ import annotations

import platform
import re
from collections.abc import Iterable, Iterator, Sequence

from .. import VERSION
from ..clock import iso
from ..engine.engine import Engine
from ..model import Evidence, Job, Look
from ..store import Store
from ..text.printable import printable, shorten
from ..text.secrets import mask_secrets
from ..text.units import plural
from .last_output import output_tail
from .text_views import diagnosis_lines, facts, headline, process_lines, repeats, stack_lines

# Together these keep a usual bundle within what an issue tracker takes in one comment.
MOST_LINES = 40
MOST_PATHS = 10
LONGEST_LINE = 400


def bundle(engine: Engine, job: Job, look: Look) -> str:
    """For a job that has ended, `look` holds only the diagnosis of its last incident."""
    store = engine.store
    sections = {
        "Job": _block(_facts(engine, job)),
        "Diagnosis" if job.live or not look.diagnosis else "Diagnosis at its last incident": _block(
            diagnosis_lines(look)
        ),
        **(
            {"Stacks": _block(stack_lines(look.diagnosis, len(look.diagnosis.stacks)))}
            if look.diagnosis and look.diagnosis.stacks
            else {}
        ),
        "Process tree": _block(process_lines(look)),
        "Timeline": _block(_timeline(store, job)),
        "Last output": _block(output_tail(engine.home, job, MOST_LINES, with_data=False)),
        "Audit entries": _block(_audit(store, job)),
    }
    heading = f"# Headway review of `{mask_secrets(job.tag)}`"
    origin = (
        f"Exported at {iso(engine.clock().wall)} by Headway {VERSION} on {platform.system()} {platform.machine()}. "
        "Secrets of known shapes are masked; read it before you share it."
    )
    return "\n\n".join([heading, origin, *(f"## {title}\n\n{body}" for title, body in sections.items())]) + "\n"


def _block(lines: Iterable[str]) -> str:
    # Masked as one text, since a key spans lines, and before shortening, which could cut off what marks a secret.
    masked = mask_secrets("\n".join(map(printable, lines)))
    if not masked.strip():
        return "None."
    text = "\n".join(shorten(line, LONGEST_LINE) for line in masked.split("\n"))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"


def _facts(engine: Engine, job: Job) -> Iterator[str]:
    yield headline(job, engine.clock())
    yield from (f"{name:<12}{value}" for name, value in facts(engine, job))
    for name, paths in (("watch", job.watch), ("log", job.logs), ("missing", job.missing)):
        yield from (f"{name:<12}{path}" for path in paths[:MOST_PATHS])
        if len(paths) > MOST_PATHS:
            yield f"{name:<12}and {len(paths) - MOST_PATHS} more"


def _timeline(store: Store, job: Job) -> Iterator[str]:
    records = store.evidence.of_job(job.id)
    events = [(job.armed_at, "armed", "")]
    for record in (shown := _telling(records)):
        reason = f" ({record.reason})" if record.reason else ""
        events.append(
            (record.at, record.verdict, f"#{record.id} {record.source}{repeats(record)}{reason}: {record.text}")
        )
    incidents = store.incidents.of_job(job.id)
    for incident in incidents[-MOST_LINES:]:
        events.append((incident.opened_at, "incident", f"{incident.kind}: {incident.summary}"))
        if incident.resolved_at is not None:
            events.append((incident.resolved_at, "resolved", f"{incident.kind}: {incident.resolution}"))
    if job.ended_at is not None:
        events.append((job.ended_at, "ended", str(job.outcome)))
    if left_out := len(records) - len(shown) + len(incidents[:-MOST_LINES]):
        yield f"({plural(left_out, 'earlier record')} left out)"
    for at, kind, text in sorted(events, key=lambda event: event[0]):
        yield f"{iso(at)}  {kind:<9} {text}".rstrip()


def _telling(records: Sequence[Evidence]) -> list[Evidence]:
    """The newest records, and the last progress and failure however old they are."""
    last_of = {record.verdict: record.id for record in records}
    kept = {last_of.get("progress"), last_of.get("failure"), *(record.id for record in records[-MOST_LINES:])}
    return [record for record in records if record.id in kept]


def _audit(store: Store, job: Job) -> Iterator[str]:
    entries = list(store.audit.entries(job.tag, limit=MOST_LINES))
    # A tag may have had earlier jobs; this one's entries start at the last arming, which alone has no "before".
    armings = [at for at, entry in enumerate(entries) if entry.facts.get("after") and not entry.facts.get("before")]
    if not armings:
        yield f"(earlier entries left out; see headway audit {job.tag})"
    for entry in entries[max(armings, default=0) :]:
        refused = " refused" if entry.refused else ""
        yield f"{entry.seq}  {entry.at}  {entry.actor}  {entry.action}{refused} - {entry.detail}"
