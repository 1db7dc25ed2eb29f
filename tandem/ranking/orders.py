"""Walking the allowed items in an order that all requests share, such as trend, only as far as a list needs.

If the filter leaves only a few items, those are scored for each request. Any other walk begins with the order's head.
If that is too short, it goes on through all items that match the filter, which are put in order once and then kept.
"""

import math
import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from tandem.model.catalogue import ADDED_AT, PUBLISHED_AT
from tandem.model.index import ITEMS_PER_PASS, NO_ITEMS, pieces
from tandem.model.snapshot import Snapshot
from tandem.model.statistics import HEAD, USERS
from tandem.model.waiting import let_others_go
from tandem.numeric.arrays import Array, best_first
from tandem.numeric.hashing import distinct_in_order
from tandem.ranking.selection import Selection
from tandem.schemas.catalogue import ADDED, ATTRIBUTE, IDS
from tandem.schemas.times import DAY

FIRST_STRETCH = 128
FEW_USERS = 3  # Items with fewer have had the least chance. Those with up to twice as many come next, and so on.
YOUNG, OLD_TIERS = 30 * DAY, 2  # An older item has had time to be found, and is set back by so many such steps.


class Stretch(NamedTuple):
    items: Array
    scores: Array
    lowest: float = 0  # No item that is still to come scores more.


def walk(selection: Selection, order: int) -> Iterator[Stretch]:
    """The allowed items that have a score in one of the statistics' orders, best first. One may come twice."""
    if not selection.boosts:
        yield from _unboosted(selection, order)
        return
    # An item can only overtake those before it if a boost raises it, so each such boost gets a walk of its own.
    raised = [selection.narrowed(condition) for condition, factor in selection.boosts if factor > 1]
    walks = [
        (_unboosted(selection, order), 1.0),
        *((_unboosted(each, order), selection.highest_boost) for each in raised),
    ]
    waiting, bound = Stretch(NO_ITEMS, np.zeros(0)), math.inf
    while bound:
        found = [next(each, Stretch(NO_ITEMS, np.zeros(0))) for each, _ in walks]
        bound = max(each.lowest * factor for each, (_, factor) in zip(found, walks, strict=True))
        items, scores = (np.concatenate([each[field] for each in found]) for field in range(2))
        items, scores = np.append(waiting.items, items), np.append(waiting.scores, selection.boosted(items, scores))
        once = np.unique(items, return_index=True)[1]
        items, scores = best_first(items[once], scores[once])
        ready = np.count_nonzero(scores > bound)
        waiting = Stretch(items[ready:], scores[ready:])
        yield Stretch(items[:ready], scores[:ready], bound)


def best(selection: Selection, order: int, count: int) -> tuple[Array, Array]:
    """At least so many of the best, if there are as many. Their scores are not boosted, and some may be barred."""
    statistics = selection.snapshot.statistics
    if not (selection.has_filter or selection.boosts or selection.snapshot.catalogue.restricts):
        items, scores = statistics.heads[order]
        if (end := count + len(selection.barred)) <= HEAD:
            return items[:end], scores[:end]
    items = NO_ITEMS
    for stretch in walk(selection, order):
        if len(stretch.items) >= count and not (len(items) or selection.boosts):
            return stretch.items[:count], stretch.scores[:count].astype(np.float64)
        if len(items := distinct_in_order(np.append(items, stretch.items))[0]) >= count:
            break
    return items[:count], statistics.scores(order, items[:count])


def newest(selection: Selection) -> Iterator[Stretch]:
    """The allowed items that have no events, and their times."""
    items, times = _matching(selection, "newest", _time_added)
    return _allowed(selection, items, times)


def untried(selection: Selection, start: float) -> Iterator[Stretch]:
    """The allowed items that have had the least chance, in a ring that is entered at `start`, from 0 to 1.

    An item's place in the ring depends on its id alone, so other items that come or go do not change what is found.
    """
    items, scores = _matching(selection, "untried", _chance_due)
    backwards, end = scores[::-1], 0
    while end < len(items):
        tier = math.floor(scores[end])
        first, entry, end = end, *(len(items) - backwards.searchsorted(tier + each) for each in (start, 0))
        yield from _allowed(selection, items[entry:end], scores[entry:end])
        yield from _allowed(selection, items[first:entry], scores[first:entry])


def _unboosted(selection: Selection, order: int) -> Iterator[Stretch]:
    statistics = selection.snapshot.statistics
    if selection.few:
        items, counts = selection.few
        yield Stretch(*best_first(items, statistics.scores_of(order, counts)))
        return
    head = statistics.heads[order]
    yield from _allowed(selection, *head)
    if len(head.items) == HEAD:
        for stretch in _allowed(selection, *_matching(selection, order, lambda at, some: at.all_scores(order, some))):
            items, scores = best_first(stretch.items, statistics.scores(order, stretch.items))  # as they are by now
            later = scores <= head.scores[-1]
            yield Stretch(items[later], scores[later], min(stretch.lowest, float(head.scores[-1])))


def _allowed(selection: Selection, items: Array, scores: Array) -> Iterator[Stretch]:
    first, length = 0, FIRST_STRETCH
    while first < len(items):
        some, their = items[first : first + length], scores[first : first + length]
        allowed = selection.allows(some)
        yield Stretch(some[allowed], their[allowed], float(their[-1]))
        first, length = first + length, min(4 * length, ITEMS_PER_PASS)
        if length == ITEMS_PER_PASS:
            let_others_go()


def _matching(selection: Selection, order: object, score: Callable[[Snapshot, Array], Array]) -> tuple[Array, Array]:
    """Best first, all items that meet the conditions and have a score above 0, and perhaps others."""
    count, narrowest = selection.narrowest
    # A short list serves all filters with that condition, and outlasts changes of other attributes, such as prices.
    kept = [narrowest] if narrowest and count <= ITEMS_PER_PASS else selection.conditions
    conditions, max_age = frozenset(replace(each, text="") for each in kept), selection.max_age
    time = 0 if max_age == math.inf else int(selection.time - selection.time % (max_age / 4 + 1e9))

    def make(latest: Snapshot) -> tuple[Array, Array]:
        wanted = Selection(latest, time, tuple(conditions), max_age=max_age)
        items = wanted.worth_testing()
        found = [items[some][wanted.match(items[some])] for some in pieces(len(items))]
        items, scores = np.concatenate(found), np.concatenate([score(latest, some) for some in found])
        kept = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > 0)]
        return items[kept], scores[kept]

    columns = [IDS, *(ATTRIBUTE + each.attribute for each in conditions)]
    columns += [ADDED] * (isinstance(order, str) or max_age < math.inf)
    return selection.snapshot.derived.get((order, conditions, max_age, time), selection.snapshot, columns, make)


def _time_added(snapshot: Snapshot, items: Array) -> Array:
    times = snapshot.catalogue.times.take(items)
    added = np.where(times[:, PUBLISHED_AT] > -np.inf, times[:, PUBLISHED_AT], times[:, ADDED_AT])
    return np.asarray(np.maximum(added, 1) * (snapshot.statistics.table.column(USERS, items) == 0))


def _chance_due(snapshot: Snapshot, items: Array) -> Array:
    users = snapshot.statistics.table.column(USERS, items)
    places = np.array([zlib.crc32(each.encode()) * 2654435761 % 2**32 for each in snapshot.index.names(items)]) / 2**32
    is_old = ~(snapshot.appeared(items) > snapshot.statistics.now - YOUNG)
    tiers = 64 - np.ceil(np.log2(1 + users // FEW_USERS)) - OLD_TIERS * is_old
    return np.asarray((tiers + places) * ((users > 0) | (_time_added(snapshot, items) > 0)))
