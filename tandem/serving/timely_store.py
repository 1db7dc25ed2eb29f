"""A server's reads of HBase. Requests share trips, and none waits past its deadline."""

import asyncio
import time
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tandem.errors import UnreachableError
from tandem.model.waiting import Task, current_task
from tandem.schemas.tables import Table
from tandem.store.base import Row, Store

READS_AT_ONCE = 8
PAUSE_SECONDS = 1.0  # after a read was late, none is tried for this long, so that requests do not queue up


class _Trip:
    """One read of the store, for all the requests that want rows of one table at the same moment."""

    def __init__(self) -> None:
        self.keys: set[bytes] = set()
        self.ended: asyncio.Future[None] | None = None  # from when it has left
        self.rows: dict[bytes, Row] | Exception | None = None
        self.seconds = 0.0


class TimelyStore:
    """A store on the network, whose `get` heeds a request's deadline."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._threads = ThreadPoolExecutor(READS_AT_ONCE, "store")
        self._next_trips: dict[tuple[str, str | None], _Trip] = {}
        self._paused_until = 0.0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._store, name)

    def get(self, table: Table, keys: Collection[bytes], family: str | None = None) -> dict[bytes, Row]:
        if (task := current_task()) is None or not keys:
            return self._store.get(table, keys, family)
        if task.seconds > 0 and time.monotonic() >= self._paused_until:
            trip = task.wait(self._join(task, table, keys, family))
            if isinstance(rows := trip.rows, Exception):
                raise rows
            if rows is not None:
                task.seconds -= trip.seconds  # Only waiting for the store counts, so a busy server makes no list worse.
                return {key: rows[key] for key in keys if key in rows}
            task.seconds, self._paused_until = 0, time.monotonic() + PAUSE_SECONDS
        raise UnreachableError("The store does not answer in time.")

    async def _join(self, task: Task, table: Table, keys: Collection[bytes], family: str | None) -> _Trip:
        trip = self._next_trips.setdefault((table.name, family), _Trip())
        trip.keys.update(keys)
        await asyncio.sleep(0)  # The other requests that are ready join too.
        if trip.ended is None:
            del self._next_trips[table.name, family]
            trip.ended = asyncio.wrap_future(self._threads.submit(self._read, trip, table, family, time.monotonic()))
        await asyncio.wait([trip.ended], timeout=task.seconds)
        return trip

    def _read(self, trip: _Trip, table: Table, family: str | None, began: float) -> None:
        if began > self._paused_until - PAUSE_SECONDS:  # or else it has queued behind one that was late
            try:
                rows: dict[bytes, Row] | Exception = self._store.get(table, trip.keys, family)
            except Exception as error:
                rows = error
            trip.seconds, trip.rows = time.monotonic() - began, rows
