"""What every source, feature and reranker must do, Tandem's own and a plug-in's alike."""

import itertools
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np
from msgspec.structs import replace

from tandem.errors import InputError, MovedError, TandemError, UnreachableError
from tandem.model.follower import Follower
from tandem.model.index import NO_ITEMS
from tandem.model.snapshot import Snapshot
from tandem.numeric.arrays import Array
from tandem.ranking.candidates import Candidates
from tandem.ranking.components import Components, Reranker
from tandem.ranking.context import Context
from tandem.ranking.query import Query
from tandem.ranking.simple_lists import trending
from tandem.schemas.rules import Filters
from tandem.settings import Settings, load_settings
from tandem.store.users import ROOTS, ROOTS_PER_READ

T = TypeVar("T")

TRENDING_ITEMS = 30  # that features are tried on, besides the user's own
PROPOSED_ITEMS = 5  # from each source, that they are tried on too


def check(settings: Settings | None = None, *, users: int = 10) -> None:
    """Try every component on some of the site's users, and raise a TandemError that names all that is wrong.

    >>> def test_our_plugins():
    ...     tandem.plugins.check()
    """
    settings = settings or load_settings()
    components = Components(settings.ranking.plugins)
    if problems := Follower(settings).read(lambda snapshot: _Examination(snapshot, components).of(users)):
        raise TandemError("\n".join(problems))


class _Examination:
    """Each call gets a context of its own, so that no result is merely remembered."""

    def __init__(self, snapshot: Snapshot, components: Components) -> None:
        self._snapshot, self._components = snapshot, components
        self._time = time.time_ns() // 1000
        self._active_sources: set[str] = set()  # that gave a candidate
        self._proposed = defaultdict[int, set[int]](set)  # for each query, by the sources
        self._active_features: set[str] = set()  # that were not always 0

    def of(self, users: int) -> list[str]:
        """A sentence for each component that is at fault."""
        if not (queries := list(self._queries(users))):
            raise InputError("The site has no events to try the components on. Publish some, and run the stream.")
        components, without_history = self._components, Query("trending", time=self._time)
        features = components.features_for(tuple(components.feature_names(self._snapshot)))[0]
        sources = dict.fromkeys(components.sources.values())
        problems = [
            *(_first_failure(self._try_source, each.names, queries) for each in sources),
            *(_first_failure(self._try_feature, each.names, queries) for each in features),
            *(_first_failure(self._try_reranker, each, [*queries, without_history]) for each in components.rerankers),
        ]
        return list(filter(None, problems)) or list(self._idle())

    def _queries(self, users: int) -> Iterator[Query]:
        """For each user a list of new items, one with repeats, and one on a page. Also a guest's with their items."""
        if not (table := self._snapshot.users) or not len(self._snapshot.statistics):
            return
        roots = (range(first, first + ROOTS_PER_READ) for first in range(0, ROOTS, ROOTS_PER_READ))
        ids = list(itertools.islice((user for some in roots for user in table.read_roots(some).ids), users))
        for user, history in zip(ids, self._snapshot.histories(ids), strict=True):
            if own := self._snapshot.index.names(history.latest.items[:3]):
                query = Query("recommendations", user_id=user, history=history, time=self._time)
                yield from (query, replace(query, filters=Filters(seen=True)))
                yield replace(query, filters=Filters(item=own[-1]))
                yield Query("guest", ids=tuple(own), time=self._time)

    def _context(self, query: Query) -> Context:
        return Context(self._snapshot, query, self._components)

    def _try_source(self, names: tuple[str, ...], query: Query) -> None:
        first, second = (Candidates.retrieve(self._context(query), names).found_by for _ in range(2))
        for name in names:
            if not np.array_equal(items := first.get(name, NO_ITEMS), second.get(name, NO_ITEMS)):
                raise TandemError(f"The source {name!r} gives other items when it is asked the same again.")
            if len(items):
                self._active_sources.add(name)
                self._proposed[id(query)] |= set(items[:PROPOSED_ITEMS].tolist())

    def _try_feature(self, names: tuple[str, ...], query: Query) -> None:
        def values(items: Array) -> Array:
            return Candidates(self._context(query), items).features(names)

        context = self._context(query)
        picks = itertools.islice(trending(context).picks, TRENDING_ITEMS)
        others = [*(each.item for each in picks), *sorted(self._proposed[id(query)])]
        items = np.append(context.visited.items[:3], others).astype(np.int64)
        rows, some = values(items), np.arange(len(items))[::-4]
        values(NO_ITEMS)
        for name, row, again, among_few in zip(names, rows, values(items), values(items[some]), strict=True):
            if not np.array_equal(row, again):
                raise TandemError(f"The feature {name!r} gives other values when it is asked the same again.")
            if not np.allclose(row[some], among_few, 1e-4, 1e-5):
                raise TandemError(
                    f"The feature {name!r} gives an item a value that depends on the other items or their order."
                    " Learning sees only a sample of them, so it would differ from serving."
                )
            if row.any():
                self._active_features.add(name)

    def _try_reranker(self, reranker: Reranker, query: Query) -> None:
        def reranked() -> list[object]:
            context = self._context(query)
            return list(itertools.islice(reranker.rerank(context, iter(trending(context).picks)), query.n))

        if reranked() != reranked():
            raise TandemError(f"The reranker {reranker.name!r} gives another list when it is asked the same again.")

    def _idle(self) -> Iterator[str]:
        """Some of Tandem's own components do nothing on a given site. In a plug-in that is likely a misspelt name."""
        own = Components()
        for name in sorted(self._components.sources.keys() - own.sources.keys() - self._active_sources):
            yield f"The source {name!r} never gave an item that the site knows and that a list may hold."
        for name in sorted(self._components.features.keys() - own.features.keys() - self._active_features):
            yield f"The feature {name!r} was always 0 or missing. Does it name an attribute that no item has?"


def _first_failure(attempt: Callable[[T, Query], None], component: T, queries: list[Query]) -> str | None:
    try:
        for query in queries:
            attempt(component, query)
    except (UnreachableError, MovedError):
        raise
    except TandemError as error:
        return str(error)
    return None
