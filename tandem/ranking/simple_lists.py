"""Lists that need no model. They fill other lists, and each serves a kind of question on which no ranker beats it."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from tandem.errors import InputError
from tandem.model.trend import FIRST_TYPE_ORDER
from tandem.numeric.arrays import Array
from tandem.numeric.hashing import distinct_in_order
from tandem.ranking import orders
from tandem.ranking.context import Context
from tandem.ranking.links import SEEDS
from tandem.ranking.picks import BY_RATINGS, Pick, Ranked, Terms, in_order
from tandem.ranking.repeats import DECAYED, LAST_PLACE, TIMES, repeats_of
from tandem.ranking.sources import order_of
from tandem.schemas.user_layout import NO_TYPE


def trending(context: Context) -> Ranked:
    if context.query.kind == "trending" and context.type != NO_TYPE and order_of(context) < FIRST_TYPE_ORDER:
        kept = ", ".join(context.statistics.parameters.trend_types)
        raise InputError(f"Only the weightiest types of event have a trend of their own. These are {kept}.")
    return Ranked(itertools.chain(by_trend(context, order_of(context)), unrated(context)))


def recent(context: Context) -> Ranked:
    """The user's own items, the latest first, and then their neighbours."""
    own = context.shared(repeats_of)
    scores = (own.table[TIMES] > 0) / (1 + own.table[LAST_PLACE])
    return _own_first(context, scores[:-1], summed_similar(context))


def frequent(context: Context) -> Ranked:
    """The user's own items, the most often taken lately first, and then what trends."""
    return _own_first(context, context.shared(repeats_of).table[DECAYED, :-1], trending(context))


def summed_similar(context: Context) -> Ranked:
    """The similar items of those on the page, or of the user's last ones, with their scores added up."""
    seeds = context.seeds.items[: min(SEEDS, max(1, context.seeds.last))]
    edges, _ = context.snapshot.neighbours.nearest(seeds)
    items, places = distinct_in_order(edges.items)
    picks = context.picks(items, np.bincount(places, edges.weights, len(items)))
    terms = Terms(BY_RATINGS, seeds[edges.seeds], edges.items, edges.weights)
    return Ranked(filled(picks, trending(context).picks), lambda _: [terms])


def by_trend(context: Context, order: int) -> Iterator[Pick]:
    return in_order(orders.walk(context.selection, order), context.snapshot.index.ids, "trending")


def unrated(context: Context) -> Iterator[Pick]:
    """The items that nobody has rated, the newest first."""
    if context.selection.only is None and context.snapshot.catalogue.names:
        for pick in in_order(orders.newest(context.selection), context.snapshot.index.ids):
            yield Pick(0.0, pick.item, "newest")


def filled(picks: Iterable[Pick], others: Iterable[Pick]) -> Iterator[Pick]:
    """The picks, and after them the others, with their scores scaled down so that the scores keep falling."""
    last, scale = None, 0.0
    for last in picks:
        yield last
    for pick in others:
        scale = scale or (min(1.0, last.score / pick.score / 2) if last and pick.score else 1.0)
        yield pick._replace(score=pick.score * scale)


def _own_first(context: Context, scores: Array, others: Ranked) -> Ranked:
    own = context.shared(repeats_of)
    picks = filled(context.picks(own.items, scores), others.picks)
    return Ranked(picks, lambda picked: [own.terms(1e9 * scores), *others.terms(picked)])
