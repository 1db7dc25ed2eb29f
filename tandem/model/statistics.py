"""What a snapshot knows of each item's events, and of the site's as a whole.

Trend fades, so each commit changes every item's figures. They are therefore worked out only for the items that a list
asks about. Each order that lists are filled from keeps a short head, which a commit updates from the items it changed.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from tandem.cooccurrence.item_statistics import TREND_COLUMNS, Changes, has_clicks
from tandem.cooccurrence.measures import Item
from tandem.cooccurrence.pace import Pace
from tandem.cooccurrence.pair_statistics import UNIT, from_square_units
from tandem.model.index import NO_ITEMS, ItemIndex, pieces, sorted_distinct
from tandem.model.rating_scale import RatingScale, rating_scale
from tandem.model.trend import ALL_TIME, BY_PACE, COUNTS, PRIOR, half_lives_of, orders_of, prior_of
from tandem.numeric.arrays import Array, best_first
from tandem.numeric.tiered import FloatRows, Floats, loop
from tandem.numeric.versioned import Table
from tandem.once import once
from tandem.schemas import item_layout as stored
from tandem.schemas.parameters import ModelParameters

# An item's row: the four totals of `Item`, its events with repeats, when it was first rated, when its stored lists were
# last written, its index in the store, its ratings up to 1, and for each of `COUNTS` but the last a natural log trend.
USERS, TOTAL, ABSOLUTE, SQUARES, EVENTS, APPEARED, LISTED_AT, STORED_AS, LOW_RATINGS, FIRST_LOG_TREND = range(10)
NO_EVENTS = [0, 0, 0, 0, 0, np.nan, 0, -1, 0, *[-np.inf] * ALL_TIME]
_STORED_TRENDS = np.r_[TREND_COLUMNS[: len(stored.HALF_LIVES) + 2], stored.TYPE_TRENDS]

HEAD = 2048
SHARE_PER_PASS = 0.5  # All items are looked at again once there have been this many changes for each.


class Head(NamedTuple):
    items: Array
    scores: Array


@dataclass(frozen=True)
class Statistics:
    parameters: ModelParameters
    table: Table
    item_of: Array  # by the store's index. The last element stands for items that are newer than the snapshot
    rates: Array  # for each log trend, by how much a microsecond raises it
    now: int = 0  # the site's clock
    users: int = 0
    pace: Pace = Pace("unknown")  # noqa: RUF009
    half_life: int = 0  # that was learned for the site's trend
    scale: RatingScale = RatingScale()  # noqa: RUF009
    repeat_share: float = 0  # of the events, those on an item that the user has had
    totals: Array = field(default_factory=lambda: np.zeros(COUNTS))  # of the counts, over all items
    orders: Array = field(default_factory=lambda: np.zeros((COUNTS, 0)))  # each a weighted sum of the counts
    heads: tuple[Head, ...] = ()
    passes: int = 0
    changes: int = 0  # since the last pass

    @staticmethod
    def empty(parameters: ModelParameters, passes: int = 0) -> "Statistics":
        rates = np.log(2) / half_lives_of(parameters)
        return Statistics(parameters, Table.empty(NO_EVENTS), np.zeros(1, np.int64), rates, passes=passes)._headed()

    def __len__(self) -> int:
        return len(self.item_of) - 1

    @once
    def log_totals(self) -> Array:
        return np.asarray(np.log(self.totals[:, None] + 1))

    def counts(self, rows: Array) -> Array:
        """For each of `COUNTS`, the users of some rows of `table`, halved for every half-life since."""
        counts = _log_counts(rows, self.now, self.rates)
        np.exp(logs := counts[:ALL_TIME], logs)  # NumPy takes many powers at once, and a compiled loop does not.
        return counts

    def scores(self, order: int, items: Array) -> Array:
        """In one of the orders, as a share of the best item's."""
        return self.scores_of(order, self.counts(self.table.take(items)))

    def scores_of(self, order: int, counts: Array) -> Array:
        if order == PRIOR:
            return prior_of(self.orders[:, BY_PACE] @ counts, counts[ALL_TIME], self.pace)
        return np.asarray(self.orders[:, order] @ counts)

    def totals_of(self, items: Array) -> Item:
        if self.parameters.statistics == 1:
            users = self.table.column(USERS, items)
            return Item(users, users, users, users)
        return Item(*self.table.take(items)[:, :EVENTS].T)

    def after(self, changes: Sequence[Changes], index: ItemIndex, half_life: int) -> "Statistics":
        """The statistics once the writer's have changed. The items that changed must include all new ones."""
        later, item_of, table, totals = self, self.item_of, self.table, np.zeros(COUNTS)
        if new := [index.add(ids) for each in changes for ids in each.new_ids if ids]:
            item_of = np.concatenate([item_of[:-1], *new, item_of[-1:]])
        for last in changes[-1:]:
            later = replace(self, item_of=item_of, now=last.clock, users=last.users, pace=last.pace)
        changed = sorted_distinct(np.concatenate([NO_ITEMS, *(each.items for each in changes)]))
        items, rows = item_of[changed], np.empty((len(changed), len(NO_EVENTS)))
        for each in changes:
            for some in pieces(len(each.items)):
                places = changed.searchsorted(each.items[some])
                rows[places] = _rows_of(each.items[some], each.columns[:, some], changes[-1].now)
        for some in pieces(len(changed)):
            totals += _summed(later.counts(rows[some])) - _summed(later.counts(table.take(items[some])))
        totals += self.totals * np.exp(np.append(min(0, self.now - later.now) * self.rates, 0))
        later = replace(
            later,
            table=table.with_rows(items, rows),
            totals=totals.clip(0),
            half_life=half_life,
            changes=self.changes + len(items),
        )
        if (
            len(later) > HEAD
            and later.changes < SHARE_PER_PASS * len(later)
            and self.now <= later.now
            and (self.half_life, self.pace.kind) == (half_life, later.pace.kind)
        ):
            return later._headed(np.concatenate([items, *(head.items for head in self.heads)]))
        return replace(later, passes=self.passes + 1, changes=0)._with_scale()._headed()

    def _with_scale(self) -> "Statistics":
        items = self.item_of[:-1]
        users, events, low = (self.table.column(each, items) for each in (USERS, EVENTS, LOW_RATINGS))

        def totals_at(places: Array) -> Item:
            return Item(*self.table.take(items[places])[:, :EVENTS].T)

        scale = rating_scale(users, totals_at, has_clicks(users, low), self.parameters)
        repeat_share = max(0.0, 1 - float(users.sum() / events.sum())) if events.any() else 0.0
        return replace(self, scale=scale, repeat_share=repeat_share)

    def _headed(self, among: Array | None = None) -> "Statistics":
        """With the heads chosen anew among some items, or among all."""
        items = sorted_distinct(self.item_of[:-1] if among is None else among)
        counts = [self.counts(self.table.take(items[some])) for some in pieces(len(items))]
        totals = sum(map(_summed, counts), np.zeros(COUNTS)) if among is None else self.totals
        orders = orders_of(self.parameters, self.pace, self.half_life, totals)
        highest = np.max([(orders.T @ each).max(axis=1, initial=1e-30) for each in counts], axis=0)
        scored = replace(self, totals=totals, orders=orders / highest)
        heads = (
            Head(*best_first(items, np.concatenate([scored.scores_of(order, each) for each in counts]), HEAD))
            for order in (*range(orders.shape[1]), PRIOR)
        )
        return replace(scored, heads=tuple(heads))


def _summed(counts: Array) -> Array:
    return np.asarray(counts.sum(axis=1, dtype=np.float64))


def _rows_of(stored_as: Array, columns: Array, now: int) -> Array:
    users, total, absolute, high, low = columns[stored.TOTALS]
    totals = users, total / UNIT, absolute / UNIT, from_square_units(high, low)
    appeared = np.where(columns[stored.FIRST_RATED_AT] <= now, columns[stored.FIRST_RATED_AT], np.nan)
    listed_at = np.maximum(columns[stored.LISTED_AT], columns[stored.FOLLOWED_AT])
    others = columns[stored.EVENTS], appeared, listed_at, stored_as, columns[stored.LOW_RATINGS]
    return np.array([*totals, *others, *np.log(2) * columns[_STORED_TRENDS].view(np.float64)]).T


@loop
def _log_counts(rows: FloatRows, now: int, rates: Floats) -> Array:
    """It works on whole columns, and so is quick for all items even when it is not compiled."""
    counts = np.empty((COUNTS, len(rows)), np.float32)
    counts[ALL_TIME] = rows[:, USERS]
    # NumPy is many times slower at powers that underflow. Only an item without users gets a count of exactly 0.
    most = np.full(len(rows), 80.0)
    most[counts[ALL_TIME] == 0] = -np.inf
    for count in range(ALL_TIME):
        counts[count] = np.minimum(np.maximum(rows[:, FIRST_LOG_TREND + count] - now * rates[count], -80.0), most)
    return counts
