"""The catalogue in the store: a row for each item, and an index by column.

Each column is a snapshot with deltas, so that a batch writes only the columns that it changes, and a reader loads
only those that it is asked about. The directory, which is a snapshot too, says how far each column is committed.
"""

import itertools
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence

import msgspec
import numpy as np

from tandem.catalogue.items import column_values, deadline
from tandem.catalogue.parts import Part
from tandem.schemas.catalogue import IDS, STARTS, TITLE, Item, ItemsState, Key
from tandem.schemas.tables import CATALOGUE
from tandem.store.base import Store
from tandem.store.snapshots import Snapshots

COLUMN = b"i:v"
DEADLINES = "deadlines"  # is listed in the directory like a column, but is a mapping by id
ITEMS_PER_WRITE = 10_000

Feed = Callable[[], tuple[bool, list[Part]]]  # gives the parts since its last call, and whether they begin anew
Directory = dict[str, tuple[int, int]]  # by name, the epoch of a column's base and of its last change

ITEM = msgspec.msgpack.Decoder(Item)
_DIRECTORY = msgspec.msgpack.Decoder(Directory)
_DEADLINES = msgspec.msgpack.Decoder(dict[str, int | None])


class StoredCatalogue:
    """Follows the catalogue's commits. It is not safe for threads, except that any may call `read`."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.directory: Directory = {}  # It is replaced, and never changed.
        self._directory_snapshots = Snapshots(store, b"catalogue/directory")
        self._deadlines = self._snapshots(DEADLINES)
        self._written: dict[str, Snapshots] = {}

    def read(self, ids: Collection[str]) -> dict[str, Item]:
        rows = self._store.get(CATALOGUE, [each.encode() for each in ids])
        return {key.decode(): ITEM.decode(row[COLUMN]) for key, row in rows.items()}

    def __iter__(self) -> Iterator[tuple[str, Item]]:
        return ((key.decode(), ITEM.decode(row[COLUMN])) for key, row in self._store.scan(CATALOGUE))

    def follow(self, state: ItemsState) -> None:
        anew, parts = self._directory_snapshots.follow(state.directory_base, state.epoch)
        directory = {} if anew else dict(self.directory)
        for part in parts:
            directory.update(_DIRECTORY.decode(part))
        self.directory = directory

    def feed(self, name: str) -> Feed:
        snapshots = self._snapshots(name)

        def new_parts() -> tuple[bool, list[Part]]:
            anew, parts = self._follow(snapshots, name)
            return anew, [Part.decode(part) for part in parts]

        return new_parts

    def count_embargoed(self, state: ItemsState) -> int:
        """How many items have an `available_from` that is still to come."""
        self.follow(state)
        if not (parts := self.feed(STARTS)()[1]):
            return 0
        starts = Part.merge(parts)
        return int(np.count_nonzero(np.array(starts.values)[starts.codes] > time.time_ns() // 1000))

    def new_deadlines(self) -> tuple[bool, list[dict[str, int | None]]]:
        """The changes since the last call, and whether they begin anew with a base, which holds no None."""
        anew, parts = self._follow(self._deadlines, DEADLINES)
        return anew, [_DEADLINES.decode(part) for part in parts]

    def write(
        self, state: ItemsState, items: Iterable[tuple[str, Item]], before: Mapping[str, Item] | None, epoch: int
    ) -> int:
        """Store the items that an epoch changed, and return the epoch of the directory's base to commit with it.

        `before` has the items as they were. A replay cannot know that, and so writes its items to every column.
        """
        self.follow(state)
        columns: dict[str, dict[int, Sequence[Key]]] = defaultdict(dict)
        deadlines: dict[str, int | None] = {}
        every_column = self.directory.keys() - {IDS, DEADLINES}
        items = iter(items)
        while some := list(itertools.islice(items, ITEMS_PER_WRITE)):
            rows = {item_id.encode(): {COLUMN: msgspec.msgpack.encode(item)} for item_id, item in some}
            self._store.put(CATALOGUE, rows, epoch)
            for item_id, item in some:
                values = column_values(item)
                if item.number >= state.numbers:
                    values[IDS] = [item_id]
                    names, moved = set(values), deadline(item) is not None
                elif before is None:
                    names, moved = every_column | values.keys(), True
                else:
                    old = column_values(before[item_id])
                    names = {name for name in old.keys() | values.keys() if old.get(name) != values.get(name)}
                    if item.title != before[item_id].title:  # The column is folded, but readers keep titles as given.
                        names.add(TITLE)
                    moved = deadline(item) != deadline(before[item_id])
                for name in names:
                    columns[name][item.number] = values.get(name, ())
                if moved:
                    deadlines[item_id] = deadline(item)

        changed = {
            name: self._append(name, Part.of(values).encode(), _merge_parts, epoch) for name, values in columns.items()
        }
        if deadlines:
            changed[DEADLINES] = self._append(DEADLINES, msgspec.msgpack.encode(deadlines), _merge_deadlines, epoch)
        self.directory = self.directory | changed
        return self._directory_snapshots.write(
            epoch, lambda: msgspec.msgpack.encode(changed), lambda: msgspec.msgpack.encode(self.directory)
        )

    def _append(
        self, name: str, delta: bytes, merge: Callable[[Sequence[bytes | memoryview]], bytes], epoch: int
    ) -> tuple[int, int]:
        """The writer keeps no column in memory. When a new base is due, it reads the column back."""
        snapshots = self._written.setdefault(name, self._snapshots(name))
        self._follow(snapshots, name)
        base = snapshots.write(
            epoch, lambda: delta, lambda: merge([*self._follow(self._snapshots(name), name)[1], delta])
        )
        return base, epoch

    def _follow(self, snapshots: Snapshots, name: str) -> tuple[bool, list[memoryview]]:
        return snapshots.follow(*self.directory.get(name, (0, 0)))

    def _snapshots(self, name: str) -> Snapshots:
        return Snapshots(self._store, b"catalogue/" + name.encode().hex().encode())


def _merge_parts(parts: Sequence[bytes | memoryview]) -> bytes:
    return Part.merge([Part.decode(part) for part in parts]).encode()


def _merge_deadlines(parts: Sequence[bytes | memoryview]) -> bytes:
    merged: dict[str, int | None] = {}
    for part in parts:
        merged.update(_DEADLINES.decode(part))
    return msgspec.msgpack.encode({item_id: time for item_id, time in merged.items() if time is not None})
