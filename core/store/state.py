"""Small JSON values by scope and key, for the watcher's services."""

from __future__ import annotations

import json
from typing import Any

from .database import Database

# Written by the engine for the notifiers. The id of the last review of an agent's turn: when the turn completed.
FINISHED_TURNS = "notify.finished"
ENDED_JOBS = "notify.ended"  # likewise, the id of each job that has ended


class StateTable:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, scope: str, key: str) -> Any:
        return json.loads(
            self._database.value("SELECT value FROM state WHERE scope = ? AND key = ?", (scope, key)) or "null"
        )

    def all(self, scope: str) -> dict[str, Any]:
        rows = self._database.rows("SELECT key, value FROM state WHERE scope = ?", (scope,))
        return {key: json.loads(value) for key, value in rows}

    def put(self, scope: str, key: str, value: object) -> None:
        self._database.rows("INSERT OR REPLACE INTO state VALUES (?, ?, ?)", (scope, key, json.dumps(value)))

    def delete(self, scope: str, key: str) -> None:
        self._database.rows("DELETE FROM state WHERE scope = ? AND key = ?", (scope, key))
