"""Choosing each row's best neighbours."""

import functools
from collections.abc import Callable

import numpy as np
from numba.extending import register_jitable

from tandem.model import measures
from tandem.model.arrays import Array
from tandem.model.compiled import compiled
from tandem.model.heap import replace_least
from tandem.model.measures import MEASURES, Item, Measure, Pair
from tandem.model.statistics import HIGH, LOW, SUM_A, SUM_B, UNIT, PairRows, from_square_units

for _function in (
    from_square_units,
    measures.centre,
    measures.x_log_x,
    *(each.similarity for each in MEASURES.values()),
):
    register_jitable(error_model="numpy")(_function)


def best_neighbours(rows: PairRows, measure: Measure, totals: Item, users: int, boosts: Array, k: int) -> PairRows:
    """Of each row, the `k` pairs of highest similarity times the other item's boost. Ties go to the lower index.

    They stay in index order. A short row is kept whole: a pair that is not similar now may be when it is read.
    """
    scores = _scorer(measure)(*rows, totals, float(users), boosts)
    starts, chosen = _select(rows.starts, scores, k)
    return PairRows(rows.items, starts, rows.others[chosen], rows.users[chosen], rows.sums[chosen])


@functools.cache
def _scorer(measure: Measure) -> Callable[..., Array]:
    """A loop of its own for each measure, so that the measure is compiled into it."""
    similarity, statistics = measure

    def score(
        items: Array, starts: Array, others: Array, both: Array, sums: Array, totals: Item, users: float, boosts: Array
    ) -> Array:
        scores = np.empty(len(others))
        raters, total, absolute, squares = totals
        for row in range(len(items)):
            item = items[row]
            a = Item(raters[item], total[item], absolute[item], squares[item])
            for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                other = np.uint32(others[at])
                b = Item(raters[other], total[other], absolute[other], squares[other])
                dot = from_square_units(sums[at, HIGH], sums[at, LOW]) if statistics > 1 else 0.0
                sum_a, sum_b = (sums[at, SUM_A] / UNIT, sums[at, SUM_B] / UNIT) if statistics > 2 else (0.0, 0.0)
                scores[at] = similarity(Pair(np.float64(both[at]), dot, sum_a, sum_b), a, b, users) * boosts[other]
        return scores

    score.__qualname__ += f"_{similarity.__name__}"  # Numba names its cache files and symbols after this
    return compiled(score)


@compiled
def _select(starts: Array, scores: Array, k: int) -> tuple[Array, Array]:
    chosen = np.empty(min(len(scores), k * (len(starts) - 1)) + 1, np.int64)
    chosen_starts = np.zeros(len(starts), np.int64)
    heap = np.empty(k)
    end = 0
    for row in range(len(starts) - 1):
        first = starts[row]
        row_scores = scores[first : starts[row + 1]]
        cut, ties = -np.inf, 0
        if len(row_scores) > k:
            heap[:] = -np.inf
            for score in row_scores:
                if score > heap[0]:
                    replace_least(heap, score)
            cut = heap[0]
            for score in heap:
                ties += score == cut
        for at in range(len(row_scores)):
            if row_scores[at] > cut or (ties > 0 and row_scores[at] == cut):
                ties -= row_scores[at] == cut
                chosen[end] = first + at
                end += 1
        chosen_starts[row + 1] = end
    return chosen_starts, chosen[:end]
