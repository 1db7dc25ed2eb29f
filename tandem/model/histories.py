"""A user's history, which is all that a request has to read from the store."""

from typing import NamedTuple

import numpy as np

from tandem.cooccurrence.vectors import UserVectors
from tandem.model.index import UNKNOWN
from tandem.numeric.arrays import Array
from tandem.numeric.hashing import distinct_in_order
from tandem.numeric.tiered import Floats, Ints, ShortInts, TinyInts, loop
from tandem.schemas.user_layout import ENTRY, REMOVED, TOMBSTONE


class Events(NamedTuple):
    """Some events of one user, the newest first."""

    items: Array
    times: Array
    ratings: Array  # or for an event with a type, its weight
    types: Array  # each a place among the site's types, from 1. It is 0 for an event without one

    @staticmethod
    def of(entries: Array, item_of: Array) -> "Events":
        """From the store's entries. Those on items that are newer than the snapshot are left out."""
        items = item_of.take(entries["item"], mode="clip")
        events = Events(items, entries["time"], entries["rating"], entries["type"].astype(np.int64))
        return events if items.all() else events.take(items != UNKNOWN)

    def take(self, wanted: Array | slice) -> "Events":
        return Events(*(column[wanted] for column in self))


NO_EVENTS = Events.of(np.zeros(0, ENTRY), np.zeros(1, np.int64))


class History(NamedTuple):
    latest: Events = NO_EVENTS  # one for each item: the time of its latest event, and the weight that it has in all
    events: Events = NO_EVENTS  # with repeats

    @staticmethod
    def of(user: UserVectors, item_of: Array) -> "History":
        """From the row of one user."""
        if not np.count_nonzero((entries := user.entries)["type"]):  # the usual case, in one step
            stored = entries["item"], entries["time"], entries["rating"], entries["change"]
            return History.of_events(Events(*_untyped_events(*stored, item_of)))
        events = Events.of(user.events().entries, item_of)
        if events.types.any():
            return History(Events.of(user.ratings().entries, item_of), events)
        return History.of_events(events)

    @staticmethod
    def of_events(events: Events) -> "History":
        """Where the latest event on each item gives its weight."""
        items, places = distinct_in_order(events.items)
        if len(items) == len(places):
            return History(events, events)
        return History(events.take(np.maximum.accumulate(places).searchsorted(np.arange(len(items)))), events)


@loop
def _untyped_events(
    stored: ShortInts, times: Ints, ratings: Floats, changes: TinyInts, item_of: Ints
) -> tuple[Array, Array, Array, Array]:
    items, kept_times, kept_ratings = (
        np.empty(len(times), np.int64),
        np.empty(len(times), np.int64),
        np.empty(len(times)),
    )
    count = 0
    for at in range(len(times)):
        item = item_of[min(stored[at], len(item_of) - 1)]
        if changes[at] != REMOVED and ratings[at] != TOMBSTONE and item != UNKNOWN:
            items[count], kept_times[count], kept_ratings[count] = item, times[at], ratings[at]
            count += 1
    return items[:count], kept_times[:count], kept_ratings[:count], np.zeros(count, np.int64)
