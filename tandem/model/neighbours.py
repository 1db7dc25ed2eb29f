"""Each item's stored lists: its neighbours, its weights from EASE, and what users opened right after it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from tandem.cooccurrence.measures import MEASURES
from tandem.cooccurrence.neighbours import evidence_needed, similarities
from tandem.model.caches import RowCache
from tandem.model.index import NO_ITEMS
from tandem.model.statistics import LISTED_AT, STORED_AS, USERS, Statistics
from tandem.numeric.arrays import Array
from tandem.numeric.tiered import FloatRows, Ints, ShortInts, loop
from tandem.schemas.item_layout import FITTED, FOLLOWER, ItemLists, neighbour_type

CACHED_LISTS = 50_000
NO_LISTS = ItemLists(b"", b"", b"")


class Edges(NamedTuple):
    """From some items, the seeds, to others. The edges of one seed lie together."""

    seeds: Array  # places in the list of seeds
    items: Array
    weights: Array


NO_EDGES = Edges(NO_ITEMS, NO_ITEMS, np.zeros(0))


@dataclass(frozen=True)
class Neighbours:
    """A list holds its pairs' counts, and their similarities are worked out from the snapshot's totals."""

    statistics: Statistics
    cache: RowCache[int, ItemLists]  # by the store's index
    read: Callable[[list[int]], Sequence[ItemLists]]
    read_row: Callable[[int], bytes]  # all of an item's pairs, laid out as its neighbours are
    fitted_below: int = 0  # items of a lower index in the store were there when EASE was fitted

    def lists(self, items: Array) -> list[ItemLists]:
        table = self.statistics.table
        keys, versions = _keys_and_versions(table.rows, table.row_of, items, self.fitted_below).tolist()
        if 0 not in versions:
            return self.cache.get(keys, versions, self.read)
        found = iter(self.cache.get(list(compress(keys, versions)), list(filter(None, versions)), self.read))
        return [next(found) if version else NO_LISTS for version in versions]

    def read_ahead(self, keys: list[int]) -> None:
        self.lists(self.statistics.item_of.take(keys, mode="clip"))

    def similar(self, items: Array, lists: Sequence[ItemLists]) -> tuple[Edges, Array]:
        """The neighbours that are similar by today's totals, and how many users each shares with its seed."""
        statistics, parameters = self.statistics, self.statistics.parameters
        if parameters.similarity == "binary_cosine":  # the default, in one step
            live, table = [each.live for each in lists], statistics.table
            pairs, sizes = np.frombuffer(b"".join(live), "<i4"), np.fromiter(map(len, live), np.int64, len(live))
            seeds, others, weights, shared = _cosines(items, sizes, pairs, statistics.item_of, table.rows, table.row_of)
            return Edges(seeds, others, weights), shared
        seeds, others, pairs = self._join([each.live for each in lists], neighbour_type(parameters.statistics))
        own, other = statistics.totals_of(items[seeds]), statistics.totals_of(others)
        weights = similarities(pairs, own, other, MEASURES[parameters.similarity], statistics.users)
        if (similar := weights > 0).all():
            return Edges(seeds, others, weights), pairs["users"]
        return Edges(seeds[similar], others[similar], weights[similar]), pairs["users"][similar]

    def nearest(self, items: Array, *, all_pairs: bool = False) -> tuple[Edges, Array]:
        """Like `similar`. With the default measure, a neighbour that few of the item's users share scores less."""
        rows = self.statistics.table.take(items)
        whole = (NO_LISTS._replace(live=self.read_row(int(each))) for each in rows[:, STORED_AS])
        edges, shared = self.similar(items, list(whole) if all_pairs else self.lists(items))
        if self.statistics.parameters.similarity != "binary_cosine":
            return edges, shared
        needed = evidence_needed(rows[edges.seeds, USERS])
        return edges._replace(weights=edges.weights * np.minimum(1, shared / needed)), shared

    def fitted(self, lists: Sequence[ItemLists]) -> Edges:
        """EASE's weights, once a whole fit is committed."""
        if not self.fitted_below:
            return NO_EDGES
        seeds, others, fitted = self._join([each.fitted for each in lists], FITTED)
        return Edges(seeds, others, fitted["weight"].astype(np.float64))

    def followers(self, lists: Sequence[ItemLists]) -> tuple[Edges, Array]:
        """Weighted by how many users ever took the step, and with each step's log trend."""
        seeds, others, followers = self._join([each.followers for each in lists], FOLLOWER)
        return Edges(seeds, others, followers["users"]), followers["log_trend"]

    def _join(self, rows: list[bytes], kind: np.dtype[Any]) -> tuple[Array, Array, Array]:
        """Each element's row and its item, and the rows end to end."""
        joined, sizes = np.frombuffer(b"".join(rows), kind), np.fromiter(map(len, rows), np.int64, len(rows))
        return *_rows_and_items(sizes, kind.itemsize, joined["item"], self.statistics.item_of), joined


@loop
def _keys_and_versions(rows: FloatRows, row_of: ShortInts, items: Ints, fitted_below: int) -> Array:
    """The version of an item without lists is 0."""
    found = np.empty((2, len(items)), np.int64)
    for at in range(len(items)):
        row = row_of[min(items[at], len(row_of) - 1)]
        found[0, at] = rows[row, STORED_AS]
        found[1, at] = rows[row, LISTED_AT] + fitted_below if rows[row, LISTED_AT] else 0
    return found


@loop
def _rows_and_items(sizes: Ints, width: int, stored: ShortInts, item_of: Ints) -> tuple[Array, Array]:
    rows, items, end = np.empty(len(stored), np.int64), np.empty(len(stored), np.int64), 0
    for row in range(len(sizes)):
        for _ in range(sizes[row] // width):
            rows[end], items[end] = row, item_of[min(stored[end], len(item_of) - 1)]
            end += 1
    return rows, items


@loop
def _cosines(
    items: Ints, sizes: Ints, pairs: ShortInts, item_of: Ints, rows: FloatRows, row_of: ShortInts
) -> tuple[Array, Array, Array, Array]:
    """`pairs` has an item and its shared users for each neighbour, and `sizes` the bytes of each seed's list."""
    room, last = len(pairs) // 2, len(row_of) - 1
    seeds, others, shared = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room, np.int32)
    weights, count, first = np.empty(room), 0, 0
    for seed in range(len(items)):
        own_users, end = rows[row_of[min(items[seed], last)], USERS], first + sizes[seed] // 4
        for at in range(first, end, 2):
            other = item_of[min(pairs[at], len(item_of) - 1)]
            product = own_users * rows[row_of[min(other, last)], USERS]
            if product > 0 and pairs[at + 1] > 0:
                seeds[count], others[count], shared[count] = seed, other, pairs[at + 1]
                weights[count] = pairs[at + 1] / math.sqrt(product)
                count += 1
        first = end
    return seeds[:count], others[:count], weights[:count], shared[:count]
