"""How the item's attributes, title and price compare with those of the user's items."""

import numpy as np

from tandem.model.content import agreement
from tandem.numeric.arrays import Array
from tandem.ranking import links as signal
from tandem.ranking.candidates import Candidates
from tandem.ranking.components import Values, feature
from tandem.ranking.context import Context
from tandem.ranking.links import Links

NEXT_ITEMS = 20


def profile_of(context: Context) -> tuple[Array, Array]:
    """Some items and four rows of weights: on the user's last, recent and all items, and on what follows the last."""
    links = context.shared(Links)
    leads = links.near[:, signal.NEAR_LAST] + links.followed[:, signal.LAST_EVER]
    following = np.argsort(-leads[:-1], kind="stable")[:NEXT_ITEMS]
    weights, own = np.zeros((4, len(links.seeds) + len(following))), len(links.seeds)
    weights[0, : links.last], weights[1, :own], weights[2, :own] = 1, links.recency, 1
    weights[3, own:] = leads[following]
    return np.append(links.seeds, links.items[following]), weights / (weights.sum(axis=1, keepdims=True) + 1e-9)


@feature(
    "agrees with the last item",
    "agrees with recent items",
    "agrees with all items",
    "agrees with what follows the last item",
    "rarity",
    per_column=True,
)
def agrees(each: Candidates, column: str) -> Values:
    sums = agreement(each.context.snapshot, column, *each.context.shared(profile_of), each.items)
    return np.log(sums + 0.01)


@feature("price", "price beside the last item's", "price unlike the last item's", "price unlike the user's usual")
def price(each: Candidates) -> Values:
    catalogue = each.context.snapshot.catalogue
    column = catalogue.column(catalogue.price_name)
    if not len(column.codes):
        return 0, 0, 0, 0
    prices, own = (np.log1p(column.numbers(some).clip(0)) for some in (each.items, each.context.seeds.items[:100]))
    if not len(own := own[~np.isnan(own)]):
        return prices, 0, 0, 0
    beside = prices - own[: max(1, each.context.seeds.last)].mean()
    return prices, beside, np.abs(beside), np.abs(prices - own.mean())
