"""For each job, the last look at it and the baselines from which its sources go on."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from ..model import Diagnosis, Look, ProcessRow
from .database import Database


class LookTable:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, job_id: int) -> Look:
        fields = self._read("look", job_id)
        try:
            diagnosis = Diagnosis.from_stored(fields["diagnosis"]) if fields.get("diagnosis") else None
            processes = [ProcessRow.from_stored(row) for row in fields.get("processes", ())]
        except TypeError:
            return Look()
        return Look.from_stored({**fields, "diagnosis": diagnosis, "processes": processes})

    def save(self, job_id: int, look: Look) -> None:
        self._write("look", job_id, look)

    def baselines(self, job_id: int) -> dict[str, Any]:
        return self._read("baselines", job_id)

    def save_baselines(self, job_id: int, baselines: Mapping[str, Any]) -> None:
        self._write("baselines", job_id, baselines)

    def _read(self, column: str, job_id: int) -> dict[str, Any]:
        """Empty if what is stored cannot be read: the next look writes it anew."""
        try:
            value = json.loads(self._database.value(f"SELECT {column} FROM looks WHERE job_id = ?", (job_id,)) or "{}")
        except ValueError:
            return {}
        return value if isinstance(value, dict) else {}

    def _write(self, column: str, job_id: int, value: object) -> None:
        sql = f"""INSERT INTO looks (job_id, {column}) VALUES (?1, ?2)
                  ON CONFLICT (job_id) DO UPDATE SET {column} = ?2 WHERE {column} IS NOT ?2"""
        self._database.rows(sql, (job_id, json.dumps(value, default=vars, separators=(",", ":"))))
