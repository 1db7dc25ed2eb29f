"""Which items one list may hold, and by how much their scores are multiplied. Only the candidates are tested."""

import math
from collections.abc import Collection, Sequence
from typing import cast

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from tandem.catalogue.conditions import LARGEST_BOOST, OF_ITEM, Condition, OneOf
from tandem.errors import InputError
from tandem.model.index import NO_ITEMS
from tandem.model.snapshot import Snapshot
from tandem.model.statistics import HEAD
from tandem.numeric.arrays import Array
from tandem.numeric.hashing import places_in
from tandem.once import once
from tandem.ranking.query import attribute_rules
from tandem.schemas.rules import Filters
from tandem.schemas.times import HOUR

NAMED_ATTRIBUTES = 20  # in a warning
NARROW = 20  # If more than one item in so many meets a filter, an order's head holds enough of them.


class Selection(Struct, frozen=True, dict=True):
    snapshot: Snapshot
    time: int
    conditions: Sequence[Condition] = ()
    boosts: Sequence[tuple[Condition, float]] = ()
    max_age: float = math.inf
    barred: Array = NO_ITEMS
    only: Array | None = None  # if it is given, no other item is allowed

    @staticmethod
    def of(snapshot: Snapshot, filters: Filters, time: int, page: Array | None) -> "Selection":
        """By the rules on attributes. `page` are the items that `@item` stands for."""

        def resolved(condition: Condition) -> Condition:
            if not condition.of_item:
                return condition
            if page is None:
                raise InputError(f"{condition.text} needs an item for {OF_ITEM} to stand for. Give one with item=ID.")
            values = snapshot.catalogue.attribute(condition.attribute).values(page)
            return condition.given([value for each in values for value in each])

        rules, hours = attribute_rules(filters), filters.max_age_hours
        boosts = [(resolved(condition), factor) for condition, factor in rules.boosts]
        max_age = math.inf if hours is None else hours * HOUR
        return Selection(snapshot, time, tuple(map(resolved, rules.conditions)), boosts, max_age)

    @property
    def has_filter(self) -> bool:
        """Whether the caller asked for less than all that is available."""
        return bool(self.conditions) or self.max_age < math.inf

    @property
    def highest_boost(self) -> float:
        return min(LARGEST_BOOST, math.prod(factor for _, factor in self.boosts if factor > 1))

    @once
    def narrowest(self) -> tuple[float, Condition | None]:
        """Of the conditions that name some values, the one that the fewest items meet, and how many those are."""
        named = [each for each in self.conditions if isinstance(each.test, OneOf) and not each.negated]
        sizes = [self.snapshot.by_value(each.attribute).how_many(cast(OneOf, each.test)) for each in named]
        return (min(sizes), named[sizes.index(min(sizes))]) if named else (math.inf, None)

    @once
    def few(self) -> tuple[Array, Array] | None:
        """All allowed items in order and their counts, if the query lists them, or its filter leaves only a few."""
        statistics = self.snapshot.statistics
        if self.only is None and not (len(statistics) > HEAD and self._is_narrow()):
            return None
        items = self.worth_testing() if self.only is None else np.sort(self.only)
        items = items[self.allows(items)]
        return items, statistics.counts(statistics.table.take(items))

    def worth_testing(self) -> Array:
        """In order, some items that include all which meet the conditions."""
        if (condition := self.narrowest[1]) is None:
            return np.arange(1, len(self.snapshot.index))
        return self.snapshot.by_value(condition.attribute).having(cast(OneOf, condition.test))

    def narrowed(self, *more: Condition) -> "Selection":
        return replace(self, conditions=(*self.conditions, *more))

    def allows(self, items: Array) -> Array:
        if not self.has_filter:
            return self._are_offered(items)
        allowed = self.match(items)
        allowed[allowed] = self._are_offered(items[allowed])
        return allowed

    def match(self, items: Array) -> Array:
        """Whether each meets the conditions and is young enough, whether or not it is available."""
        matches = self._meet(self.conditions[0], items) if self.conditions else np.ones(len(items), np.bool_)
        for condition in self.conditions[1:]:
            matches[matches] = self._meet(condition, items[matches])
        if self.max_age < math.inf:
            matches &= self.snapshot.appeared(items) >= self.time - self.max_age
        return matches

    def boosted(self, items: Array, scores: Array) -> Array:
        """The factors' product is kept within the bounds of one boost, so that no score overflows or becomes 0."""
        if not self.boosts:
            return scores
        product = np.ones(len(items))
        for condition, factor in self.boosts:
            product[self._meet(condition, items)] *= factor
        return np.asarray(scores * product.clip(1 / LARGEST_BOOST, LARGEST_BOOST))

    def warnings(self, attributes: Collection[str] = ()) -> list[str]:
        """A sentence for each rule that names what no item has. `attributes` are those of other rules."""
        catalogue, asked = self.snapshot.catalogue, [*self.conditions, *(each for each, _ in self.boosts)]
        unmet = [each for each in asked if not catalogue.attribute(each.attribute).may_pass(each.test)]
        if not (unmet or attributes):
            return []
        names = catalogue.attribute_names
        others = f" There are: {', '.join(names[:NAMED_ATTRIBUTES])}." if names else ""
        unknown = sorted({*attributes, *(each.attribute for each in unmet)}.difference(names))
        texts = (each.text.strip().removeprefix("-") for each in unmet if each.attribute in names and not each.of_item)
        return [
            *(f"No item has the attribute {name}.{others}" for name in unknown),
            *(f"No item has {text}." for text in texts),
        ]

    def _is_narrow(self) -> bool:
        """Right after the attribute has changed it is not taken to be, since only a walk finds all the items then."""
        snapshot, (count, condition) = self.snapshot, self.narrowest
        if condition is None or count > min(HEAD, len(snapshot.statistics) / NARROW):
            return False
        return snapshot.by_value(condition.attribute).is_of(snapshot.catalogue.attribute(condition.attribute))

    def _are_offered(self, items: Array) -> Array:
        offered = places_in(self.barred, items) < 0
        if self.snapshot.catalogue.restricts:
            offered &= self.snapshot.catalogue.are_available(items, self.time)
        if self.only is not None:
            offered &= places_in(self.only, items) >= 0
        return offered

    def _meet(self, condition: Condition, items: Array) -> Array:
        passes = self.snapshot.catalogue.attribute(condition.attribute).passes(condition.test, items)
        return ~passes if condition.negated else passes
