"""One pass of the watch over coding agents: look at the sessions, diagnose overdue calls, record the findings."""

from __future__ import annotations

from collections.abc import Sequence

from ..config.settings import Settings
from ..engine.engine import Engine
from ..errors import HeadwayError
from ..model import Diagnosis
from ..policy.agents import OPEN_PHASES, SessionReport
from ..sampling.on_request import inspect_process
from .process import commands_since
from .tracker import Tracker

# A turn's end counts once it has lasted this long: a client may log a reply before its calls, or turn idle early.
SETTLE_SECONDS = 1.0
DIAGNOSES_PER_PASS = 3
_CLOCK_SLACK_SECONDS = 2.0


class Monitor:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._tracker = Tracker(engine.store)
        self._kept: list[SessionReport] | None = None
        self._ending: dict[str, float] = {}  # tag: when its turn first seemed over
        self._diagnosed: set[tuple[str, str, float]] = set()

    def look(self, settings: Settings) -> None:
        now = self._engine.clock()
        reports = self._settled(self._tracker.look(now, settings.detectors), now.mono)
        diagnoses = self._diagnose(reports, now.wall)
        if diagnoses or reports != self._kept:
            self._engine.agents.record_findings(reports, diagnoses)
            self._kept = reports

    def _settled(self, reports: Sequence[SessionReport], mono: float) -> list[SessionReport]:
        was_open = {report.row.tag: report for report in self._kept or () if report.row.phase in OPEN_PHASES}
        over = (report.row.tag for report in reports if report.row.phase not in OPEN_PHASES)
        self._ending = {tag: self._ending.get(tag, mono) for tag in over if tag in was_open}
        unsettled = {tag for tag, since in self._ending.items() if mono - since < SETTLE_SECONDS}
        return [was_open[report.row.tag] if report.row.tag in unsettled else report for report in reports]

    def _diagnose(self, reports: Sequence[SessionReport], wall: float) -> dict[str, Diagnosis]:
        """Each overdue tool call once at each severity, since a diagnosis takes up to a second."""
        due = {
            (report.row.tag, finding.severity, finding.since): report
            for report in reports
            for finding in report.findings
            if finding.kind == "tool" and report.row.pid
        }
        self._diagnosed &= due.keys()
        found = {}
        for key in [key for key in due if key not in self._diagnosed][:DIAGNOSES_PER_PASS]:
            self._diagnosed.add(key)
            if diagnosis := _diagnose_call(due[key], key[2], wall):
                found[key[0]] = diagnosis
        return found


def _diagnose_call(report: SessionReport, since: float, wall: float) -> Diagnosis | None:
    """Diagnoses the client's child that began nearest to the call, since no log names a call's process."""
    commands = commands_since(report.row.pid or 0, since - _CLOCK_SLACK_SECONDS, report.folder, wall)
    if not commands:
        return None
    try:
        return inspect_process(min(commands, key=lambda command: abs(command[0] - since))[1]).diagnosis
    except HeadwayError:
        return None  # it has just ended
