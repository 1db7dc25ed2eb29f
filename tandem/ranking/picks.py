"""What a scorer gives: its picks, best first, and the terms that explain them."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tandem.model.index import NO_ITEMS
from tandem.numeric.arrays import Array, id_order
from tandem.ranking.answers import Origin

ORIGINS: tuple[Origin, ...] = ("ratings", "transitions", "text", "attributes", "repeats")
BY_RATINGS, BY_TRANSITIONS, BY_TEXT, BY_ATTRIBUTES, BY_REPEATS = range(len(ORIGINS))
LONGEST_NAMED_TIE = 200


class Pick(NamedTuple):
    score: float
    item: int
    filler: Origin | None = None  # set for an item that only fills the list, which none of the user's items led to


class Terms(NamedTuple):
    """What some of the user's items, the seeds, add to other items in one way."""

    origin: int
    seeds: Array
    items: Array
    values: Array


class Ranked(NamedTuple):
    picks: Iterable[Pick]  # worked out only as far as they are read; an item may come more than once
    terms: Callable[[Array], Sequence[Terms]] = lambda _: ()  # at least those of the given items
    describe: Callable[[Sequence[int]], Iterable[dict[str, Any]]] | None = None  # more fields for each item's entry


def in_order(stretches: Iterable[Sequence[Any]], ids: Sequence[str], filler: Origin | None = None) -> Iterator[Pick]:
    """From items and their scores that are already best first. Ties go to the smaller id, unless they are very long."""
    for _, ties in itertools.groupby(_pairs(stretches), lambda scored: scored[0]):
        equals = list(itertools.islice(ties, LONGEST_NAMED_TIE + 1))
        if 1 < len(equals) <= LONGEST_NAMED_TIE:
            equals.sort(key=lambda each: id_order(ids[each[1]]))
        for score, item in itertools.chain(equals, ties):
            yield Pick(score, item, filler)


def _pairs(stretches: Iterable[Sequence[Any]]) -> Iterator[tuple[float, int]]:
    for items, scores, *_ in stretches:
        for first in range(0, len(items), 32):
            yield from zip(scores[first : first + 32].tolist(), items[first : first + 32].tolist(), strict=True)


def items_of(picks: Sequence[Pick]) -> Array:
    return np.array([pick.item for pick in picks], np.int64) if picks else NO_ITEMS


def shortest(score: float) -> float:
    """A float32 in as few digits as tell it from the next."""
    return float(str(np.float32(score)))
