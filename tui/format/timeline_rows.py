"""A job's life from left to right: its evidence and incidents, beside its CPU and memory."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ...core.clock import Moment, moment_of_day
from ...core.policy.timeline import BITS, timeline
from ...core.text.units import size
from ..data.frame import Detail
from .spans import SEVERITY_TONES, VERDICT_TONES, Line, Span, sparkline, spread, width_of

GLYPHS = {"failure": "×", "progress": "■", "weak": "▪", "noise": "~"}  # a column shows the first that it has
LABEL_WIDTH, PEAK_WIDTH = 10, 10
NOTHING: Span = ("·", "rule")


def timeline_rows(detail: Detail, now: Moment, width: int) -> list[Line]:
    job, life = detail.job, timeline(detail.job, now)
    end, columns = job.ended_at or now.wall, max(1, width - LABEL_WIDTH - PEAK_WIDTH)
    seconds = max(end - job.armed_at, life.step) / columns
    last = len(life.verdicts) - 1
    starts = [min(last, int(column * seconds / life.step)) for column in range(columns)]
    slots = [slice(start, max(start + 1, stop)) for start, stop in zip(starts, [*starts[1:], last + 1], strict=True)]

    def incidents(column: int) -> Span:
        since, until = job.armed_at + column * seconds, job.armed_at + (column + 1) * seconds
        found = {
            one.severity for one in detail.incidents if one.opened_at <= until and (one.resolved_at or end) > since
        }
        return next(
            ((glyph, SEVERITY_TONES[name]) for name, glyph in (("review", "!"), ("warning", "?")) if name in found),
            NOTHING,
        )

    def usage(amounts: Sequence[float], words: Callable[[float], str]) -> Line:
        peak = max(amounts)
        levels = [round(100 * max(amounts[part]) / peak) for part in slots]
        return [*sparkline(levels, columns, "accent"), (f" {words(peak)}", "muted")]

    rows: dict[str, Line] = {"evidence": [_best(life.verdicts[part]) for part in slots]}
    if detail.incidents:
        rows["incidents"] = [*map(incidents, range(columns))]
    if any(life.cpu_percent):
        rows["CPU"] = usage(life.cpu_percent, lambda peak: f"≈{float(f'{peak:.2g}'):.0f}%")
    if any(life.memory_bytes):
        rows["memory"] = usage(life.memory_bytes, lambda peak: f"≈{size(peak, '%.0f' if peak < 1 << 30 else '%.1f')}")
    first, final = moment_of_day(job.armed_at, now.wall), "now" if job.live else moment_of_day(end, now.wall)
    rows[""] = spread([(first, "muted")], [(final, "muted")], columns)
    legend = [
        span
        for name in ("progress", "weak", "noise")
        for span in ((GLYPHS[name], VERDICT_TONES[name]), (f" {name}  ", "muted"))
    ]
    legend += [("!", "bad"), (" review", "muted")] * job.reviewed
    return [
        *([(f"{label:{LABEL_WIDTH}}", "muted"), *row] for label, row in rows.items()),
        [(" " * min(LABEL_WIDTH, width - width_of(legend)), ""), *legend],
    ]


def _best(slots: Sequence[int]) -> Span:
    seen = (name for name in GLYPHS if any(bits & BITS[name] for bits in slots))
    return next(((GLYPHS[name], VERDICT_TONES[name]) for name in seen), NOTHING)
