"""Evidence records, audit entries and agents' sessions as lines."""

from __future__ import annotations

from datetime import datetime

from ...core.clock import Moment, time_of_day
from ...core.model import AuditEntry, Evidence
from ...core.policy.agents import OPEN_PHASES, SessionRow
from ...core.queries.text_views import repeats
from ...core.text.units import plural, stopwatch
from .spans import SEVERITY_TONES, VERDICT_TONES, Line, Span, clip, fit, paragraph, spread, width_of

AGENT_HEADINGS = ("STATE", "SESSION", "CLIENT", "PROJECT", "PHASE", "FOR", "NOW")


def evidence_text(record: Evidence, width: int) -> Line:
    """The text is cut before its count and reason are, since they say why it did not count."""
    remark = clip([(_remark(record), "muted")], width * 2 // 3)
    return [*clip([(record.text, _text_tone(record))], width - width_of(remark)), *remark]


def evidence_paragraph(record: Evidence, width: int, lead: Line, most: int) -> list[Line]:
    return paragraph(record.text + _remark(record), _text_tone(record), width, lead, most)


def evidence_lead(record: Evidence) -> Line:
    verdict = (f"{record.verdict:9}", VERDICT_TONES[record.verdict])
    return [(f"{time_of_day(record.at)} ", "muted"), verdict, (f"{record.source:10} ", "muted")]


def evidence_rows(record: Evidence, tag: str | None, width: int, wrap: bool) -> list[Line]:
    lead = evidence_lead(record)
    if tag is not None:
        lead[1:1] = [*fit([(tag, "accent")], max(11, width // 8)), (" ", "")]
    if wrap:
        return evidence_paragraph(record, width, lead, most=12)
    return [lead + evidence_text(record, width - width_of(lead))]


def audit_rows(entry: AuditEntry, width: int, wrap: bool) -> list[Line]:
    lead = [(f"{_audit_time(entry)} ", "muted"), *fit([(entry.tag or "", "accent")], max(11, width // 8))]
    lead += fit([(f" {entry.action}", "bad" if entry.refused else "bold")], 13)
    text, tone = (f"refused: {entry.detail}", "bad") if entry.refused else (entry.detail, "")
    lines = paragraph(text, tone, width, [*lead, (" ", "")], most=12 if wrap else 1)
    actor = [(entry.actor, "muted")]
    if not wrap or width_of(lines[0] + actor) < width:
        return [spread(lines[0], actor, width), *lines[1:]]
    # With no room beside the text, the actor goes under the tag.
    second = lines[1][1:] if len(lines) > 1 else []
    return [lines[0], [*fit([(" " * 9, ""), *actor], width_of(lead) + 1), *second], *lines[2:]]


def agent_sign(session: SessionRow) -> Span:
    """Of one that needs its user."""
    return "!" if session.severity == "review" else "?", SEVERITY_TONES[session.severity or "warning"]


def agent_row(session: SessionRow, now: Moment, width: int) -> Line:
    state = ("● active", "good") if session.phase in OPEN_PHASES else ("○ idle", "muted")
    if session.phase == "unknown":
        state = ("? unread", "warn")
    if session.severity:
        sign, tone = agent_sign(session)
        state = (f"{sign} {session.severity}", tone)
    calls = plural(session.open_calls, "call") if session.open_calls > 1 else ""
    cells = [
        state,
        (("└ " if session.parent else "") + session.tag, "bold"),
        (session.client, "muted"),
        (session.project, ""),
        (session.phase, ""),
        (stopwatch(max(0, now.wall - session.since)), ""),
        (
            ", ".join(filter(None, (session.detail, calls))) or session.kind or "",
            state[1] if session.severity else "muted",
        ),
    ]
    return agent_columns(cells, width)


def agent_columns(cells: Line, width: int) -> Line:
    """A tag is shown whole, since commands take it."""
    roomy = width >= 92
    widths = (9, 22 if roomy else 20, 11 if roomy else 0, 12 if roomy else 9, 9, 7)
    fixed = [[*fit([cell], room), (" ", "")] for cell, room in zip(cells, widths, strict=False) if room]
    return [*(span for cell in fixed for span in cell), cells[-1]]


def _remark(record: Evidence) -> str:
    count = repeats(record)
    return count + (f"{':' if count else ' ·'} {record.reason}" if record.reason else "")


def _text_tone(record: Evidence) -> str:
    return {"noise": "muted", "failure": "bad"}.get(record.verdict, "")


def _audit_time(entry: AuditEntry) -> str:
    try:
        return time_of_day(datetime.fromisoformat(entry.at).timestamp())
    except ValueError:  # an entry that was tampered with is still listed
        return "??:??:??"
