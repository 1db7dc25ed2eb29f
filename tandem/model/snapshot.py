"""All that a reader knows as of one moment. It never changes, so a request needs no lock."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from tandem.errors import InputError
from tandem.measuring.assignment import NOBODY_ASSIGNED, Assignment
from tandem.model.caches import Derived
from tandem.model.catalogue import ADDED_AT, IS_DESCRIBED, PUBLISHED_AT, Catalogue
from tandem.model.columns import ByValue
from tandem.model.histories import History
from tandem.model.index import ItemIndex, pieces
from tandem.model.neighbours import Neighbours
from tandem.model.placements import Placements
from tandem.model.rankers import NO_MODEL, Model
from tandem.model.statistics import APPEARED, STORED_AS, Statistics
from tandem.numeric.arrays import Array
from tandem.schemas.catalogue import ATTRIBUTE, IDS
from tandem.schemas.commits import Generation
from tandem.schemas.events import type_name
from tandem.store.links import LinkTable
from tandem.store.users import UserTable


@dataclass(frozen=True)
class Snapshot:
    generation: Generation
    index: ItemIndex
    statistics: Statistics
    neighbours: Neighbours
    catalogue: Catalogue
    derived: Derived
    users: UserTable | None = None  # A replay has none.
    own_pairs: Mapping[str, Neighbours] = field(default_factory=dict)  # by type of event
    model: Model = NO_MODEL
    other_models: Mapping[int, Model] = field(default_factory=dict)  # by version, those that a variant names
    placements: Placements = field(default_factory=Placements)
    secret: str = field(default="", repr=False)  # of the store, for cursors
    links: LinkTable | None = None  # on a site that has some
    assignment: Assignment = NOBODY_ASSIGNED  # to the variants of the running experiment

    def version_of(self, columns: Collection[str]) -> object:
        """Of what is derived from all items. It changes with these stored columns, the articles, or many events."""
        catalogue = self.catalogue
        return self.statistics.passes, catalogue.version[1], *map(catalogue.directory.get, columns)

    def histories(self, user_ids: Sequence[str]) -> list[History]:
        """In one trip to the store, or two if a user has other ids."""
        if not (self.users and len(self.statistics)):
            return [History()] * len(user_ids)
        rows = self.links.read_users(self.users, user_ids) if self.links else self.users.read_each(user_ids)
        return [History.of(each, self.statistics.item_of) for each in rows]

    def pairs_of(self, event_type: str) -> Neighbours:
        if (pairs := self.own_pairs.get(type_name(event_type) or "")) is None:
            raise InputError(
                f"The type {event_type} has no pairs of its own (these have: {', '.join(self.own_pairs) or 'none'})."
                " Add it to the setting events.own_pairs, and run `tandem rebuild`."
            )
        return pairs

    def are_known(self, items: Array) -> Array:
        """Whether each has had an event, is in the catalogue, or is an article."""
        has_events = self.statistics.table.column(STORED_AS, items) >= 0
        return np.asarray(has_events | (self.catalogue.times.column(IS_DESCRIBED, items) > 0))

    def appeared(self, items: Array) -> Array:
        """When each was published as an article, or else first rated, or else added to the catalogue, or else NaN."""
        times, first_rated = self.catalogue.times.take(items), self.statistics.table.column(APPEARED, items)
        others = np.where(np.isnan(first_rated), times[:, ADDED_AT], first_rated)
        return np.where(times[:, PUBLISHED_AT] > -np.inf, times[:, PUBLISHED_AT], others)

    def first_seen(self, items: Array, rows: Array) -> Array:
        """Like `appeared`, but an article too counts from its first rating. `rows` are the items' statistics."""
        first_rated = rows[:, APPEARED]
        if self.catalogue.names and np.count_nonzero(is_unrated := np.isnan(first_rated)):
            return np.where(is_unrated, self.appeared(items), first_rated)
        return first_rated

    def all_scores(self, order: int, items: Array) -> Array:
        """Like `Statistics.scores`, for very many items."""
        return np.concatenate([self.statistics.scores(order, items[some]) for some in pieces(len(items))])

    def by_value(self, attribute: str) -> ByValue:
        name = ATTRIBUTE + attribute
        return self.derived.get(
            ("by value", name), self, [name], lambda latest: ByValue.of(latest.catalogue.column(name))
        )

    def by_trend_then_age(self, order: int) -> Array:
        """All items, best first. Those without events come last, and the newest of them at the very end."""

        def make(latest: Snapshot) -> list[Array]:
            items = np.arange(1, len(latest.index))
            scores = latest.all_scores(order, items)
            return [items[np.argsort(np.where(scores > 0, -scores, latest.appeared(items)), kind="stable")]]

        return self.derived.get(("by trend", order), self, [IDS], make)[0]
