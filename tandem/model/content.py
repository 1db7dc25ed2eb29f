"""Which items are alike by their attributes and the words of their titles. That needs no event, and no setting."""

import functools
import re
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tandem.model.catalogue import WORDS
from tandem.model.columns import Column
from tandem.model.index import NO_ITEMS
from tandem.model.trend import SLOW
from tandem.numeric.arrays import Array, starts_of
from tandem.numeric.hashing import cell_of, distinct_in_order, empty_table
from tandem.numeric.tiered import FloatRows, Floats, Ints, ShortInts, loop
from tandem.schemas.catalogue import ATTRIBUTE, IDS, TITLE

if TYPE_CHECKING:
    from tandem.model.snapshot import Snapshot

MOST_EXAMINED, MOST_ATTRIBUTES = 30, 5
ITEMS_PER_VALUE = 2  # on average. An attribute with fewer, such as a link, tells items apart and does not group them
SHARED_WORDS = 2.0  # Titles have few words in common, so what they do share counts this many times.

# These say how an item is doing, and not what it is. A replay that used them would see the future.
_MEASURES = re.compile(
    r"(^|[^a-z])(price|cost|margin|discount|sales?|sold|stock|instock|inventory|quantity|qty|availab[a-z]*|status|"
    r"counts?|views|ratings?|reviews?|rank|score|popular[a-z]*|bestsellers?|updated|modified|urls?|links?|images?|"
    r"description|sku|gtin)($|[^a-z])"
)


class Postings(NamedTuple):
    """For each value of a column its items: by trend, and then those without events, with the newest last."""

    starts: Array
    items: Array
    rarity: Array  # of each value. The last stands for values that are newer than this
    weight: float  # how much it says of two items that they agree in this column


def descriptive_columns(snapshot: "Snapshot") -> list[str]:
    """The attributes that group the items best, and the titles' words."""
    return snapshot.derived.get("descriptive columns", snapshot, _examined(snapshot.catalogue.names), _choose)


def postings_of(snapshot: "Snapshot", name: str) -> Postings:
    stored = IDS, TITLE if name == WORDS else name
    return snapshot.derived.get(("postings", name), snapshot, stored, lambda latest: _postings(latest, name))


def agreement(snapshot: "Snapshot", name: str, seeds: Array, weights: Array, items: Array) -> Array:
    """For each row of weights on the seeds, each item's weighted sum of its cosines with them, in one column.

    With one value for each item, a cosine is 1 or 0. With several, rare values count for more. A last row has the
    rarity of each item's own values.
    """
    column, rarity = snapshot.catalogue.column(name), postings_of(snapshot, name).rarity
    return _agreement(*column.entries(seeds), weights, *column.entries(items), len(items), rarity)


def likeness(snapshot: "Snapshot", seeds: Array, weights: Array, items: Array) -> Array:
    """Like `agreement`, over all descriptive columns. An item's likeness to one seed is from 0 to 1."""
    sums, total = np.zeros((len(weights), len(items))), 0.0
    for name in descriptive_columns(snapshot):
        sums += (weight := postings_of(snapshot, name).weight) * agreement(snapshot, name, seeds, weights, items)[:-1]
        total += weight
    return sums / (total or 1)


def alike(snapshot: "Snapshot", seeds: Array, reach: int) -> Array:
    """Items that share a value with a seed.

    About `reach` items are looked at in each column: all that have a rare value, and of a common one the most and
    the least tried.
    """
    found = [NO_ITEMS]
    for name in descriptive_columns(snapshot):
        codes = distinct_in_order(snapshot.catalogue.column(name).entries(seeds)[1])[0]
        found.append(_ends_of_rows(*postings_of(snapshot, name)[:2], codes, reach // max(1, len(codes)) + 4))
    return distinct_in_order(np.concatenate(found))[0]


@functools.lru_cache(8)
def _examined(names: frozenset[str]) -> list[str]:
    """The stored columns that may describe the items."""
    attributes = sorted(name for name in names if name.startswith(ATTRIBUTE))
    described = [name for name in attributes if not _MEASURES.search(_spaced(name.removeprefix(ATTRIBUTE)))]
    return [*described[:MOST_EXAMINED], TITLE]


def _choose(snapshot: "Snapshot") -> list[str]:
    catalogue, weights = snapshot.catalogue, {}
    for name in _examined(catalogue.names)[:-1]:
        column = catalogue.column(name)
        sizes = _sizes(column, column.entries(np.arange(len(column.spans)))[1])
        values = np.count_nonzero(sizes)
        is_amount = (column.vocabulary.magnitudes.values % 1 > 0).any()
        if values > 1 and sizes.sum() >= min(ITEMS_PER_VALUE * values, values + 1 + values**2 // 20) and not is_amount:
            weights[name] = _information(sizes) * min(sizes.sum(), len(column.spans))
    return [*sorted(weights, key=lambda name: -weights[name])[:MOST_ATTRIBUTES], *catalogue.names & {WORDS}]


def _postings(snapshot: "Snapshot", name: str) -> Postings:
    column = snapshot.catalogue.column(name)
    items = snapshot.by_trend_then_age(SLOW)
    owners, codes = column.entries(items)
    sizes = _sizes(column, codes)
    described = np.count_nonzero(np.diff(owners, prepend=-1))
    rarity = np.log((1 + described) / np.append(sizes, 1).clip(1))
    weight = _information(sizes) * (SHARED_WORDS if name == WORDS else 1)
    return Postings(starts_of(sizes), items[owners[np.argsort(codes, kind="stable")]].astype(np.int32), rarity, weight)


def _sizes(column: Column, codes: Array) -> Array:
    return np.bincount(codes, minlength=len(column.vocabulary.values))


def _information(sizes: Array) -> float:
    """The entropy of the values that are shared."""
    shares = sizes[sizes > 1] / max(1, sizes.sum())
    return float(-(shares * np.log(shares)).sum())


def _spaced(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()


@loop
def _ends_of_rows(starts: Ints, items: ShortInts, rows: Ints, most: int) -> Array:
    """Of each row, the first three quarters and the last quarter of `most` elements."""
    found, end = np.empty(min(len(items), most * len(rows)), np.int64), 0
    for row in rows:
        if row < len(starts) - 1:
            length = starts[row + 1] - starts[row]
            for step in range(min(length, most)):
                found[end] = items[starts[row] + step + (max(0, length - most) if 4 * step >= 3 * most else 0)]
                end += 1
    return found[:end]


@loop
def _agreement(
    seeds: Ints, seed_codes: Ints, weights: FloatRows, owners: Ints, codes: Ints, size: int, rarity: Floats
) -> Array:
    last, rows = len(rarity) - 1, len(weights)
    lengths = np.full(weights.shape[1], 1e-12)
    for at in range(len(seeds)):
        lengths[seeds[at]] += rarity[min(seed_codes[at], last)] ** 2
    table, profile = empty_table(len(seeds)), np.zeros((len(seeds), rows))
    for at in range(len(seeds)):
        cell = cell_of(table, seed_codes, seed_codes[at])
        if table[cell] < 0:
            table[cell] = at
        share = rarity[min(seed_codes[at], last)] / np.sqrt(lengths[seeds[at]])
        for row in range(rows):
            profile[table[cell], row] += weights[row, seeds[at]] * share

    sums = np.zeros((rows + 1, size))
    for at in range(len(owners)):
        own = rarity[min(codes[at], last)]
        sums[rows, owners[at]] += own * own
        place = table[cell_of(table, seed_codes, codes[at])]
        if place >= 0:
            for row in range(rows):
                sums[row, owners[at]] += profile[place, row] * own
    for item in range(size):
        sums[rows, item] = np.sqrt(sums[rows, item])
        for row in range(rows):
            sums[row, item] /= sums[rows, item] + 1e-12
    return sums
