"""The items that are worth scoring, and their features. Learning and serving both get them from here."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tandem.model.index import NO_ITEMS
from tandem.numeric.arrays import Array
from tandem.numeric.hashing import distinct_in_order, places_in
from tandem.numeric.tiered import Floats, Ints, Matrix, ShortFloatRows, loop, loop_helper
from tandem.once import once
from tandem.ranking.components import Source
from tandem.ranking.context import Context
from tandem.ranking.links import Links
from tandem.schemas.rules import MOST_ITEMS
from tandem.schemas.times import SECOND

MINUTE = 60 * SECOND


class Candidates:
    """What a feature is given: the `items`, the `context` of the query, and figures that several features share."""

    def __init__(self, context: Context, items: Array) -> None:
        self.context, self.items = context, items
        self.statistics = context.statistics
        self._retrieved: list[tuple[Source, Array, Array]] = []

    @staticmethod
    def retrieve(context: Context, sources: Sequence[str]) -> "Candidates":
        """The best of each source that the rules allow, unless the query itself says which items are to be ranked."""
        selection, retrieved = context.selection, []
        if selection.only is not None:
            return Candidates(context, selection.only[selection.allows(selection.only)][:MOST_ITEMS])
        plan = context.components.sources_for(tuple(sources))
        found = [(source, rows, *each) for source, rows in plan if len((each := source.retrieve(context))[0])]
        items = np.concatenate([NO_ITEMS, *(each[2] for each in found)])
        factors, end = selection.boosted(items, selection.allows(items).astype(np.float64)), 0
        for source, rows, own, scores in found:
            scores, first, end = np.array(scores, np.float64, ndmin=2, copy=None), end, end + len(own)
            retrieved.append((source, *_best_of_each(own, scores, rows, factors[first:end], source.most)))
        candidates = Candidates(
            context, distinct_in_order(np.concatenate([NO_ITEMS, *(each[1] for each in retrieved)]))[0]
        )
        candidates._retrieved = retrieved
        return candidates

    @once
    def found_by(self) -> dict[str, Array]:
        """Each source's items, if it gave any."""
        return {
            source.names[row]: items[rows == row]
            for source, items, rows in self._retrieved
            for row in dict.fromkeys(rows.tolist())
        }

    def features(self, names: tuple[str, ...]) -> Array:
        """A row for each named feature, and a column for each candidate."""
        features, wanted, count = self.context.components.features_for(names)
        rows, end = np.empty((count, len(self.items)), np.float32), 0
        for each in features:
            values: Any = each.compute(self)
            first, end = end, end + len(each.names)
            if isinstance(values, tuple):
                for row, own in enumerate(values, first):
                    rows[row] = own
            else:
                rows[first:end] = values
        return _finite(rows, wanted)

    @property
    def ids(self) -> list[str]:
        return self.context.snapshot.index.names(self.items)

    @once
    def rows(self) -> Array:
        return self.statistics.table.take(self.items)

    @once
    def counts(self) -> Array:
        """A row for each of the statistics' counts."""
        return self.statistics.counts(self.rows)

    @once
    def log_counts(self) -> Array:
        return np.log(self.counts + 0.02)

    @once
    def trend(self) -> Array:
        """The logarithm of each count as a share of the site's."""
        return np.asarray(self.log_counts - self.statistics.log_totals)

    @once
    def appeared(self) -> Array:
        """NaN if that is not known."""
        return self.context.snapshot.first_seen(self.items, self.rows)

    @once
    def link_rows(self) -> Array:
        return places_in(self.context.shared(Links).items, self.items)


@loop_helper
def log_minutes(span: float) -> float:
    """A span that is negative or NaN counts as 0."""
    return math.log(span / MINUTE + 1) if span > 0 else 0.0


@loop
def _best_of_each(items: Ints, scores: Matrix, rows: Ints, factors: Floats, most: int) -> tuple[Array, Array]:
    """For each of some rows, the items with the `most` highest products above 0. Of equals, the first are taken."""
    best, of_row, end = np.empty(len(rows) * most + 1, np.int64), np.empty(len(rows) * most, np.int64), 0
    values = np.empty(most + 1)
    for row in rows:
        count, cut = 0, 0.0
        for place in range(len(items)):
            value = scores[row, place] * factors[place]
            if value > cut:
                at = count
                while at and values[at - 1] < value:
                    values[at], best[end + at] = values[at - 1], best[end + at - 1]
                    at -= 1
                values[at], best[end + at], count = value, items[place], min(most, count + 1)
                cut = values[most - 1] if count == most else 0.0
        of_row[end : end + count] = row
        end += count
    return best[:end], of_row[:end]


@loop
def _finite(rows: ShortFloatRows, wanted: Ints) -> Array:
    """Some of the rows, with 0 for NaN and a large number for infinity."""
    values = np.empty((len(wanted), rows.shape[1]), np.float32)
    for row in range(len(wanted)):
        own = rows[wanted[row]]
        for at in range(len(own)):
            values[row, at] = own[at] if abs(own[at]) < np.inf else 0 if np.isnan(own[at]) else np.sign(own[at]) * 1e9
    return values
