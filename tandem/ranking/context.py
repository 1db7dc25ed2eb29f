"""One query on one snapshot, with what several sources and features want to know of it. Each is worked out once."""

import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from msgspec.structs import replace

from tandem.errors import InputError
from tandem.model.histories import Events, History
from tandem.model.index import NO_ITEMS, ONLY_UNKNOWN
from tandem.model.rating_scale import LOW_RATING
from tandem.model.snapshot import Snapshot
from tandem.numeric.arrays import Array, best_first
from tandem.numeric.hashing import distinct_in_order, places_in
from tandem.numeric.tiered import Floats, Ints, loop
from tandem.once import once
from tandem.ranking.picks import Pick, in_order
from tandem.ranking.query import Query
from tandem.ranking.selection import Selection
from tandem.schemas.events import type_name
from tandem.schemas.rules import ONLY
from tandem.schemas.times import SECOND, SESSION_GAP
from tandem.schemas.user_layout import NO_TYPE

if TYPE_CHECKING:
    from tandem.ranking.components import Components

T = TypeVar("T")

SAME_MOMENT = 1000  # microseconds; events that are closer, such as the lines of a file without times, have no order
MOST_SEEDS = 500
RECENCY, RECENCY_FLOOR = 0.7, 1e-3  # an item weighs this much of the next newer one, and at least this


class Seeds(NamedTuple):
    """The user's items that may lead to others, the latest first."""

    items: Array
    recency: Array  # 1 for the last moment and the site's usual rating, and up to 2 for a higher one
    last: int  # how many of them are of the history's last moment


class Context:
    """`history` is the user's or the guest's. `visited` is its latest events with the page's items in front."""

    def __init__(
        self, snapshot: Snapshot, query: Query, components: "Components", shared: dict[object, Any] | None = None
    ) -> None:
        """Queries that differ in nothing but `seen` and other filters may be given one dictionary for `shared`."""
        self.snapshot, self.query, self.components = snapshot, query, components
        self.statistics = snapshot.statistics
        self.model = snapshot.other_models.get(query.model, snapshot.model) if query.model else snapshot.model
        self.stages: dict[str, float] = {}
        self._stage_began = time.perf_counter()
        self._shared = {} if shared is None else shared

        filters, index = query.filters, snapshot.index
        self.type = self._type_of(filters.type) if filters.type is not None and query.kind != "similar" else NO_TYPE
        self.history = self._guest_history() if query.kind == "guest" else query.history
        self.page = index.known(filters.texts("item") + query.ids * (query.kind == "similar"))
        self.now = max(self.statistics.now, int(times[0]) if len(times := self.history.latest.times) else 0)
        self.visited = self._with_page(self.history.latest) if len(self.page) else self.history.latest
        self.seen = filters.seen or query.kind == "rank"
        self.selection = self._selection()

    def end_stage(self, name: str) -> None:
        began, self._stage_began = self._stage_began, time.perf_counter()
        self.stages[name] = self.stages.get(name, 0) + self._stage_began - began

    def shared(self, work: Callable[..., T], *arguments: Any) -> T:
        """`work(context, *arguments)`, done at most once for this query."""
        if (key := (work, arguments)) not in self._shared:
            self._shared[key] = work(self, *arguments)
        result: T = self._shared[key]
        return result

    def picks(self, items: Array, scores: Array) -> Iterator[Pick]:
        """Those of some scored items that are allowed, boosted, and best first."""
        scores = self.selection.boosted(items, scores * self.selection.allows(items))
        return in_order([best_first(items, scores)], self.snapshot.index.ids)

    @once
    def seeds(self) -> Seeds:
        ordered = self.statistics.pace.kind != "no times" or self.query.kind == "guest"
        return Seeds(*_weigh(*self.visited, self.statistics.scale.usual, ordered))

    @once
    def in_session(self) -> bool:
        """Whether the user's last item was liked, and opened so lately that the next would be a step from it."""
        return self.seeds.last > 0 and self.now - int(self.visited.times[0]) < SESSION_GAP

    @once
    def had(self) -> Array:
        """What `seen` is about: the user's items, or with a `type` those that they gave such an event."""
        if self.type == NO_TYPE or self.query.kind == "guest":
            return self.history.latest.items
        return distinct_in_order(self.history.events.items[self.history.events.types == self.type])[0]

    @property
    def offers_own(self) -> bool:
        """Whether the list may hold items of the user's history."""
        return len(self.history.latest.items) > (0 if self.seen else len(self.had))

    def _selection(self) -> Selection:
        snapshot, query, own = self.snapshot, self.query, self.history.latest
        has_page = query.filters.item or query.kind == "similar"
        page = self.page if has_page else own.items if query.kind == "guest" else None
        barred = [ONLY_UNKNOWN, snapshot.index.known(query.filters.texts("exclude")), self.page]
        if self.offers_own:
            limits = np.where(own.types == NO_TYPE, self.statistics.scale.dislike, -1e-9)
            barred.append(own.items[own.ratings <= limits])  # returned or disliked
        barred.append(NO_ITEMS if self.seen else self.had)
        only = snapshot.index.known(query.ids) if query.kind == "rank" else None
        if self.seen == ONLY:
            only = self.had if only is None else only[places_in(self.had, only) >= 0]
        return replace(
            Selection.of(snapshot, query.filters, query.time, page), barred=np.concatenate(barred), only=only
        )

    def _type_of(self, given: str) -> int:
        weights = self.statistics.parameters.weights
        usable = {name: at for at, (name, weight) in enumerate(weights, 1) if weight >= 0}
        if (code := usable.get(type_name(given) or "")) is None and len(self.statistics):
            raise InputError(
                f"type={given[:100]} needs a weight of 0 or more in the setting events.weights"
                f" (these have one: {', '.join(usable) or 'none'})."
            )
        return code or NO_TYPE

    def _guest_history(self) -> History:
        items = self.snapshot.index.known(self.query.ids)[::-1]
        return History.of_events(self._liked(items, self.statistics.now - self.model.step * np.arange(len(items))))

    def _with_page(self, own: Events) -> Events:
        others = own.take(places_in(self.page, own.items) < 0)
        self.now = max(self.now, int(others.times[0]) + SECOND if len(others.times) else 0)
        page = distinct_in_order(self.page)[0]
        return Events(*map(np.concatenate, zip(self._liked(page, np.full(len(page), self.now)), others, strict=True)))

    def _liked(self, items: Array, times: Array) -> Events:
        rating = max(self.statistics.scale.usual, 1.0)
        return Events(items, times, np.full(len(items), rating), np.full(len(items), NO_TYPE))


@loop
def _weigh(items: Ints, times: Ints, ratings: Floats, types: Ints, usual: float, ordered: bool) -> tuple[Any, ...]:
    size = min(len(items), MOST_SEEDS)
    seeds, recency = np.empty(size, np.int64), np.empty(size)
    count, last, by_age = 0, 0, 1.0
    for at in range(size):
        if ordered and at and times[at - 1] - times[at] >= SAME_MOMENT:
            by_age *= RECENCY
        if usual > 0:
            liking = min((ratings[at] / usual - LOW_RATING) / (1 - LOW_RATING), 2.0)
        else:
            liking = 1.0 if ratings[at] > usual and (types[at] == NO_TYPE or ratings[at] >= 0) else 0.0
        if liking > 1e-6:
            seeds[count], recency[count] = items[at], (RECENCY_FLOOR + (1 - RECENCY_FLOOR) * by_age) * liking
            count += 1
            last += by_age == 1
    return seeds[:count], recency[:count], last
