"""A turn that completes after a review says so, once."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from .sessions import REVIEWED
from .standing import OPEN_PHASES

if TYPE_CHECKING:
    from ..clock import Moment
    from ..engine import Engine
    from ..model import Incident
    from ..settings import Settings
    from .reports import Report


def note_review(engine: Engine, report: Report, incident: Incident) -> None:
    engine.store.state.put(REVIEWED, incident.tag, {"incident": incident.id, "turn": report.turn_opened_at})


def follow_reviews(engine: Engine, reports: Mapping[str, Report], now: Moment, settings: Settings) -> None:
    for tag, review in engine.store.state.all(REVIEWED).items():
        report = reports.get(tag)
        phase = report.row.phase if report and report.turn_opened_at == review["turn"] else None
        if phase in OPEN_PHASES:
            continue
        engine.store.state.delete(REVIEWED, tag)
        if phase == "completed" and (incident := engine.store.incidents.by_id(review["incident"])):
            engine.ledger.audit("finish", tag, "the turn had been up for review, and finished after all", now)
            _tell(engine, engine.store.incidents.save(incident.replace(resolution="completed")), now, settings)


def _tell(engine: Engine, incident: Incident, now: Moment, settings: Settings) -> None:
    """The notifier tells of a resolution once. If it has done so for this incident, the finish is news of its own."""
    from ..notify import channels, notice, outbox, survey

    state = engine.store.state
    if (state.get(*survey.CURSOR) or 0) >= incident.id and state.get(survey.TOLD, str(incident.id)) is None:
        keys = [channel.key for channel in channels.configured(settings.notify)]
        outbox.Outbox(engine.store).post([notice.news("finished", incident, now.wall, "completed")], keys, now.wall)
