"""What the store keeps about coding agents: the functions read it, and `AgentRecords` makes every change to it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..clock import Clock, Moment
from ..model import Diagnosis, Incident
from ..policy import agents as policy
from ..policy.agents import CommandNote, SessionReport, SessionRow
from ..store import Store
from ..store.state import FINISHED_TURNS
from .ledger import Ledger

Folder = tuple[str, str, str]  # the client, its home, and the folder of its side files

SESSIONS = "agents.sessions"  # tag: its SessionRow
REVIEWED = "agents.reviewed"  # tag: the last review incident of its open turn
HOOKS = "agents.hooks"  # "client session": {at, events, path, folder, parent, process, closed}
COMMANDS = ("agents", "commands")  # a CommandNote for each
SWITCH = ("agents", "enabled")
FOLDERS = ("agents", "folders")
PLACE = ("agents", "place")  # where the user enabled them
NAMESPACE = ("agents", "namespace")  # the PID namespace of that place
HOOKS_KEPT_SECONDS = 86400.0
MOST_EVENTS = 100
MOST_SESSIONS = 200
MOST_FOLDERS = 30


def watching_agents(store: Store) -> bool:
    """The store's copy of the preference, which is cheaper to read than TOML."""
    return store.state.get(*SWITCH) is True


def agents_place(store: Store) -> str:
    """The place whose watcher reads the logs, and whose settings apply."""
    return store.state.get(*PLACE) or store.state.get(*NAMESPACE) or ""


def known_folders(store: Store) -> list[Folder]:
    return [(client, home, side) for client, home, side in store.state.get(*FOLDERS) or ()]


def stored_sessions(store: Store) -> list[SessionRow]:
    """As the watcher last saw them."""
    return in_listed_order(map(SessionRow.from_stored, store.state.all(SESSIONS).values()))


def command_notes(store: Store) -> list[CommandNote]:
    return [*map(CommandNote.from_stored, store.state.get(*COMMANDS) or ())]


def open_incidents_of(store: Store, tag: str) -> list[Incident]:
    return [incident for incident in store.incidents.open_of_agents() if incident.tag == tag]


def in_listed_order(rows: Iterable[SessionRow]) -> list[SessionRow]:
    """Those that need review, then warnings, then the rest by tag."""
    return sorted(rows, key=lambda row: (row.severity != "review", row.severity is None, row.tag))


class AgentRecords:
    """Each method that writes is one transaction."""

    def __init__(self, store: Store, ledger: Ledger, clock: Clock) -> None:
        self._store, self._state, self._ledger, self._clock = store, store.state, ledger, clock

    def watched(self) -> bool:
        return watching_agents(self._store)

    def switch(self, enabled: bool, place: str, namespace: str | None, folders: Sequence[Folder]) -> None:
        """Switching off resolves their incidents, and removes all that was kept of sessions and folders."""
        with self._store.database:
            self._state.put(*SWITCH, enabled)
            detail = f"coding agents' logs are {'watched' if enabled else 'not watched'}"
            self._ledger.audit("agents", None, detail, now := self._clock())
            if enabled:
                self._state.put(*NAMESPACE, namespace)
                self.remember_place(place)
                self.remember_folders(folders)
                return
            for incident in self._store.incidents.open_of_agents():
                self._ledger.resolve_incident(incident, now, *policy.resolved(incident, None))
            self._state.delete(*FOLDERS)
            self._state.delete(*COMMANDS)
            for scope in (SESSIONS, REVIEWED, HOOKS):
                for key in self._state.all(scope):
                    self._state.delete(scope, key)

    def remember_place(self, place: str) -> None:
        with self._store.database:
            self._state.put(*PLACE, place)

    def remember_folders(self, folders: Sequence[Folder]) -> None:
        """For the watcher, whose environment is that of whichever command started it, and may name other folders."""
        if set(folders) <= set(known_folders(self._store)):
            return
        with self._store.database:
            replaced = {folder[:2] for folder in folders}
            others = [folder for folder in known_folders(self._store) if folder[:2] not in replaced]
            self._state.put(*FOLDERS, [*others, *folders][-MOST_FOLDERS:])

    def take_hook(self, key: str, facts: Mapping[str, Any], event: Mapping[str, Any] | None) -> None:
        """Replaces a session's facts, and adds to the events of its latest turn. An ended turn keeps its two ends."""
        with self._store.database:
            if (kept := self._state.get(HOOKS, key)) is None:
                self._forget_old_hooks(facts["at"])
            events = kept["events"] if kept else []
            if event and event["kind"] in policy.ENDS:
                events = [*(first for first in events[:1] if first["kind"] == "turn"), event]
            elif event:
                events = [*([] if event["kind"] == "turn" else events[1 - MOST_EVENTS :]), event]
            self._state.put(HOOKS, key, {**facts, "events": events})

    def record_findings(
        self, reports: Sequence[SessionReport], diagnoses: Mapping[str, Diagnosis], commands: Sequence[CommandNote] = ()
    ) -> None:
        """`reports` are those of all live sessions, and `diagnoses` those of their tool calls, by tag."""
        now, by_tag = self._clock(), {report.row.tag: report for report in reports}
        with self._store.database:
            if not self.watched():
                return
            if command_notes(self._store) != [*commands]:
                self._state.put(*COMMANDS, [note.as_dict() for note in commands])
            stored = self._state.all(SESSIONS)
            for tag in stored.keys() - by_tag.keys():
                self._state.delete(SESSIONS, tag)
            for tag, report in by_tag.items():
                if (fields := report.row.as_dict()) != stored.get(tag):
                    self._state.put(SESSIONS, tag, fields)
            unmatched = {(one.tag, one.kind): one for one in self._store.incidents.open_of_agents()}
            for report in reports:
                for finding in report.findings:
                    before = unmatched.pop((tag := report.row.tag, finding.kind), None)
                    if change := policy.raised(report, finding, before, diagnoses.get(tag), now):
                        incident = self._ledger.raise_incident(change[0], now, change[1])
                        if incident.severity == "review":
                            self._state.put(REVIEWED, tag, {"incident": incident.id, "turn": report.turn_opened_at})
            for incident in unmatched.values():
                self._ledger.resolve_incident(incident, now, *policy.resolved(incident, by_tag.get(incident.tag)))
            self._follow_reviews(by_tag, now)

    def snooze(self, tag: str, seconds: float) -> str | None:
        """The reply; None if no coding agent of that tag has an open incident."""
        from ..policy.operator import snoozing  # too much to load for every short command

        until, detail = snoozing(seconds, now := self._clock())
        if not open_incidents_of(self._store, tag):
            return None
        with self._store.database:
            for incident in open_incidents_of(self._store, tag):
                self._ledger.snooze_incident(incident, until)
            self._ledger.audit("snooze", tag, detail, now)
        return f"{tag}: {detail}"

    def _follow_reviews(self, reports: Mapping[str, SessionReport], now: Moment) -> None:
        for tag, review in self._state.all(REVIEWED).items():
            if (finished := policy.finished_after_review(review["turn"], reports.get(tag))) is not None:
                self._state.delete(REVIEWED, tag)
            if finished and (incident := self._store.incidents.by_id(review["incident"])):
                self._ledger.resolve_incident(incident, now, "completed", policy.FINISHED_AFTER_ALL)
                self._state.put(FINISHED_TURNS, str(incident.id), now.wall)

    def _forget_old_hooks(self, wall: float) -> None:
        newest_first = sorted(self._state.all(HOOKS).items(), key=lambda item: -item[1]["at"])
        for position, (key, facts) in enumerate(newest_first):
            if position >= MOST_SESSIONS - 1 or wall - facts["at"] > HOOKS_KEPT_SECONDS:
                self._state.delete(HOOKS, key)
