"""The audit log: append-only, each entry's hash covering its own columns and the hash before it."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Any

from ..base.digest import digest
from ..errors import StoreError
from ..model import GENESIS, AuditEntry, Chain
from .database import Database

_SELECT = "SELECT seq, at, actor, action, tag, refused, detail, facts, hash FROM audit"
_NO_END = 2**63 - 1


class AuditLog:
    def __init__(self, database: Database) -> None:
        self._database = database

    def append(
        self, at: str, actor: str, action: str, tag: str | None, refused: bool, detail: str, facts: Mapping[str, Any]
    ) -> None:
        """Call it inside the transaction that makes the change."""
        previous = self._database.value("SELECT hash FROM audit ORDER BY seq DESC LIMIT 1") or GENESIS
        row = (self.last_seq() + 1, at, actor, action, tag, int(refused), detail, json.dumps(facts))
        self._database.rows("INSERT INTO audit VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", (*row, _hash(previous, (*row, ""))))

    def last_seq(self) -> int:
        """The last number ever given out, which outlives an entry cut from the end."""
        return self._database.value("SELECT seq FROM sqlite_sequence WHERE name = 'audit'") or 0

    def seqs(self, tag: str | None = None, limit: int | None = None) -> Sequence[int]:
        """The numbers of the entries that `entries` would give."""
        sql, values = self._query("SELECT seq FROM audit", tag, 0)
        rows = self._database.rows(f"{sql} ORDER BY seq DESC LIMIT ?", (*values, -1 if limit is None else limit))
        return [seq for (seq,) in reversed(rows)]

    def entries(
        self, tag: str | None = None, after: int = 0, limit: int | None = None, until: int = _NO_END
    ) -> Iterator[AuditEntry]:
        """Oldest first; with a limit, the newest that many."""
        sql, values = self._query(_SELECT, tag, after, until)
        if limit is not None:
            sql, values = f"SELECT * FROM ({sql} ORDER BY seq DESC LIMIT ?)", (*values, limit)
        return map(AuditEntry._make, self._database.stream(f"{sql} ORDER BY seq", values))

    def count(self, tag: str | None = None) -> int:
        sql = "SELECT count(*) FROM audit"  # with no condition, SQLite counts the pages of an index
        return self._database.value(*self._query(sql, tag, 0)) if tag else self._database.value(sql)

    def verify(self, known: Chain | None = None, until: int = _NO_END) -> Chain:
        """Check the chain from its start, or only what follows a sound `known`."""
        seq, head = (known.entries, known.head) if known else (0, GENESIS)
        issued, problem = self.last_seq() if until == _NO_END else until, None
        try:
            for row in self._database.stream(f"{_SELECT} WHERE seq > ? AND seq <= ? ORDER BY seq", (seq, until)):
                if row[0] != seq + 1:
                    problem = "is missing"
                elif _hash(head, row) != row[-1]:
                    problem = "does not match its hash"
                if problem:
                    break
                seq, head = row[0], row[-1]
        except StoreError as error:
            if hasattr(error.__cause__, "sqlite_errorcode"):
                raise
            problem = "is not text"  # SQLite read it, and Python could not decode it
        if not problem and seq < issued:
            problem = "is missing"
        return Chain(entries=seq, head=head, broken_at=seq + 1 if problem else None, problem=problem)

    def verify_part(self, seqs: Sequence[int]) -> Chain:
        """Takes the entry before them as it is stored, so it proves them only if the parts before are sound too."""
        head = self._database.value("SELECT hash FROM audit WHERE seq = ?1 AND ?1 > 0", (seqs[0] - 1,)) or GENESIS
        return self.verify(Chain(entries=seqs[0] - 1, head=head), seqs[-1])

    def verify_rest(self, parts: Iterable[Chain]) -> Chain:
        """The whole log's verdict, from its parts' in order. It checks what follows the last sound one."""
        return self.verify([Chain(), *takewhile(lambda part: part.broken_at is None, parts)][-1])

    @staticmethod
    def _query(select: str, tag: str | None, after: int, until: int = _NO_END) -> tuple[str, tuple[object, ...]]:
        sql = f"{select} WHERE seq > ? AND seq <= ?"
        return (f"{sql} AND tag = ?", (after, until, tag)) if tag else (sql, (after, until))


def _hash(previous: str, row: Sequence[Any]) -> str:
    # No column holds a control character, so the separator cannot be forged.
    seq, at, actor, action, tag, refused, detail, facts, _ = row
    return digest(f"{previous}\n{seq}\n{at}\n{actor}\n{action}\n{tag or ''}\n{refused}\n{detail}\n{facts}".encode())
