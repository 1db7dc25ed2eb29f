"""Mahout's scores, which its jobs and the scorings `mahout` and `mahout_boolean` share."""

import numpy as np

from tandem.model.neighbours import Edges
from tandem.numeric.arrays import Array, distinct
from tandem.ranking.context import Context
from tandem.ranking.picks import BY_RATINGS, Ranked, Terms

MAHOUT_PREFERENCES = 10


def mahout(context: Context, *, boolean: bool = False) -> Ranked:
    """From the stored neighbours. Its lists are not filled."""
    own, neighbours = context.visited, context.snapshot.neighbours
    seeds, ratings = mahout_seeds(own.items, own.ratings, len(own.items) if boolean else MAHOUT_PREFERENCES)
    similar, _ = neighbours.similar(seeds, neighbours.lists(seeds))
    items, scores, values = mahout_scores(ratings, similar, boolean=boolean)
    return Ranked(
        context.picks(items, scores), lambda _: [Terms(BY_RATINGS, seeds[similar.seeds], similar.items, values)]
    )


def mahout_seeds(items: Array, ratings: Array, most: int = MAHOUT_PREFERENCES) -> tuple[Array, Array]:
    """The `most` ratings of largest magnitude, and all that tie with the last of them."""
    ratings = ratings.astype(np.float32).astype(np.float64)
    kept = np.abs(ratings) >= (np.partition(np.abs(ratings), -most)[-most] if len(ratings) > most else 0)
    return items[kept], ratings[kept]


def mahout_scores(ratings: Array, similar: Edges, *, boolean: bool) -> tuple[Array, Array, Array]:
    """The similarity-weighted average of at least two ratings, or for boolean data the sum of the similarities.

    Returns the items, their scores, and what each edge adds.
    """
    weights = similar.weights.astype(np.float32).astype(np.float64)
    values = weights if boolean else weights * ratings[similar.seeds]
    items, places = distinct(similar.items)
    scores: Array = np.bincount(places, values, len(items))
    if not boolean:
        scores = (np.bincount(places, minlength=len(items)) > 1) * scores / np.bincount(places, weights, len(items))
    return items, scores, values
