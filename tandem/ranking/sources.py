"""Tandem's own sources of candidates. A ranker keeps those that gave it anything while it learned."""

import math

import numpy as np

from tandem.model.index import NO_ITEMS
from tandem.model.trend import ALL_TIME, BY_PACE, CATALOGUE_PRIOR, FAST, FIRST_TYPE_ORDER, SHRINKAGE, SLOW, TREND
from tandem.numeric.arrays import Array
from tandem.numeric.tiered import FloatRows, Floats, ShortFloatRows, loop, loop_helper
from tandem.ranking import links as signal
from tandem.ranking.components import PER_SOURCE, Retrieved, source
from tandem.ranking.context import Context
from tandem.ranking.links import Links, alike_items, summed_likeness
from tandem.ranking.orders import best
from tandem.ranking.repeats import BY_PLACE, DECAYED, repeats_of
from tandem.schemas.user_layout import NO_TYPE

NOTHING = NO_ITEMS, np.zeros(0)
FOR_NEWS = 2  # a row of `mixes`


def order_of(context: Context) -> int:
    """The trend of the wanted type of event if it has one, and otherwise the site's."""
    parameters = context.statistics.parameters
    if context.type != NO_TYPE and (name := parameters.types[context.type - 1]) in parameters.trend_types:
        return FIRST_TYPE_ORDER + parameters.trend_types.index(name)
    return BY_PACE if context.query.scoring == "blend" else TREND


def mixes(context: Context) -> Array:
    """A row for each of the sources in `linked`, and a column for each linked item."""
    links = context.shared(Links)
    return _mixes(links.near, links.followed, links.ease, links.text, links.counts, context.statistics.orders)


@source("fast trend")
def fast_trend(context: Context) -> Retrieved:
    return best(context.selection, FAST, PER_SOURCE)


@source("slow trend")
def slow_trend(context: Context) -> Retrieved:
    return best(context.selection, SLOW, PER_SOURCE)


@source("the site's trend")
def site_trend(context: Context) -> Retrieved:
    return best(context.selection, order_of(context), PER_SOURCE)


@source(
    "neighbours of recent items",
    "neighbours of the whole history",
    "recent neighbours times fast trend",
    "all neighbours times slow trend",
    "transitions",
    "EASE",
    "text",
)
def linked(context: Context) -> Retrieved:
    return context.shared(Links).items, context.shared(mixes)


@source("own latest items", "own most frequent items", most=50)
def own_items(context: Context) -> Retrieved:
    if not context.offers_own:
        return NOTHING
    repeats = context.shared(repeats_of)
    return repeats.items, repeats.table[[BY_PLACE, DECAYED]]


@source("alike items", "trend among alike items", "new alike items", most=25)
def alike(context: Context) -> Retrieved:
    if not context.snapshot.catalogue.names:
        return NOTHING
    items, likeness = context.shared(alike_items), context.shared(summed_likeness)
    counts = context.statistics.counts(context.statistics.table.take(items))
    trend, is_new = context.statistics.scores_of(TREND, counts), counts[ALL_TIME] == 0
    return items, np.array([likeness * (1 + 0.01 * trend) * ~is_new, likeness**2 * trend, likeness * is_new])


@loop_helper
def blends_of(near: Array, counts: Array, orders: Array) -> tuple[float, float, float]:
    """From one item's signals and counts: a mix that suits a catalogue, one that suits news, and its slow trend."""
    fast = slow = 0.0
    for count in range(len(counts)):
        fast, slow = fast + orders[count, FAST] * counts[count], slow + orders[count, SLOW] * counts[count]
    users = np.float64(counts[ALL_TIME])
    for_catalogue = (near[signal.VOTES] + CATALOGUE_PRIOR * slow) * users / (users + SHRINKAGE)
    return for_catalogue, (near[signal.NEAR_RECENT] + 0.003) * fast / math.sqrt(max(users, 1.0)), slow


@loop
def _mixes(
    near: FloatRows, followed: FloatRows, ease: Floats, text: Floats, counts: ShortFloatRows, orders: FloatRows
) -> Array:
    scores = np.empty((counts.shape[1], 7))
    for at in range(len(scores)):
        for_catalogue, for_news, slow = blends_of(near[at], counts[:, at], orders)
        recent, every = near[at, signal.NEAR_RECENT], near[at, signal.NEAR_ALL]
        steps = followed[at, signal.LAST_LATELY] + followed[at, signal.RECENT_EVER]
        scores[at] = recent, for_catalogue, for_news, every * slow, steps, ease[at], text[at]
    return scores.T
