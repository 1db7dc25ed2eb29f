"""Step 5, by user: merge events into user vectors, write them, and emit what entered and left the windows."""

import math
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tandem.engine.batches import parcel
from tandem.model.arrays import Shard, starts_of
from tandem.model.changes import effects_of
from tandem.model.ledger import Ledger
from tandem.model.merge import merge
from tandem.schemas.heads import Shape
from tandem.store.users import ROOTS, UserTable, user_hashes

EVENTS_PER_SLICE = 100_000


def update_users(
    users: UserTable, ledger: Ledger, shape: Shape, epoch: int, shard: Shard, events: pa.Table
) -> Iterator[pa.Table]:
    for _, some in slices(shard, events):
        stored = users.read_leaves(pc.unique(some["user"]).to_pylist())
        vectors = merge(stored, some, ledger, shape, epoch)
        users.write(vectors, epoch)
        yield parcel(effects_of(vectors, shape, epoch))


def slices(shard: Shard, events: pa.Table) -> Iterator[tuple[list[int], pa.Table]]:
    """A shard's roots of the user trie, some at a time, with their events. This bounds a task's memory."""
    events = events.filter(pc.is_valid(events["user"]))
    roots = np.arange(shard.number, ROOTS, shard.of)
    count = min(len(roots), math.ceil(len(events) / EVENTS_PER_SLICE))
    if count <= 1:
        yield roots.tolist(), events
        return
    users = events["user"].combine_chunks().dictionary_encode()
    slice_of_root = np.arange(ROOTS) * count // ROOTS
    slice_of_event = slice_of_root[user_hashes(users.dictionary.to_pylist()) % ROOTS].astype(np.int16)[users.indices]
    order = np.argsort(slice_of_event, kind="stable")
    starts = starts_of(np.bincount(slice_of_event, minlength=count))
    events = events.combine_chunks()
    for number in range(count):
        yield roots[slice_of_root[roots] == number].tolist(), events.take(order[starts[number] : starts[number + 1]])
