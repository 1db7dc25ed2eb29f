"""The store in one SQLite file, for a single machine."""

import contextlib
import functools
import itertools
import sqlite3
import threading
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from operator import itemgetter
from pathlib import Path
from typing import Any

from tandem.errors import TandemError, UnreachableError
from tandem.schemas.tables import Table
from tandem.store.base import Row

OLDEST_SQLITE = (3, 24)  # the first with ON CONFLICT ... DO UPDATE
KEYS_PER_QUERY = 500  # before 3.32, a statement takes at most 999 parameters
ROWS_PER_PAGE = 500
BUSY_SECONDS = 30
PAGES_PER_VACUUM = 2000
SECONDS_BETWEEN_VACUUMS = 0.1  # as long as SQLite lets a waiting writer sleep
PASSING_FAULTS = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_IOERR", "SQLITE_CANTOPEN")


class SqliteStore:
    def __init__(self, file: Path) -> None:
        self.file = file
        self._local = threading.local()
        self._log_holds_deleted = file.with_name(f"{file.name}-reclaim")  # a mark that any process can see

    def __reduce__(self) -> tuple[Any, ...]:
        return SqliteStore, (self.file,)

    def create(self, tables: Iterable[Table]) -> None:
        if sqlite3.sqlite_version_info < OLDEST_SQLITE:
            needed = ".".join(map(str, OLDEST_SQLITE))
            raise TandemError(f"Tandem needs SQLite {needed} or newer, but this Python has {sqlite3.sqlite_version}.")
        self.file.parent.mkdir(parents=True, exist_ok=True)
        with self._connection() as db:
            db.execute("PRAGMA auto_vacuum = INCREMENTAL")
            db.execute("PRAGMA journal_mode = WAL")
        with self._transaction() as db:
            for table in tables:
                columns = "key BLOB, name BLOB, epoch INTEGER, value BLOB, PRIMARY KEY (key, name)"
                db.execute(f"CREATE TABLE IF NOT EXISTS {table.name} ({columns})")

    def get(self, table: Table, keys: Collection[bytes], family: str | None = None) -> dict[bytes, Row]:
        rows: dict[bytes, Row] = {}
        span = (f"{family}:".encode(), f"{family};".encode()) if family else ()
        wanted = list(keys)
        for start in range(0, len(wanted), KEYS_PER_QUERY):
            some = wanted[start : start + KEYS_PER_QUERY]
            for key, name, value in self._select(_query_for(table.name, len(some), bool(family)), *some, *span):
                rows.setdefault(key, {})[name] = value
        return rows

    def scan(
        self, table: Table, start: bytes = b"", stop: bytes | None = None, *, values: bool = True
    ) -> Iterator[tuple[bytes, Row]]:
        # Page by page, so that a slow reader does not hold the write-ahead log open.
        where, bound = ("key >= ?", ()) if stop is None else ("key >= ? AND key < ?", (stop,))
        keys = f"SELECT DISTINCT key FROM {table.name} WHERE {where} ORDER BY key LIMIT {ROWS_PER_PAGE}"
        value = "value" if values else "x''"
        query = f"SELECT key, name, {value} FROM {table.name} WHERE key IN ({keys}) ORDER BY key"
        while cells := self._select(query, start, *bound):
            for key, row in itertools.groupby(cells, itemgetter(0)):
                yield key, {name: content for _, name, content in row}
            start = cells[-1][0] + b"\0"

    def put(self, table: Table, rows: Mapping[bytes, Row], epoch: int) -> None:
        self._write(
            f"INSERT INTO {table.name} VALUES (?, ?, ?, ?) ON CONFLICT (key, name) DO UPDATE"
            " SET epoch = excluded.epoch, value = excluded.value WHERE excluded.epoch >= epoch",
            [(key, name, epoch, value) for key, row in rows.items() for name, value in row.items()],
        )

    def delete(self, table: Table, keys: Collection[bytes], epoch: int) -> None:
        self._write(f"DELETE FROM {table.name} WHERE key = ? AND epoch <= ?", [(key, epoch) for key in keys])

    def delete_cells(self, table: Table, columns: Mapping[bytes, Collection[bytes]], epoch: int) -> None:
        cells = [(key, name, epoch) for key, names in columns.items() for name in names]
        self._write(f"DELETE FROM {table.name} WHERE key = ? AND name = ? AND epoch <= ?", cells)

    def swap(self, table: Table, key: bytes, column: bytes, expected: bytes | None, value: bytes) -> bool:
        with self._transaction() as db:
            if expected is None:
                done = db.execute(f"INSERT OR IGNORE INTO {table.name} VALUES (?, ?, 0, ?)", (key, column, value))
            else:
                update = f"UPDATE {table.name} SET value = ? WHERE key = ? AND name = ? AND value = ?"
                done = db.execute(update, (value, key, column, expected))
            return done.rowcount == 1

    def reclaim(self) -> None:
        """In short steps, between which others can write."""
        with self._connection() as db:
            for step in range(0, db.execute("PRAGMA freelist_count").fetchone()[0], PAGES_PER_VACUUM):
                time.sleep(SECONDS_BETWEEN_VACUUMS if step else 0)
                db.executescript(f"PRAGMA incremental_vacuum({PAGES_PER_VACUUM})")
        self._log_holds_deleted.touch()
        self._empty_log()

    def _empty_log(self) -> None:
        """To wait for a reader would hold up every writer. So the mark stays, and the next write tries again."""
        with self._connection() as db:
            db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()  # which does the copying without a lock
            db.execute("PRAGMA busy_timeout = 0")
            [(is_busy, _, _)] = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
            db.execute(f"PRAGMA busy_timeout = {1000 * BUSY_SECONDS}")
        if not is_busy:
            self._log_holds_deleted.unlink(missing_ok=True)

    def _select(self, query: str, *parameters: bytes) -> list[Any]:
        if (inode := self._inode()) is None:
            return []
        try:
            return self._open(inode).execute(query, parameters).fetchall()
        except sqlite3.Error as error:
            if "no such table" in str(error):
                return []
            raise self._explained(error) from error

    def _inode(self) -> int | None:
        try:
            return self.file.stat().st_ino
        except (FileNotFoundError, NotADirectoryError):
            return None

    def _write(self, statement: str, parameters: list[Any]) -> None:
        if parameters:
            with self._transaction() as db:
                db.executemany(statement, parameters)

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._connection() as db, db:
            db.execute("BEGIN IMMEDIATE")
            yield db
        if self._log_holds_deleted.exists():
            self._empty_log()

    @contextlib.contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            yield self._open(self._inode())
        except sqlite3.Error as error:
            raise self._explained(error) from error

    def _open(self, inode: int | None) -> sqlite3.Connection:
        """A connection would go on with a file that was removed or replaced, and no other process would see it."""
        db: sqlite3.Connection | None = getattr(self._local, "db", None)
        if db is None or self._local.inode != inode:
            db = sqlite3.connect(self.file, timeout=BUSY_SECONDS, isolation_level=None)
            db.execute("PRAGMA secure_delete = ON")  # a forgotten user must not linger in free pages
            self._local.db, self._local.inode = db, self._inode()
        return db

    def _explained(self, error: sqlite3.Error) -> TandemError:
        self._local.db = None
        passing = getattr(error, "sqlite_errorname", "").startswith(PASSING_FAULTS)
        return (UnreachableError if passing else TandemError)(f"The store {self.file} failed: {error}.")


@functools.lru_cache(64)
def _query_for(table: str, keys: int, has_family: bool) -> str:
    where = f"key IN ({','.join('?' * keys)})" + " AND name >= ? AND name < ?" * has_family
    return f"SELECT key, name, value FROM {table} WHERE {where}"
