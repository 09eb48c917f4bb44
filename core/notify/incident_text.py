"""What a job's own stderr is told of its incidents, by `run` or, for a `watch()` block, by the watcher."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..model import Diagnosis, Incident
from ..policy.telling import HEADLINES, NEVER, RESOLUTIONS, REVIEW, Tellings, is_overshadowed
from ..store import Store
from ..text.printable import shorten

QUOTED_CHARACTERS = 160


class Said(NamedTuple):
    text: str
    incident: Incident
    event: str
    headline: str = ""


class IncidentText:
    """For one job."""

    def __init__(self, store: Store, reminder_seconds: float, *, advises_show: bool = True) -> None:
        self._incidents, self._advises_show = store.incidents, advises_show
        self._open: Sequence[Incident] = ()
        self._tellings = Tellings(
            lambda one: NEVER if is_overshadowed(one, self._open) else reminder_seconds, store.incidents.hold_of
        )

    @property
    def is_done(self) -> bool:
        return not self._tellings.told

    def take(self, still_open: Sequence[Incident], wall: float) -> Iterator[Said]:
        self._open = still_open
        for incident in filter(None, map(self._incidents.by_id, self._tellings.take_resolved(still_open))):
            if incident.resolution in RESOLUTIONS:
                yield Said(f"{incident.tag} {RESOLUTIONS[incident.resolution]}.", incident, "resolved")
        for incident in still_open:
            if event := self._tellings.take(incident, wall):
                headline = f"{incident.tag} {'still ' * (event == 'reminder')}{HEADLINES.get(incident.kind, REVIEW)}"
                sentences = [f"{headline}."] if event == "reminder" else [f"{headline}:", *self._details(incident)]
                if self._advises_show:
                    sentences[-1] += ";" * (not sentences[-1].endswith("."))
                    sentences.append(f"Look: headway show {incident.tag}")
                yield Said(" ".join(sentences), incident, event, headline)

    def _details(self, incident: Incident) -> Iterator[str]:
        yield incident.summary.rstrip(".") + "."
        if incident.kind not in ("failure", "needs_input") and (diagnosis := self._incidents.diagnosis(incident.id)):
            yield from _findings(diagnosis, incident.summary)


def _findings(diagnosis: Diagnosis, said: str) -> Iterator[str]:
    if diagnosis.where:
        yield f"Where: {diagnosis.where}."
    if diagnosis.last_line and diagnosis.last_line not in said:
        yield f'Last line: "{shorten(diagnosis.last_line, QUOTED_CHARACTERS)}".'
    if diagnosis.next_step:
        yield f"Next: {diagnosis.next_step}"
