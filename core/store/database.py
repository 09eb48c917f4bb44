"""The connection: opening, migrating, transactions, and errors that say what to do."""

from __future__ import annotations

import _sqlite3 as sqlite3  # `sqlite3` adds only adapters for dates, and imports datetime for them
import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from ..config.home import Home, make_private_folder, open_private
from ..errors import StoreError
from ..system.sandbox import home_remedy
from .schema import MIGRATIONS, VERSION

BUSY_SECONDS = 10.0
WAL_LIMIT_BYTES = 4 << 20
_BEFORE_THE_STORE = ("themes", "hosts", "hosts.txt")


class Database:
    """One connection, for one thread. `with database:` is a write transaction; nested ones join the outer."""

    def __init__(self, home: Home, busy_seconds: float = BUSY_SECONDS) -> None:
        self.home = home
        self._depth = 0
        try:
            self._create_file()
            self._inode = os.stat(home.store).st_ino
            self._connection = sqlite3.connect(home.store, timeout=busy_seconds, isolation_level=None)
        except (OSError, sqlite3.Error) as error:
            raise self._explain(error) from error
        try:
            self._prepare(busy_seconds)
        except StoreError:
            self.close()
            raise

    def rows(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        try:
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def stream(self, sql: str, values: Sequence[object] = ()) -> Iterator[Any]:
        try:
            # Not `yield from`, which would close the cursor of an abandoned stream, perhaps after the connection.
            for row in self._connection.execute(sql, values):  # noqa: UP028
                yield row
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def value(self, sql: str, values: Sequence[object] = ()) -> Any:
        rows = self.rows(sql, values)
        return rows[0][0] if rows else None

    def insert(self, sql: str, values: Sequence[object]) -> int:
        self.rows(sql, values)
        return self.value("SELECT last_insert_rowid()")

    def data_version(self) -> int:
        """Changes when another connection commits."""
        return self.value("PRAGMA data_version")

    def trade_flushing_for_speed(self) -> None:
        """Commits then outlive any process's death, but the last few may not outlive a power cut."""
        self.rows("PRAGMA synchronous = NORMAL")

    def is_gone(self) -> bool:
        """Whether the file that this connection opened has been deleted or replaced."""
        try:
            return os.stat(self.home.store).st_ino != self._inode
        except OSError:
            return True

    def is_newer(self) -> bool:
        return self.value("PRAGMA user_version") > VERSION

    def check_version(self) -> int:
        version = self.value("PRAGMA user_version")
        if version > VERSION:
            raise StoreError(
                f"{self.home.store} is from a newer release of Headway (format {version}; this one reads {VERSION}) "
                "and was left untouched; upgrade Headway, or set HEADWAY_HOME to another folder"
            )
        return version

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> None:
        if not self._depth:
            # A read transaction that is upgraded later would fail at once instead of waiting its turn.
            self.rows("BEGIN IMMEDIATE")
        self._depth += 1

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._depth -= 1
        if self._depth:
            return
        try:
            if error_type is None:
                self.rows("COMMIT")
        finally:
            if self._connection.in_transaction:
                self.rows("ROLLBACK")

    def _create_file(self) -> None:
        # Closing any descriptor of the file would drop this process's SQLite locks, so an existing one is not opened.
        if os.path.exists(self.home.store):
            return
        make_private_folder(self.home.path, parents=True)
        if all(name.endswith(".toml") or name in _BEFORE_THE_STORE for name in os.listdir(self.home.path)):
            # A folder that holds other things is the user's, and keeps its mode.
            os.chmod(self.home.path, os.stat(self.home.path).st_mode & 0o700)
        with suppress(FileExistsError):
            # SQLite gives its other files this one's owner and mode.
            os.close(open_private(self.home.store, os.O_CREAT | os.O_EXCL | os.O_WRONLY))

    def _prepare(self, busy_seconds: float) -> None:
        version = self.check_version()
        self.rows("PRAGMA foreign_keys = ON")
        if sys.platform == "darwin":
            # There, fsync leaves the data in the drive's cache.
            self.rows("PRAGMA fullfsync = ON")
        self.rows(f"PRAGMA journal_size_limit = {WAL_LIMIT_BYTES}")
        if version == VERSION:
            return
        if version == 0 and self.value("SELECT count(*) FROM sqlite_master") and not self.check_version():
            raise self._explain(sqlite3.DatabaseError("it holds another program's tables"))
        self._switch_to_wal(time.monotonic() + busy_seconds)
        with self:
            for step in MIGRATIONS[self.check_version() :]:
                for statement in step:
                    self.rows(statement)
            self.rows(f"PRAGMA user_version = {VERSION}")

    def _switch_to_wal(self, deadline: float) -> None:
        # This pragma ignores the busy timeout.
        while True:
            try:
                self.rows("PRAGMA journal_mode = WAL")
                return
            except StoreError as error:
                if not error.passing or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _explain(self, error: Exception) -> StoreError:
        name, home = getattr(error, "sqlite_errorname", ""), self.home
        cause = error.strerror if isinstance(error, OSError) else str(error)
        if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_PROTOCOL")):
            return StoreError(
                f"the store {home.store} is locked by another process; try again when that has finished", passing=True
            )
        if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            return StoreError(
                f"cannot write {home.store}: {cause}; free some disk space, or set HEADWAY_HOME elsewhere"
            )
        if isinstance(error, OSError) or name.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_PERM")):
            return StoreError(f"cannot write the home {home.path}: {cause}; {home_remedy()}")
        return StoreError(
            f"the store {home.store} is damaged ({cause}) and was left as it is; restore it from a backup, "
            "move it aside to start afresh, or set HEADWAY_HOME to another folder"
        )
