"""Saying which of the user's items led to each pick, in parts that add up to its score."""

from collections.abc import Sequence

import numpy as np

from tandem.numeric.arrays import Array
from tandem.numeric.hashing import cell_of, empty_table
from tandem.numeric.tiered import Floats, Ints, loop
from tandem.ranking.answers import Reason, Recommendation
from tandem.ranking.context import Context
from tandem.ranking.picks import ORIGINS, Pick, Ranked, items_of, shortest

NAMED_REASONS = 10
WAYS = len(ORIGINS)
NEGLIGIBLE = 1e-7  # a share of a score that is not worth naming


def explain(context: Context, picks: Sequence[Pick], ranked: Ranked) -> list[Recommendation]:
    """A score may hold more than its terms, such as a prior or Mahout's divisor. That is shared out in proportion."""
    ids, items, scores = context.snapshot.index.ids, items_of(picks), [shortest(each.score) for each in picks]
    if not (terms := ranked.terms(items)):
        return [_filler(ids[pick.item], score, pick) for pick, score in zip(picks, scores, strict=True)]
    origins, seeds, targets, values = zip(*terms, strict=True)
    origin_of = np.array(origins).repeat(list(map(len, seeds)))
    found = _largest_shares(items, np.array(scores), origin_of, *map(np.concatenate, (seeds, targets, values)))
    (ends, main_origins), rests, (causes, ways), parts = (each.tolist() for each in found)
    reasons = list(map(Reason, map(ids.__getitem__, causes), parts, map(ORIGINS.__getitem__, ways)))

    entries, first = [], 0
    for pick, score, end, origin, rest in zip(picks, scores, ends, main_origins, rests, strict=True):
        because, first = reasons[first:end], end
        if pick.filler or not because:
            entries.append(_filler(ids[pick.item], score, pick))
            continue
        if abs(rest) > NEGLIGIBLE:
            because.append(Reason(None, rest * score, "ratings"))
        entries.append(Recommendation(ids[pick.item], score, ORIGINS[origin], because))
    return entries


def _filler(item_id: str, score: float, pick: Pick) -> Recommendation:
    origin = pick.filler or "trending"
    return Recommendation(item_id, score, origin, [Reason(None, score, origin)])


@loop
def _largest_shares(
    picks: Ints, scores: Floats, origins: Ints, seeds: Ints, items: Ints, values: Floats
) -> tuple[Array, Array, Array, Array]:
    """For each pick, where its named reasons end and its main origin; and the share of its score that they leave.

    Then for each reason, the largest of a pick first, its item and origin; and its part of the score.
    """
    table, owners, relevant = empty_table(4 * len(picks)), np.empty(len(items), np.int64), 0
    for at in range(len(picks)):
        table[cell_of(table, picks, picks[at])] = at
    for at in range(len(items)):
        owners[at] = table[cell_of(table, picks, items[at])]
        relevant += owners[at] >= 0

    # The terms of one cause for one pick are added up.
    table, keys, sums, count = empty_table(relevant), np.empty(relevant, np.int64), np.zeros(relevant), 0
    by_origin = np.zeros((len(picks), WAYS))
    for at in range(len(items)):
        if owners[at] >= 0:
            key = (seeds[at] * WAYS + origins[at]) * len(picks) + owners[at]
            cell = cell_of(table, keys, key)
            if table[cell] < 0:
                table[cell], keys[count] = count, key
                count += 1
            sums[table[cell]] += values[at]
            by_origin[owners[at], origins[at]] += values[at]

    of_picks, totals = np.zeros((2, len(picks)), np.int64), np.zeros(len(picks))
    counts, main = of_picks[0], of_picks[1]
    for pick in range(len(picks)):
        for origin in range(WAYS):
            totals[pick] += by_origin[pick, origin]
            if by_origin[pick, origin] > by_origin[pick, main[pick]]:
                main[pick] = origin
    named, shares = np.zeros((len(picks), NAMED_REASONS + 1), np.int64), np.zeros((len(picks), NAMED_REASONS + 1))
    for each in range(count):
        cause, pick = divmod(keys[each], len(picks))
        if totals[pick] > 0 and abs(sums[each]) > NEGLIGIBLE * totals[pick]:
            share, at = sums[each] / totals[pick], counts[pick]
            while at and shares[pick, at - 1] < share:
                named[pick, at], shares[pick, at] = named[pick, at - 1], shares[pick, at - 1]
                at -= 1
            named[pick, at], shares[pick, at], counts[pick] = cause, share, min(NAMED_REASONS, counts[pick] + 1)

    rests, reasons, parts, end = np.ones(len(picks)), np.empty((2, sum(counts)), np.int64), np.empty(sum(counts)), 0
    for pick in range(len(picks)):
        for at in range(counts[pick]):
            reasons[0, end], reasons[1, end] = divmod(named[pick, at], WAYS)
            parts[end] = shares[pick, at] * scores[pick]
            rests[pick] -= shares[pick, at]
            end += 1
        counts[pick] = end
    return of_picks, rests, reasons, parts
