"""One pass of the watch over coding agents: look at the sessions, diagnose overdue calls, record the findings."""

from __future__ import annotations

import math
import os
from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from ..clock import Moment
from ..config.settings import Settings, load
from ..engine.agents import HOOKS, NAMESPACE, Folder, command_notes, in_listed_order, known_folders, stored_sessions
from ..engine.engine import Engine
from ..launcher.lock import running_watchers
from ..model import Diagnosis
from ..policy.agents import OPEN_PHASES, SessionReport, SessionRow
from ..store import Store
from . import clients
from .clients.client import ClientHome
from .commands import Commands
from .logs.find import RECENT_SECONDS
from .session import Session, report_of, tag_of, tags_of
from .turns.detectors import detect
from .turns.standing import Standing, as_child, as_parent
from .turns.turn import HookHistory

# A session that has ended stays listed this long; one found after such a silence is history, and raises nothing.
LINGER_SECONDS = 3600.0
MOST_AT_REST = 200
_REST_SECONDS = 10.0
_JITTER_SECONDS = 1.0
# A turn's end counts once it has lasted this long: a client may log a reply before its calls, or turn idle early.
SETTLE_SECONDS = 1.0
DIAGNOSES_PER_PASS = 3

# The standings that their sessions' commands change.
Follow = Callable[[Mapping[Session, Standing]], Mapping[Session, Standing]]


def live_sessions(engine: Engine) -> list[SessionRow]:
    """A fresh look, whether or not a watcher has had one. The watcher is told of the folders that it covers."""
    engine.agents.remember_folders(clients.own_folders())
    seen = {row.tag: row for row in stored_sessions(engine.store)} if running_watchers(engine.home) else {}
    rows = [report.row for report in Tracker(engine.store).look(engine.clock(), load(engine.home).detectors)]
    return in_listed_order(_better_informed(row, seen.get(row.tag, row)) for row in rows)


def _better_informed(fresh: SessionRow, watchers: SessionRow) -> SessionRow:
    """Only the watcher knows whether a command makes progress, or has seen the process of a client that is gone."""
    has_died = watchers.phase == "dead" and fresh.phase in OPEN_PHASES and not fresh.pid
    return watchers if has_died or (watchers.command_pid and watchers.phase == fresh.phase) else fresh


class Monitor:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._tracker = Tracker(engine.store)
        self._kept: list[SessionReport] | None = None
        self._ending: dict[str, float] = {}  # tag: when its turn first seemed over
        self._diagnosed: set[tuple[str, str, int]] = set()
        self._commands = Commands(engine.home, stored_sessions(engine.store), command_notes(engine.store))

    def look(self, settings: Settings) -> bool:
        """Returns whether any turn is open."""
        now = self._engine.clock()
        follow = partial(self._commands.follow, now=now, settings=settings)
        reports = self._settled(self._tracker.look(now, settings.detectors, follow), now.mono)
        diagnoses = self._diagnose(reports)
        if diagnoses or reports != self._kept:
            self._engine.agents.record_findings(reports, diagnoses, self._commands.notes())
            self._kept = reports
        return any(report.row.phase in OPEN_PHASES for report in reports)

    def _settled(self, reports: Sequence[SessionReport], mono: float) -> list[SessionReport]:
        was_open = {report.row.tag: report for report in self._kept or () if report.row.phase in OPEN_PHASES}
        over = (report.row.tag for report in reports if report.row.phase not in OPEN_PHASES)
        self._ending = {tag: self._ending.get(tag, mono) for tag in over if tag in was_open}
        unsettled = {tag for tag, since in self._ending.items() if mono - since < SETTLE_SECONDS}
        return [was_open[report.row.tag] if report.row.tag in unsettled else report for report in reports]

    def _diagnose(self, reports: Sequence[SessionReport]) -> dict[str, Diagnosis]:
        """Each overdue command once at each severity, since a diagnosis may take a second."""
        due = {(report.row.tag, one.severity, one.pid) for report in reports for one in report.findings if one.pid}
        self._diagnosed &= due
        found = {}
        for key in sorted(due - self._diagnosed)[:DIAGNOSES_PER_PASS]:
            self._diagnosed.add(key)
            if diagnosis := self._commands.diagnosis(key[2]):
                found[key[0]] = diagnosis
        return found


class Tracker:
    """Finds and follows all live sessions, and runs the detectors on each. It only reads."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._homes: dict[Folder, ClientHome] = {}
        self._own_format = clients.load(clients.OWN_FORMAT).open_home(store.database.home.path, "", None)
        self._own_folders = clients.own_folders()
        self._sessions: dict[str, Session] = {}  # by the log's path, else by its hooks' key
        self._hooks: dict[str, HookHistory] = {}
        self._raised: set[str] = set()  # tags with an open incident
        self._store_version: int | None = None
        self._awake = WakingTime()
        self._history_seconds = LINGER_SECONDS
        self._reports: dict[Session, SessionReport] = {}

    def look(self, now: Moment, limits: Mapping[str, float], follow: Follow = lambda _: {}) -> list[SessionReport]:
        self._awake.note(now)
        self._history_seconds = max(LINGER_SECONDS, 2 * max(limits.values()))
        fresh_hooks = self._read_store()
        self._find(now.wall, fresh_hooks)
        for name, session in list(self._sessions.items()):
            self._refresh(name, session, now.wall, session.key in fresh_hooks)
        listed = [session for session in self._sessions.values() if self._is_listed(session, now.wall)]
        self._reports = self._judge(_without_superseded(listed), now.wall, limits, follow)
        return list(self._reports.values())

    def _read_store(self) -> set[str]:
        """Returns the keys of the sessions that have new hooks."""
        if (version := self._store.database.data_version()) == self._store_version:
            return set()
        self._store_version, namespace = version, self._store.state.get(*NAMESPACE)
        folders = {folder[:2]: folder for folder in (*self._own_folders, *known_folders(self._store))}
        self._homes = {
            folder: self._homes.get(folder) or client.open_home(folder[1], folder[2], namespace)
            for folder in folders.values()
            if (client := clients.named(folder[0]))
        }
        self._raised = {incident.tag for incident in self._store.incidents.open()}
        stored: dict[str, Any] = self._store.state.all(HOOKS)
        fresh = {key for key, facts in stored.items() if key not in self._hooks or self._hooks[key].facts != facts}
        self._hooks = {key: history for key, history in self._hooks.items() if key in stored}
        for key in fresh:
            self._hooks[key] = HookHistory(stored[key], clients.reader_of(key.partition(" ")[0]).QUESTION_TOOLS)
        return fresh

    def _find(self, wall: float, fresh_hooks: set[str]) -> None:
        homes = [self._own_format, *self._homes.values()]
        found: dict[str, tuple[float, ClientHome | None]] = {}
        for home in homes:
            found |= {path: (modified_at, home) for path, modified_at in home.catch_up(wall).items()}
        for key in fresh_hooks:
            if (path := self._hooks[key].facts["path"]).endswith(".jsonl") and path not in found:
                found[path] = (wall, next((home for home in homes if path.startswith(home.logs + os.sep)), None))
        self._follow_logs(found, wall)
        if found or fresh_hooks:
            self._follow_hooks(fresh_hooks)

    def _follow_logs(self, found: Mapping[str, tuple[float, ClientHome | None]], wall: float) -> None:
        """Starts to follow all logs that are at work, and the newest of the rest."""
        at_rest = 0
        for path, (modified_at, home) in sorted(found.items(), key=lambda item: -item[1][0]):
            if at_rest >= MOST_AT_REST and wall - modified_at > LINGER_SECONDS:
                return
            if known := self._sessions.get(name := os.path.realpath(path)):
                known.home = home or known.home
                continue
            session = self._sessions[name] = Session((home or self._own_format).open_log(path, clients.readers()), home)
            self._refresh(name, session, wall, True)
            if session.at_rest and (at_rest := at_rest + 1) > MOST_AT_REST:
                self._sessions.pop(name, None)

    def _follow_hooks(self, fresh_hooks: set[str]) -> None:
        """A session whose log is not found is followed by its hooks alone."""
        logged = {session.key for session in self._sessions.values() if session.log}
        for key in logged:
            self._sessions.pop(key, None)
        for key in fresh_hooks - logged - self._sessions.keys():
            # A client may report the end of a compaction as that of a subagent, which never began.
            if not self._hooks[key].facts["parent"] or self._hooks[key].turn.opened_at:
                self._sessions[key] = Session(None, None, *key.split(" ", 1))

    def _refresh(self, name: str, session: Session, wall: float, urgent: bool) -> None:
        try:
            changed = session.read(wall)
        except FileNotFoundError:
            del self._sessions[name]
            return
        if changed or urgent or not session.at_rest or abs(wall - session.looked_at) >= _REST_SECONDS:
            is_raised = tag_of(session.client, session.session_id) in self._raised
            session.look(self._hooks.get(session.key), wall, math.inf if is_raised else self._history_seconds)
        if not self._is_listed(session, wall) and wall - session.active_at > LINGER_SECONDS:
            del self._sessions[name]

    def _is_listed(self, session: Session, wall: float) -> bool:
        if session.log and session.log.empty and not session.unreadable and session.standing.phase == "unknown":
            return False
        lingers = RECENT_SECONDS if session.standing.open else LINGER_SECONDS
        return bool(session.alive) or wall - session.active_at < lingers

    def _judge(
        self, sessions: list[Session], wall: float, limits: Mapping[str, float], follow: Follow
    ) -> dict[Session, SessionReport]:
        tags, by_key, children = tags_of(sessions), {session.key: session for session in sessions}, defaultdict(list)
        standings = {session: session.standing for session in sessions}
        standings |= follow(standings)
        parents = {session: by_key.get(f"{session.client} {session.parent_id}") for session in sessions}
        for session, parent in parents.items():
            if parent:
                ends = session.reader.ends_with_parents_call
                standings[session] = as_child(standings[session], parent.standing, ends_with_call=ends)
                if not session.is_history:
                    children[parent].append(standings[session])
        reports = {}
        for session, parent in parents.items():
            before = self._reports.get(session)
            if before and session.looked_at != wall and session not in children and before.row.tag == tags[session]:
                reports[session] = before  # it is at rest
                continue
            standing = standings[session]
            if session in children:
                standing = as_parent(standing, children[session], session.reader.DELEGATING_TOOLS)
            findings = [] if session.is_history else detect(standing, self._awake.age, limits)
            if parent and parent.standing.phase == standing.phase == "waiting":
                findings = []  # one prompt, one notice
            reports[session] = report_of(session, standing, findings, tags[session], parent and tags[parent])
        return reports


def _without_superseded(sessions: list[Session]) -> list[Session]:
    """A client may carry a session on in a new log, and leave a turn open in the old one."""
    newest = {
        session.key: session for session in sorted(sessions, key=lambda one: one.log.modified_at if one.log else 0.0)
    }
    return [session for session in sessions if not session.reader.MOVES_TO_NEW_LOGS or newest[session.key] is session]


class WakingTime:
    """Measures the age of a log's wall time without sleep and steps of the clock, which are not silence."""

    def __init__(self) -> None:
        self._now: Moment | None = None
        self._jumps: deque[tuple[float, float]] = deque(maxlen=100)  # (wall time before it, length)

    def note(self, now: Moment) -> None:
        if (before := self._now) and (jump := now.wall - before.wall - (now.mono - before.mono)) > _JITTER_SECONDS:
            self._jumps.append((before.wall + now.mono - before.mono, jump))
        self._now = now

    def age(self, wall: float) -> float:
        """The waking seconds from `wall` to the last moment noted."""
        elapsed = self._now.wall - wall if self._now else 0.0
        return max(0.0, elapsed - sum(length for at, length in self._jumps if wall <= at))
