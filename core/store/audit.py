"""The audit log: append-only, each entry's hash covering its own columns and the hash before it."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..base.digest import digest
from ..model import GENESIS, AuditEntry, Chain
from .database import Database

_FIELDS = tuple(AuditEntry.FIELDS)
_SELECT = f"SELECT {', '.join(_FIELDS)} FROM audit"


class AuditLog:
    def __init__(self, database: Database) -> None:
        self._database = database

    def append(
        self, at: str, actor: str, action: str, tag: str | None, refused: bool, detail: str, facts: Mapping[str, Any]
    ) -> None:
        """Call it inside the transaction that makes the change."""
        previous = self._database.value("SELECT hash FROM audit ORDER BY seq DESC LIMIT 1") or GENESIS
        row = (self.last_seq() + 1, at, actor, action, tag, int(refused), detail, json.dumps(facts))
        self._database.rows("INSERT INTO audit VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", (*row, _hash(previous, row)))

    def last_seq(self) -> int:
        """The last number ever given out, which outlives an entry cut from the end."""
        return self._database.value("SELECT seq FROM sqlite_sequence WHERE name = 'audit'") or 0

    def entries(self, tag: str | None = None, after: int = 0, limit: int | None = None) -> Iterator[AuditEntry]:
        """Oldest first; with a limit, the newest that many."""
        sql, values = self._query(_SELECT, tag, after)
        if limit is not None:
            sql, values = f"SELECT * FROM ({sql} ORDER BY seq DESC LIMIT ?)", (*values, limit)
        for seq, at, actor, action, name, refused, detail, facts, stored in self._database.stream(
            f"{sql} ORDER BY seq", values
        ):
            yield AuditEntry(
                seq=seq,
                at=at,
                actor=actor,
                action=action,
                tag=name,
                refused=bool(refused),
                detail=detail,
                facts=_facts(facts),
                hash=stored,
            )

    def count(self, tag: str | None = None) -> int:
        return self._database.value(*self._query("SELECT count(*) FROM audit", tag, 0))

    def verify(self, known: Chain | None = None) -> Chain:
        """Check the chain from its start, or only what follows a sound `known`."""
        seq, head = (known.entries, known.head) if known else (0, GENESIS)
        issued, problem = self.last_seq(), None
        for *row, stored in self._database.stream(f"{_SELECT} WHERE seq > ? ORDER BY seq", (seq,)):
            if row[0] != seq + 1:
                problem = "is missing"
            elif _hash(head, row) != stored:
                problem = "does not match its hash"
            if problem:
                break
            seq, head = row[0], stored
        if not problem and seq < issued:
            problem = "is missing"
        return Chain(entries=seq, head=head, broken_at=seq + 1 if problem else None, problem=problem)

    @staticmethod
    def _query(select: str, tag: str | None, after: int) -> tuple[str, tuple[object, ...]]:
        return (f"{select} WHERE seq > ? AND tag = ?", (after, tag)) if tag else (f"{select} WHERE seq > ?", (after,))


def _hash(previous: str, row: Sequence[Any]) -> str:
    # No column holds a control character, so the separator cannot be forged.
    seq, at, actor, action, tag, refused, detail, facts = row
    return digest(f"{previous}\n{seq}\n{at}\n{actor}\n{action}\n{tag or ''}\n{refused}\n{detail}\n{facts}".encode())


def _facts(text: str) -> dict[str, Any]:
    try:
        facts = json.loads(text)
    except (TypeError, ValueError):
        facts = None
    # An entry that was tampered with is still listed; `verify` is what names it.
    return facts if isinstance(facts, dict) else {"unreadable": str(text)}
