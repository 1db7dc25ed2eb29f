"""Replacing the journal up to a cut with the fewest events that give the same state.

This is when a forgotten user's ratings leave the disk.
"""

import functools
from collections.abc import Iterator

import pyarrow as pa
from msgspec.structs import replace

from tandem.engine.batches import Batch
from tandem.engine.folders import write_parquet
from tandem.engine.journal import Entry, Journal, Label
from tandem.model.arrays import Shard
from tandem.model.ledger import Ledger
from tandem.model.merge import merge, to_events
from tandem.model.vectors import no_users
from tandem.schemas.heads import Generation, RatingsHead, Shape
from tandem.schemas.journal import RATINGS
from tandem.store.base import Store
from tandem.store.ledger import StoredLedger
from tandem.store.users import UserTable
from tandem.streaming.users import slices

UNLIMITED = 2**62


def compact(journal: Journal, last: Entry, events: Batch, ledger: Ledger, rebuilt: Generation) -> Entry:
    """The new files are published before the old are removed."""
    shape = replace(rebuilt.shape, max_per_user=UNLIMITED)  # so that raising the limit can bring ratings back
    winners = events.by_user(functools.partial(_winners, ledger, shape), RATINGS)
    compaction = Entry.compacting(last.name)
    journal.write(compaction, winners, replace(journal.label(last), horizon=shape.horizon), 0)
    journal.remove_before(compaction)
    return compaction


def journal_from_store(journal: Journal, store: Store, head: RatingsHead) -> None:
    """Begin a lost journal again from the stored user vectors. Only for the lease holder."""
    generation = head.generation
    assert generation is not None
    ids = pa.array(StoredLedger(store, generation.name).follow(generation).ids, pa.string())
    compaction = Entry.compacting(generation.entry)
    for number, vectors in enumerate(UserTable(store, generation.name)):
        events = to_events(vectors.as_of(generation.epoch), ids)
        write_parquet(journal.folder / compaction.parts, f"part-{number:05}.parquet", events)
    journal.publish(compaction, RATINGS.empty_table(), Label(head.position, generation.shape.horizon))


def _winners(ledger: Ledger, shape: Shape, shard: Shard, events: pa.Table) -> Iterator[pa.Table]:
    ids = pa.array(ledger.ids, pa.string())
    for _, some in slices(shard, events):
        yield to_events(merge(no_users(), some, ledger, shape, epoch=1), ids)
