"""An item's neighbours: by who rated both, by what they say, and by their attributes."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from tandem.model.content import alike, likeness
from tandem.model.neighbours import Neighbours
from tandem.model.trend import TREND
from tandem.numeric.arrays import Array
from tandem.ranking.context import Context
from tandem.ranking.picks import Pick, Ranked, in_order
from tandem.ranking.simple_lists import filled
from tandem.ranking.text_neighbours import TextNeighbours

REACH = 2000
POPULARITY = 0.05  # Of items that are about as alike, the more popular comes first.


def similar(context: Context) -> Ranked:
    """Without `by` or a type, what shared users give is filled by text and attributes, so a new item has a list too."""
    query, snapshot = context.query, context.snapshot
    own = snapshot.index.find(query.ids)
    if query.by == "text":
        by_text = TextNeighbours(context)
        return Ranked(by_text.picks(), describe=by_text.describe)
    pairs = snapshot.neighbours if query.filters.type is None else snapshot.pairs_of(query.filters.type)
    details: dict[int, dict[str, Any]] = {}
    picks = _by_users(context, pairs, own, details)
    if query.by is None and query.filters.type is None and snapshot.catalogue.names:
        picks = filled(filled(picks, _by_text(context, details)), _by_attributes(context, own, details))
    return Ranked(picks, describe=lambda items: [details.get(item, {}) for item in items])


def _by_users(context: Context, pairs: Neighbours, own: Array, details: dict[int, dict[str, Any]]) -> Iterator[Pick]:
    """The stored list has only the best pairs. The whole row is read if a filter has left too few of those."""
    for all_pairs in (False, True):
        (_, items, scores), shared = pairs.nearest(own, all_pairs=all_pairs)
        users = dict(zip(items.tolist(), shared.tolist(), strict=True))
        for pick in _exactly(context, items, scores):
            details.setdefault(pick.item, {"users": users[pick.item]})
            yield pick
        if not context.selection.has_filter or len(items) < pairs.statistics.parameters.neighbours:
            return


def _by_text(context: Context, details: dict[int, dict[str, Any]]) -> Iterator[Pick]:
    if context.query.ids[0] in context.snapshot.catalogue.articles.attributes:
        for pick in itertools.islice(TextNeighbours(context).picks(), REACH):
            details.setdefault(pick.item, {"source": "text"})
            yield pick


def _by_attributes(context: Context, own: Array, details: dict[int, dict[str, Any]]) -> Iterator[Pick]:
    items = alike(context.snapshot, own, REACH)
    (scores,), trend = likeness(context.snapshot, own, np.ones((1, 1)), items), context.statistics.scores(TREND, items)
    for pick in context.picks(items, scores * (1 + POPULARITY * trend**0.25) / (1 + POPULARITY)):
        details.setdefault(pick.item, {"source": "attributes"})
        yield pick


def _exactly(context: Context, items: Array, scores: Array) -> Iterator[Pick]:
    """Like `Context.picks`, with all the digits of a similarity."""
    allowed = context.selection.allows(items)
    items, scores = items[allowed], context.selection.boosted(items, scores)[allowed]
    order = np.argsort(-scores, kind="stable")
    return in_order([(items[order], scores[order])], context.snapshot.index.ids)
