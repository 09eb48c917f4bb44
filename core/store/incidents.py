"""Incidents, of jobs and of coding agents. An agent's has no `job_id`."""

from __future__ import annotations

from ..model import Diagnosis, Incident
from .database import Database
from .state import StateTable

_FIELDS = tuple(Incident.FIELDS)
_DIAGNOSES = "incident.diagnosis"  # a scope of the state table, by the incident's id


class IncidentTable:
    def __init__(self, database: Database) -> None:
        self._database, self._state = database, StateTable(database)

    def save(self, incident: Incident) -> Incident:
        """An incident whose id is 0 is new."""
        values = [getattr(incident, name) for name in _FIELDS[1:]]
        sql = f"INSERT OR REPLACE INTO incidents ({', '.join(_FIELDS)}) VALUES ({', '.join('?' * len(_FIELDS))})"
        return incident.replace(id=self._database.insert(sql, (incident.id or None, *values)))

    def by_id(self, incident_id: int) -> Incident | None:
        return next(iter(self._select("WHERE id = ?", incident_id)), None)

    def open(self) -> list[Incident]:
        """Oldest first, as in the other lists."""
        return self._select("WHERE resolved_at IS NULL ORDER BY id")

    def of_job(self, job_id: int) -> list[Incident]:
        return self._select("WHERE job_id = ? ORDER BY id", job_id)

    def hold_of(self, incident: Incident) -> float:
        from ..policy.telling import hold_seconds

        return hold_seconds(incident, self.of_job(incident.job_id or 0))

    def open_of_job(self, job_id: int) -> list[Incident]:
        return self._select("INDEXED BY incidents_by_job WHERE job_id = ? AND resolved_at IS NULL ORDER BY id", job_id)

    def open_of_agents(self) -> list[Incident]:
        return [incident for incident in self.open() if incident.job_id is None]

    def after(self, incident_id: int) -> list[Incident]:
        return self._select("WHERE id > ? ORDER BY id", incident_id)

    def recent(self, limit: int | None = None) -> list[Incident]:
        return self._select("ORDER BY id DESC LIMIT ?", -1 if limit is None else limit)[::-1]

    def count(self) -> int:
        return self._database.value("SELECT count(*) FROM incidents")

    def delete_agents_resolved_before(self, wall: float) -> None:
        self._database.rows("DELETE FROM incidents WHERE job_id IS NULL AND resolved_at < ?", (wall,))

    def diagnosis(self, incident_id: int) -> Diagnosis | None:
        fields = self._state.get(_DIAGNOSES, str(incident_id))
        return fields and Diagnosis.from_stored(fields)

    def save_diagnosis(self, incident_id: int, diagnosis: Diagnosis) -> None:
        self._state.put(_DIAGNOSES, str(incident_id), vars(diagnosis))

    def delete_lone_diagnoses(self) -> None:
        sql = "DELETE FROM state WHERE scope = ? AND CAST(key AS INTEGER) NOT IN (SELECT id FROM incidents)"
        self._database.rows(sql, (_DIAGNOSES,))

    def _select(self, clause: str, *values: object) -> list[Incident]:
        rows = self._database.rows(f"SELECT {', '.join(_FIELDS)} FROM incidents {clause}", values)
        return [Incident(**dict(zip(_FIELDS, row, strict=True))) for row in rows]
