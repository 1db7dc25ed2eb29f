"""One attribute of all items. Each distinct value is held once, and is known by its code."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tandem.catalogue.conditions import Comparison, OneOf, magnitude
from tandem.catalogue.parts import Part
from tandem.model.index import ITEMS_PER_PASS, pieces, sorted_distinct
from tandem.numeric.arrays import Array, positions_of, starts_of
from tandem.numeric.hashing import places_in
from tandem.numeric.tiered import IntRows, Ints, loop
from tandem.numeric.versioned import AppendOnly, with_room
from tandem.schemas.catalogue import Key

CATALOGUE, ARTICLES = 0, 1  # Both can describe an item. Where both give a value, the catalogue's counts.
LENGTH_BITS = 16


class Vocabulary:
    """It only grows, so all versions of a column share it."""

    def __init__(self) -> None:
        self.values: list[Key] = []
        self.code_of: dict[Key, int] = {}
        self.magnitudes = AppendOnly(np.zeros(0))
        self.extremes = np.full(2, np.nan)  # of the magnitudes

    def add(self, values: Sequence[Key]) -> Array:
        new = [each for each in values if each not in self.code_of]
        magnitudes = np.fromiter((magnitude(each) for each in new), np.float64, len(new))
        self.magnitudes.append(magnitudes)
        known = np.append(magnitudes, self.extremes)
        self.extremes = np.array([np.fmin.reduce(known), np.fmax.reduce(known)])
        for each in new:
            self.values.append(each)
            self.code_of[each] = len(self.values) - 1
        return np.fromiter((self.code_of[each] for each in values), np.int64, len(values))

    def codes_of(self, test: OneOf) -> Array:
        return np.array([self.code_of[key] for key in test.keys if key in self.code_of], np.int64)


class Column(NamedTuple):
    """A change appends its items' codes to a log, and copies only `spans`."""

    spans: Array  # for each item and side, where its codes start and how many there are. The last stands for new items
    codes: Array
    log: AppendOnly
    vocabulary: Vocabulary

    @staticmethod
    def empty() -> "Column":
        codes = np.zeros(0, np.int64)
        return Column(np.zeros((1, 2), np.int64), codes, AppendOnly(codes), Vocabulary())

    def changed(self, side: int, parts: Sequence[Part]) -> "Column":
        if not parts:
            return self
        spans = with_room(self.spans, np.concatenate([part.items for part in parts]))
        for part in parts:
            order = np.argsort(part.owners, kind="stable")
            starts, ends = (part.owners[order].searchsorted(part.items, end) for end in ("left", "right"))
            # One code more than is used gives even an item without values a new span, by which a cache sees the change.
            first = self.log.append(np.append(self.vocabulary.add(part.values)[part.codes[order]], 0))
            spans[part.items, side] = (first + starts) << LENGTH_BITS | ends - starts
        return self._replace(spans=spans, codes=self.log.values)

    @property
    def is_mostly_outdated(self) -> bool:
        size = len(self.codes) - 10_000
        return size > 2 * len(self.spans) and size > 2 * int((self.spans & (1 << LENGTH_BITS) - 1).sum())

    def entries(self, items: Array) -> tuple[Array, Array]:
        """For each value that these items have, the item's place and the value's code."""
        if len(items) <= ITEMS_PER_PASS:
            return _entries(self.spans, self.codes, items)
        found = [(some.start, *self.entries(items[some])) for some in pieces(len(items))]
        return np.concatenate([first + own for first, own, _ in found]), np.concatenate([each[2] for each in found])

    def values(self, items: Array) -> list[list[Key]]:
        values: list[list[Key]] = [[] for _ in range(len(items))]
        for owner, code in zip(*(each.tolist() for each in self.entries(items)), strict=True):
            values[owner].append(self.vocabulary.values[code])
        return values

    def numbers(self, items: Array) -> Array:
        """One value of each item as a number, or else NaN."""
        numbers, (owners, codes) = np.full(len(items), math.nan), self.entries(items)
        numbers[owners] = self.vocabulary.magnitudes.values[codes]
        return numbers

    def passes(self, test: OneOf | Comparison, items: Array) -> Array:
        """Whether one of each item's values does."""
        passes, (owners, codes) = np.zeros(len(items), np.bool_), self.entries(items)
        if isinstance(test, OneOf):
            passes[owners[places_in(self.vocabulary.codes_of(test), codes) >= 0]] = True
        else:
            passes[owners[test(self.vocabulary.magnitudes.values[codes])]] = True
        return passes

    def may_pass(self, test: OneOf | Comparison) -> bool:
        """Whether any item has had a value that passes."""
        return bool(
            len(self.vocabulary.codes_of(test)) if isinstance(test, OneOf) else test(self.vocabulary.extremes).any()
        )


NO_COLUMN = Column.empty()


class ByValue(NamedTuple):
    """The items, sorted by their values in one version of a column."""

    vocabulary: Vocabulary
    starts: Array
    items: Array
    codes: int  # how many that version had

    @staticmethod
    def of(column: Column) -> "ByValue":
        items, codes = column.entries(np.arange(len(column.spans)))
        in_order = items[np.argsort(codes, kind="stable")].astype(np.int32)
        return ByValue(column.vocabulary, starts_of(np.bincount(codes)), in_order, len(column.codes))

    def is_of(self, column: Column) -> bool:
        return self.vocabulary is column.vocabulary and self.codes == len(column.codes)

    def how_many(self, values: OneOf) -> int:
        return int(self._ranges(values)[1].sum())

    def having(self, values: OneOf) -> Array:
        """In order."""
        return sorted_distinct(self.items[positions_of(*self._ranges(values))]).astype(np.int64)

    def _ranges(self, values: OneOf) -> tuple[Array, Array]:
        codes = self.vocabulary.codes_of(values)
        starts = self.starts.take(codes, mode="clip")
        return starts, self.starts.take(codes + 1, mode="clip") - starts


@loop
def _entries(spans: IntRows, codes: Ints, items: Ints) -> tuple[Array, Array]:
    own, mask, count = np.empty(len(items), np.int64), (1 << LENGTH_BITS) - 1, 0
    for at in range(len(items)):
        item = min(items[at], len(spans) - 1)
        own[at] = spans[item, CATALOGUE] if spans[item, CATALOGUE] & mask else spans[item, ARTICLES]
        count += own[at] & mask
    owners, found = np.empty(count, np.int64), np.empty(count, np.int64)
    end = 0
    for at in range(len(items)):
        for step in range(own[at] & mask):
            owners[end], found[end] = at, codes[(own[at] >> LENGTH_BITS) + step]
            end += 1
    return owners, found
