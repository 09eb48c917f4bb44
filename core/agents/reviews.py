"""A turn that completes after a review says so, once."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from ..clock import Moment
from ..model import Incident
from ..notify.pending import note_finished_turn
from .sessions import REVIEWED
from .turns.standing import OPEN_PHASES

if TYPE_CHECKING:
    from ..engine.engine import Engine
    from .rows import Report


def note_review(engine: Engine, report: Report, incident: Incident) -> None:
    engine.store.state.put(REVIEWED, incident.tag, {"incident": incident.id, "turn": report.turn_opened_at})


def follow_reviews(engine: Engine, reports: Mapping[str, Report], now: Moment) -> None:
    for tag, review in engine.store.state.all(REVIEWED).items():
        report = reports.get(tag)
        phase = report.row.phase if report and report.turn_opened_at == review["turn"] else None
        if phase in OPEN_PHASES:
            continue
        engine.store.state.delete(REVIEWED, tag)
        if phase == "completed" and (incident := engine.store.incidents.by_id(review["incident"])):
            engine.ledger.audit("finish", tag, "the turn had been up for review, and finished after all", now)
            engine.store.incidents.save(incident.replace(resolution="completed"))
            note_finished_turn(engine.store, incident, now.wall)
