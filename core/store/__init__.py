"""SQLite: the only place where Headway's state lives. Anyone may read it; only `core` writes it."""

from __future__ import annotations

from ..config.home import Home
from .audit import AuditLog
from .database import BUSY_SECONDS, Database
from .evidence import EvidenceTable
from .incidents import IncidentTable
from .jobs import JobTable
from .looks import LookTable
from .state import StateTable


class Store:
    def __init__(self, home: Home, busy_seconds: float = BUSY_SECONDS) -> None:
        self.database = Database(home, busy_seconds)
        self.jobs = JobTable(self.database)
        self.evidence = EvidenceTable(self.database)
        self.incidents = IncidentTable(self.database)
        self.looks = LookTable(self.database)
        self.state = StateTable(self.database)
        self.audit = AuditLog(self.database)
