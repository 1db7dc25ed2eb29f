"""How strongly the user's items lead to the item."""

from math import log

import numpy as np

from tandem.model.trend import ALL_TIME, HOUR_1
from tandem.numeric.arrays import Array
from tandem.numeric.tiered import FloatRows, Ints, Matrix, ShortFloatRows, loop
from tandem.ranking import links as signal
from tandem.ranking.candidates import Candidates
from tandem.ranking.components import Values, feature
from tandem.ranking.links import Links
from tandem.ranking.sources import FOR_NEWS, blends_of, mixes


@feature(
    "near the last item",
    "near recent items",
    "near recent items, beside the best",
    "near recent items, for its share",
    "near all items",
    "near all items, for its size",
    "share of items that list it",
    "near the nearest item",
    "share of recent items' users",
    "users shared with the last item",
    "catalogue blend",
    "news blend",
    "news blend, beside the best",
)
def near(each: Candidates) -> Values:
    """The best is that of the user's neighbours, whether or not the rules allow it."""
    links, mixed = each.context.shared(Links), each.context.shared(mixes)
    return _near(links.near, mixed, each.link_rows, each.counts, each.trend, each.statistics.orders)


@feature(
    "followed the last item lately",
    "followed recent items lately",
    "followed the last item ever",
    "followed recent items",
    "followed the last item, for its trend",
)
def followed(each: Candidates) -> Values:
    return _followed(each.context.shared(Links).followed, each.link_rows, each.trend)


@feature("EASE")
def ease(each: Candidates) -> Values:
    return np.asarray(each.context.shared(Links).ease[each.link_rows])


@feature("text")
def text(each: Candidates) -> Values:
    return np.asarray(each.context.shared(Links).text[each.link_rows])


@loop
def _near(
    near: FloatRows, mixed: Matrix, rows: Ints, counts: ShortFloatRows, trend: FloatRows, orders: FloatRows
) -> Array:
    best_recent = best_for_news = 0.0
    for row in range(mixed.shape[1]):
        if near[row, signal.NEAR_RECENT] > 0:
            best_recent = max(best_recent, near[row, signal.NEAR_RECENT])
            best_for_news = max(best_for_news, mixed[FOR_NEWS, row])
    values, best_recent, best_for_news = np.empty((len(rows), 13)), log(best_recent + 0.003), log(best_for_news + 1e-9)
    for at in range(len(rows)):
        own = near[rows[at]]
        for_catalogue, for_news, _ = blends_of(own, counts[:, at], orders)
        recent, every = log(own[signal.NEAR_RECENT] + 0.003), log(own[signal.NEAR_ALL] + 0.001)
        values[at] = (
            log(own[signal.NEAR_LAST] + 0.003),
            recent,
            recent - best_recent,
            recent - trend[ALL_TIME, at] / 2,
            every,
            every - log(np.float64(counts[ALL_TIME, at]) + 1) / 2,
            own[signal.LISTED_BY],
            log(own[signal.NEAREST] + 0.003),
            log(own[signal.SHARED_RECENT] + 0.001),
            log(own[signal.SHARED_LAST] + 0.3),
            log(for_catalogue + 1e-4),
            log(for_news + 1e-9),
            log(for_news + 1e-9) - best_for_news,
        )
    return values.T


@loop
def _followed(followed: FloatRows, rows: Ints, trend: FloatRows) -> Array:
    values = np.empty((len(rows), 5))
    for at in range(len(rows)):
        own = followed[rows[at]]
        last, recent = log(own[signal.LAST_LATELY] + 0.002), log(own[signal.RECENT_LATELY] + 0.002)
        last_ever, recent_ever = log(own[signal.LAST_EVER] + 0.3), log(own[signal.RECENT_EVER] + 0.002)
        values[at] = last, recent, last_ever, recent_ever, last - trend[HOUR_1, at]
    return values.T
