"""Opens a client's SQLite database without changing anything in its folder."""

from __future__ import annotations

import os
import sqlite3
from contextlib import closing
from urllib.parse import quote

from ...base.files import Signature, signature


def signatures(path: str) -> tuple[Signature | None, Signature | None]:
    """Of the database and of its write-ahead log. One changes with each write."""
    return signature(path), signature(f"{path}-wal")


def read_only(path: str) -> closing[sqlite3.Connection]:
    # Opening a closed WAL database, even to read, would leave two files beside it.
    mode = "mode=ro" if os.path.exists(f"{path}-wal") else "immutable=1"
    connection = sqlite3.connect(f"file:{quote(os.fsencode(path))}?{mode}", uri=True, timeout=0.2)
    connection.text_factory = lambda raw: raw.decode(errors="replace")
    return closing(connection)
