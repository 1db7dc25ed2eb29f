"""Answering queries from the store. The Python API, the commands and the HTTP routes all go through this."""

import contextlib
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from tandem.model.content import descriptive_columns, postings_of
from tandem.model.follower import Follower
from tandem.model.histories import History
from tandem.model.placements import SavedQuery
from tandem.model.snapshot import Snapshot
from tandem.model.waiting import in_time, is_late
from tandem.once import once
from tandem.ranking.answers import Recommendations, Similar
from tandem.ranking.components import Components
from tandem.ranking.context import Context
from tandem.ranking.cursors import Cursor
from tandem.ranking.pipeline import make_list
from tandem.ranking.query import Query, attribute_rules
from tandem.schemas.measuring import item_key
from tandem.serving.embargo import for_browser, without_embargoed
from tandem.serving.fatigue import NEEDS_MEASURING, Fatigue, tired_of
from tandem.serving.fields import Fields
from tandem.serving.measuring import Impression, Measuring
from tandem.settings import Settings
from tandem.settings.ranking import Scoring
from tandem.store.base import Store

LATE = "The store did not answer in time, so this list was made from what the server holds in memory."
_LISTS = {"guest": "recommendations"}  # as a placement names a kind of query
_NO_HISTORY = History()


class Reader:
    """Safe to share between threads."""

    def __init__(self, settings: Settings, staleness: float = 0, store: Store | None = None) -> None:
        self.components = Components(settings.ranking.plugins)
        self.measuring = Measuring(settings)
        self.follower = Follower(settings, staleness, self.components.check, store)
        self.fields, self.fatigue = Fields(), Fatigue(self.follower.store, is_measured=settings.measure.enabled)
        self._scoring = settings.ranking.scoring

    def answer(
        self,
        query: Query,
        placement: str | None = None,
        *,
        label: str | None = None,
        record: bool = True,
        history: History | None = None,
    ) -> Recommendations | Similar:
        """A list with a `placement`, or else a `label`, is measured, and takes part in the experiment.

        A `history` stands in for the user's stored one.
        """
        self.fatigue.check(query.filters)
        name = label if placement is None else placement

        def make(snapshot: Snapshot) -> tuple[Recommendations | Similar, Impression | None]:
            own, impression = self.measuring.begin(snapshot.assignment, query, name, record=record)
            saved = snapshot.placements.get(placement, own.version) if placement else None
            answer = self.list_for(snapshot, own, saved, Viewer(snapshot, query.user_id, history))
            if saved and saved.placement.list != _LISTS.get(query.kind, query.kind) and query.kind != "rank":
                answer.warnings.append(f"The placement {placement} is saved for the list {saved.placement.list}.")
            return answer, impression

        answer, impression = self.follower.read(make)
        if impression:
            impression.record(answer)
        return answer

    def list_for(
        self, snapshot: Snapshot, query: Query, saved: SavedQuery | None, viewer: "Viewer"
    ) -> Recommendations | Similar:
        """One list from one snapshot. It is not measured."""
        began = time.perf_counter()
        query = query.with_placement(saved) if saved else query
        filters = query.filters
        if filters.cursor:
            query = replace(query, cursor=Cursor.opened(filters.cursor, snapshot.secret, query.subject))
        if filters.max_impressions and query.user_id:
            query = replace(query, tired_of=tired_of(viewer.ignored(self.fatigue), filters.max_impressions))
        history = viewer.history if query.needs_history else _NO_HISTORY
        read = time.perf_counter()
        shared = viewer.shared[query.kind, query.model, filters.type, filters.item]
        answer = make_list(context := self.context(snapshot, query, history, shared))
        if filters.fields:
            self.fields.add(snapshot, context.query, answer)
        if query.is_for_browser:
            for_browser(answer)
        if len(answer.items) == query.n and not query.offset:
            keys = [*query.cursor.keys, *[item_key(each.item_id) for each in answer.items]]
            answer.next = Cursor(query.cursor.place + query.n, keys).sealed(snapshot.secret, query.subject)
        if filters.max_impressions and not self.fatigue.is_measured:
            answer.warnings.append(NEEDS_MEASURING)
        if is_late():
            answer.fallback, answer.warnings = True, [*answer.warnings, LATE]
        answer.stages = {"history": read - began, **context.stages, "total": time.perf_counter() - began}
        return answer

    def context(
        self, snapshot: Snapshot, query: Query, history: History, shared: dict[object, Any] | None = None
    ) -> Context:
        scoring = query.scoring or scoring_of(self._scoring, snapshot.generation.parameters.ranking)
        query = replace(query, history=history, scoring=scoring, time=time.time_ns() // 1000)
        query = without_embargoed(snapshot, query) if query.is_for_browser else query
        return Context(snapshot, query, self.components, shared)

    @contextlib.contextmanager
    def serving(self) -> Iterator[None]:
        """Inside the block a thread follows the store, and prepares all that takes a pass over the catalogue."""
        with self.follower.on_a_thread(self._prepare), contextlib.closing(self.measuring):
            yield

    def _prepare(self, snapshot: Snapshot) -> None:
        catalogue = snapshot.catalogue
        self.fields.read_ahead(catalogue)
        if catalogue.names:
            catalogue.column(catalogue.price_name)
            for name in descriptive_columns(snapshot):
                postings_of(snapshot, name)
            for saved in snapshot.placements.current.values():
                conditions, boosts, caps, _ = attribute_rules(saved.filters)
                for name in {*caps, *(each.attribute for each in conditions), *(each.attribute for each, _ in boosts)}:
                    catalogue.attribute(name)


class Viewer:
    """What the store holds on the user of one request. Each part is read once, and only if a list needs it."""

    def __init__(self, snapshot: Snapshot, user_id: str | None, history: History | None = None) -> None:
        self._snapshot, self._user_id, self._given = snapshot, user_id or "", history
        self.shared = defaultdict[object, dict[object, Any]](dict)  # among lists that differ only in their filters
        self._ignored: Mapping[int, int] | None = None

    @once
    def history(self) -> History:
        if not (user := self._user_id):
            return _NO_HISTORY
        return self._given or in_time(lambda: self._snapshot.histories([user])[0]) or _NO_HISTORY

    def ignored(self, fatigue: Fatigue) -> Mapping[int, int]:
        if self._ignored is None:
            self._ignored = fatigue.ignored(self._user_id, self.history, self._snapshot.index, time.time_ns() // 1000)
        return self._ignored


def scoring_of(own: Scoring | None, of_stream: Mapping[str, Scoring | None] | None) -> Scoring:
    return own or (of_stream or {}).get("scoring") or "auto"


def shown(answer: Recommendations | Similar, query: Query) -> Recommendations | Similar:
    """The time of each stage is given only on request, in milliseconds."""
    stages = answer.stages if query.explain else None
    answer.stages = stages and {name: round(1000 * seconds, 3) for name, seconds in stages.items()}
    return answer
