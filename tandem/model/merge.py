"""Merging events into user vectors. The result depends on the set of events alone, not on order or batching."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tandem.errors import DamagedError, LeaseLostError
from tandem.model.arrays import Array, owners_of, starts_of
from tandem.model.compiled import compiled, inlined
from tandem.model.ledger import Ledger
from tandem.model.vectors import ADDED, ENTRY, FORGET, KEPT, REMOVED, TOMBSTONE, UserVectors
from tandem.schemas.heads import Shape


def merge(stored: UserVectors, events: pa.Table, ledger: Ledger, shape: Shape, epoch: int) -> UserVectors:
    """`stored` with `events` merged in, and new users at the end. Users without events stay as they are.

    A user who has already seen `epoch` is first put back to how they were, so a retry gives the same result.
    """
    if (stored.epochs > epoch).any():
        raise LeaseLostError("Another writer has stored a later epoch.")
    if len(stored.entries) and not FORGET <= stored.entries["item"].min() <= stored.entries["item"].max() < len(ledger):
        raise DamagedError("A stored user names an item that the ledger lacks. Run `tandem rebuild`.")
    ids = pa.chunked_array([pa.array(stored.ids, pa.string()), *events["user"].chunks]).combine_chunks()
    coded = ids.dictionary_encode()
    users = coded.indices.to_numpy()[len(stored.ids) :]
    new_ids = coded.dictionary[len(stored.ids) :].to_pylist()

    starts = np.concatenate([stored.starts, np.full(len(new_ids), stored.starts[-1])])
    epochs = np.concatenate([stored.epochs, np.zeros(len(new_ids), np.int64)])
    event_counts = np.bincount(users, minlength=len(epochs))
    starts, entries = _merge(
        starts,
        stored.entries,
        epochs == epoch,
        starts_of(event_counts),
        np.argsort(users, kind="stable"),
        _entries(events, ledger),
        *ledger.id_bytes(),
        shape.horizon,
        shape.max_per_user,
    )
    return UserVectors(stored.ids + new_ids, np.where(event_counts > 0, epoch, epochs), starts, entries)


def to_events(vectors: UserVectors, item_ids: pa.Array) -> pa.Table:
    """The fewest events that give these vectors."""
    vectors = vectors.standing()
    items, ratings, times = (np.ascontiguousarray(vectors.entries[field]) for field in ("item", "rating", "time"))
    ops = np.where(items == FORGET, 2, ratings == TOMBSTONE)
    return pa.table(
        {
            "op": pa.array(["rate", "delete", "forget"]).take(ops),
            "user": pa.array(vectors.ids, pa.string()).take(owners_of(vectors.starts)),
            "item": item_ids.take(pa.array(items, mask=items == FORGET)),
            "rating": np.where(ops == 0, ratings, 1.0),
            "time": times,
            "arrival": times,
        }
    )


def _entries(events: pa.Table, ledger: Ledger) -> Array:
    items = events["item"].combine_chunks().dictionary_encode()
    indexes = np.append(ledger.indexes(items.dictionary.to_pylist()), FORGET)
    entries = np.empty(len(events), ENTRY)
    entries["item"] = indexes[items.indices.fill_null(-1).to_numpy()]
    entries["time"] = events["time"].to_numpy()
    entries["rating"] = pc.if_else(pc.equal(events["op"], "rate"), events["rating"], TOMBSTONE).to_numpy()
    entries["change"] = ADDED
    return entries


@compiled
def _merge(
    starts: Array,
    stored: Array,
    undo: Array,
    event_starts: Array,
    event_order: Array,
    events: Array,
    id_starts: Array,
    id_bytes: Array,
    horizon: int,
    limit: int,
) -> tuple[Array, Array]:
    merged = np.empty(len(stored) + len(events) + 1, stored.dtype)  # the last is a spare, for sorting
    merged_starts = np.zeros(len(starts), np.int64)
    winner = np.full(len(id_starts), -1, np.int64)  # by item, its place in `merged`; FORGET's is the last
    end = 0
    for user in range(len(starts) - 1):
        first = end
        touched = event_starts[user] < event_starts[user + 1]
        absent = ADDED if undo[user] else REMOVED
        for at in range(starts[user], starts[user + 1]):
            if not touched or stored[at].change != absent:
                merged[end] = stored[at]
                if touched:
                    merged[end].change = KEPT
                    winner[stored[at].item] = end
                end += 1
        for at in event_order[event_starts[user] : event_starts[user + 1]]:
            event = events[at]
            rival = winner[event.item]
            if rival >= first and (merged[rival].time, merged[rival].rating) >= (event.time, event.rating):
                continue
            if rival >= first and merged[rival].change == ADDED:
                merged[rival] = event
                continue
            if rival >= first:
                merged[rival].change = REMOVED
            merged[end] = event
            winner[event.item] = end
            end += 1
        if touched:
            forgotten = max(horizon, merged[winner[FORGET]].time) if winner[FORGET] >= first else horizon
            for at in range(first, end):
                winner[merged[at].item] = -1
            _sort_newest_first(merged, first, end, id_starts, id_bytes)
            end = _cut(merged, first, end, forgotten, limit)
        merged_starts[user + 1] = end
    return merged_starts, merged[:end]


@inlined
def _cut(entries: Array, first: int, end: int, forgotten: int, limit: int) -> int:
    """Remove what is forgotten or beyond the limit. The forget itself always stays, and takes up no room."""
    standing, kept = 0, first
    for at in range(first, end):
        entry = entries[at]
        if entry.change != REMOVED and entry.item != FORGET:
            standing += 1
            if entry.time <= forgotten or standing > limit:
                if entry.change == ADDED:
                    continue
                entry.change = REMOVED
        entries[kept] = entry
        kept += 1
    return kept


@inlined
def _sort_newest_first(entries: Array, first: int, end: int, id_starts: Array, id_bytes: Array) -> None:
    """Shell's sort: in place, and quick on the short, nearly sorted runs that most users have."""
    spare = len(entries) - 1
    gap = 1
    while gap < (end - first) // 3:
        gap = 3 * gap + 1
    while gap > 0:
        for at in range(first + gap, end):
            entries[spare] = entries[at]
            time, item = entries[spare].time, entries[spare].item
            hole = at
            while hole - gap >= first:
                other = entries[hole - gap]
                if time < other.time or (
                    time == other.time and not _id_is_later(item, other.item, id_starts, id_bytes)
                ):
                    break
                entries[hole] = other
                hole -= gap
            entries[hole] = entries[spare]
        gap //= 3


@compiled
def _id_is_later(item: int, other: int, id_starts: Array, id_bytes: Array) -> bool:
    if item == FORGET or other == FORGET:
        return item > other
    length, other_length = id_starts[item + 1] - id_starts[item], id_starts[other + 1] - id_starts[other]
    for at in range(min(length, other_length)):
        byte, other_byte = id_bytes[id_starts[item] + at], id_bytes[id_starts[other] + at]
        if byte != other_byte:
            return bool(byte > other_byte)
    return bool(length > other_length)
