"""What snapshots remember, and share. A request takes no lock, so these are plain dictionaries and not cachetools'."""

import itertools
import operator
import threading
import time
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from math import inf
from typing import Any, Generic, NamedTuple, TypeVar

from tandem.model.waiting import elsewhere, in_time, is_late

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")
V = TypeVar("V")

DERIVED_BYTES, DERIVED_BYTES_PER_ITEM = 64 << 20, 200
SMALLEST_DERIVED = 1 << 15  # as it is counted, which bounds how many there are
UNUSED_SECONDS = 600
TURN_SECONDS = 0.005  # for which the follower makes things anew, before it looks for commits again
PAUSE_PER_SECOND = 30  # after each second spent on making something anew, the follower leaves it alone for this long
REST_PER_SECOND = 10  # and all the others for this long
DRIFT_SECONDS, DRIFT_PER_SECOND = 30, 300  # the pause if only events have come: at least, and for each second

_VERSION, _VALUE = operator.itemgetter(0), operator.itemgetter(1)


class RowCache(Generic[K, V]):
    """Rows of the store, each with the version that it was read for. The oldest make room for new ones."""

    def __init__(self, most: int, absent: V) -> None:
        self._most = most
        self._absent = absent
        self._rows: dict[K, tuple[object, V]] = {}
        self._hits: set[K] = set()

    def get(self, keys: Sequence[K], versions: list[Any], read: Callable[[list[K]], Sequence[V]]) -> list[V]:
        """Those that are missing or outdated are read in one trip. Past a deadline, an outdated row is used."""
        rows, nothing = self._rows, (None, self._absent)
        found = list(map(rows.get, keys, itertools.repeat(nothing)))
        self._hits.update(keys)
        if list(map(_VERSION, found)) != versions:
            wanted = [at for at, version in enumerate(versions) if found[at][0] != version]
            missing = [keys[at] for at in wanted]
            self._hits.difference_update(missing)
            for at, value in zip(wanted, in_time(lambda: read(missing)) or (), strict=False):
                found[at] = rows[keys[at]] = None if is_late() else versions[at], value
            if (excess := len(rows) - self._most) > 0:
                for key in list(itertools.islice(rows, excess + self._most // 100)):
                    rows.pop(key, None)
                    self._hits.discard(key)
        return list(map(_VALUE, found))

    def existing(
        self: "RowCache[K, T | None]", keys: Sequence[K], version: object, read: Callable[[list[K]], Mapping[K, T]]
    ) -> dict[K, T]:
        """For rows that all have one version. That a row does not exist is remembered too."""
        found = self.get(keys, [version] * len(keys), lambda missing: list(map(read(missing).get, missing)))
        return {key: row for key, row in zip(keys, found, strict=True) if row is not None}

    def read_ahead(self, ask: Callable[[list[K]], object]) -> None:
        """After a commit, ask again for the rows that were in demand, so that no request has to wait for them."""
        hits = list(self._hits)
        for first in range(0, len(hits), 200):
            ask(hits[first : first + 200])
        self._hits.difference_update(hits)


class _Made(NamedTuple):
    value: Any
    columns: Collection[str]
    version: object
    epoch: int
    make: Callable[[Any], Any]
    time: float
    seconds: float  # that it took

    def due(self, snapshot: Any) -> float:
        """When it should be made again. If only events have come since, its order has hardly changed."""
        if self.version != snapshot.version_of(self.columns):
            return self.time + PAUSE_PER_SECOND * self.seconds
        has_drifted = self.epoch != snapshot.generation.epoch
        return self.time + DRIFT_SECONDS + DRIFT_PER_SECOND * self.seconds if has_drifted else inf


class Derived:
    """Results of a pass over the whole catalogue, such as the order of the items that a narrow filter allows.

    The first request that needs one waits for it. In a server, the follower then keeps it up to date.
    """

    def __init__(self) -> None:
        self.is_kept_fresh = False
        self._made: dict[Hashable, _Made] = {}
        self._used: dict[Hashable, float] = {}
        self._bytes: dict[Hashable, int] = {}
        self._making: dict[Hashable, threading.Lock] = {}
        self._thread = threading.local()
        self._rested_at = 0.0

    def get(self, key: Hashable, snapshot: Any, columns: Collection[str], make: Callable[[Any], V]) -> V:
        """`columns` are those of the catalogue that it is made from."""
        self._used[key] = time.monotonic()
        if not (self.is_kept_fresh and (made := self._made.get(key))):
            made = elsewhere(lambda: self._fresh(key, snapshot, columns, make))
        elif made.version != snapshot.version_of(columns):
            self._thread.read_outdated = True
            if made.columns != columns:
                self._made[key] = made._replace(columns=columns)
        value: V = made.value
        return value

    def refresh(self, snapshot: Any) -> None:
        """However many results there are, this takes a small share of the time. The most overdue come first."""
        began, used = time.monotonic(), time.thread_time()
        if began < self._rested_at:
            return
        for key, made in sorted(self._made.copy().items(), key=lambda each: each[1].due(snapshot)):
            if self._used.get(key, 0) < began - UNUSED_SECONDS:
                self._drop(key)
            elif time.thread_time() < used + TURN_SECONDS and made.due(snapshot) <= began:
                self._make(key, snapshot, made.columns, made.make)
        self._rested_at = began + REST_PER_SECOND * (time.thread_time() - used)

    def _fresh(self, key: Hashable, snapshot: Any, columns: Collection[str], make: Callable[[Any], Any]) -> _Made:
        """Those who need the same result at the same time wait for the first to make it."""
        with self._making.setdefault(key, threading.Lock()):
            made = self._made.get(key)
            if made and made.version == snapshot.version_of(columns) and time.monotonic() < made.due(snapshot):
                return made
            return self._make(key, snapshot, columns, make)

    def _make(self, key: Hashable, snapshot: Any, columns: Collection[str], make: Callable[[Any], Any]) -> _Made:
        """What is made from an outdated result is outdated too, and so will be made again."""
        began, before = time.thread_time(), getattr(self._thread, "read_outdated", False)
        self._thread.read_outdated = False
        value = make(snapshot)
        version = None if self._thread.read_outdated else snapshot.version_of(columns)
        self._thread.read_outdated |= before
        when = time.monotonic(), time.thread_time() - began
        made = self._made[key] = _Made(value, columns, version, snapshot.generation.epoch, make, *when)
        self._bytes[key] = max(SMALLEST_DERIVED, sum(getattr(part, "nbytes", 0) for part in value))
        sizes, room = self._bytes.copy(), DERIVED_BYTES + DERIVED_BYTES_PER_ITEM * len(snapshot.index)
        if (held := sum(sizes.values())) > room:
            for other in sorted(sizes, key=lambda each: self._used.get(each, 0))[:-1]:
                if held > 0.9 * room:  # The least lately used go, and enough of them that this is seldom needed.
                    self._drop(other)
                    held -= sizes[other]
        return made

    def _drop(self, key: Hashable) -> None:
        for each in self._made, self._used, self._bytes, self._making:
            each.pop(key, None)
