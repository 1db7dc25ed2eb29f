"""The only code that follows the store's commits: on a thread in a server, and in one call anywhere else."""

import contextlib
import functools
import gc
import logging
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tandem.cooccurrence.neighbours import to_neighbours
from tandem.errors import DamagedError, MovedError, TandemError, UnreachableError
from tandem.measuring.assignment import Assignment
from tandem.model.caches import Derived, RowCache
from tandem.model.catalogue_follower import CatalogueFollower
from tandem.model.index import ItemIndex
from tandem.model.neighbours import CACHED_LISTS, NO_LISTS, Neighbours
from tandem.model.placements import Placements
from tandem.model.rankers import NO_MODEL, Model
from tandem.model.snapshot import Snapshot
from tandem.model.statistics import Statistics
from tandem.model.waiting import elsewhere, in_time
from tandem.schemas.commits import Generation
from tandem.schemas.item_layout import ItemLists
from tandem.schemas.parameters import ModelParameters
from tandem.settings import Settings
from tandem.store import open_store
from tandem.store.base import Store
from tandem.store.commits import articles_record, items_record, ratings_record
from tandem.store.experiments import experiments_record
from tandem.store.item_rows import ItemTable, add_up
from tandem.store.item_statistics import StatisticsFeed
from tandem.store.keys import grace_seconds
from tandem.store.lease import CommitCell, read_together
from tandem.store.links import LinkTable
from tandem.store.lost import refuse_lost_store
from tandem.store.placements import PlacementStore, placements_record
from tandem.store.rankers import learning_record, read_model
from tandem.store.users import UserTable

log = logging.getLogger(__name__)

T = TypeVar("T")

ATTEMPTS = 4
POLL_SECONDS = 0.05
NO_GENERATION = Generation("none", ModelParameters("cooccurrence", 1, 1, 1, 1))


class Followed(NamedTuple):
    snapshot: Snapshot
    seen: float  # when the store last said that it was the latest


class Follower:
    """Safe to share between threads."""

    def __init__(
        self,
        settings: Settings,
        staleness: float = 0,
        check: Callable[[Model], None] = lambda _: None,
        store: Store | None = None,
    ) -> None:
        """`check` raises a DamagedError for a model that cannot be used."""
        self.failure: TandemError | None = None  # of the thread's last attempt
        self._settings, self._staleness, self._check = settings, staleness, check
        self._assignment = Assignment(settings.experiment)
        self.store = store or open_store(settings)
        followed = ratings_record, learning_record, items_record, articles_record, placements_record, experiments_record
        self._records: list[CommitCell[Any]] = [each(self.store) for each in followed]
        self._index, self._derived = ItemIndex(), Derived()
        self._catalogue = CatalogueFollower(self.store, self._index)
        self._generations: dict[str, _GenerationFollower] = {}
        self._models = {0: NO_MODEL}
        self._following = threading.Lock()
        self._failed_at = 0.0
        self._prepare: Callable[[Snapshot], object] | None = None  # while a thread follows
        self._latest: Followed | None = None

    @property
    def age(self) -> float:
        """For how many seconds the store has not been heard from."""
        return time.monotonic() - self._latest.seen if self._latest else 0.0

    def read(self, answer: Callable[[Snapshot], T]) -> T:
        """An answer from one whole generation: one that may have spanned its removal is made again."""
        for attempt in range(1, ATTEMPTS + 1):
            try:
                snapshot, seen = self._current()
                result = answer(snapshot)
                if time.monotonic() - seen < grace_seconds(snapshot.generation.items) or self._serves(snapshot):
                    return result
                elsewhere(self.follow)
            except MovedError:
                if attempt == ATTEMPTS:
                    raise
        raise MovedError("The store kept switching generations while it was read.")

    def follow(self, staleness: float = 0) -> Followed:
        """Catch up with the store, unless that was done in the last `staleness` seconds."""
        asked = time.monotonic()
        with self._following:
            if self.failure and asked < self._failed_at:
                raise self.failure  # Otherwise the queued threads would each wait for the dead store in turn.
            if self._latest is None or self._latest.seen < asked - staleness:
                try:
                    latest = self._next()
                except TandemError as error:
                    self.failure, self._failed_at = error, time.monotonic()
                    raise
                try:
                    if self._prepare:
                        self._prepare(latest.snapshot)
                finally:  # Lists that do not need what failed can still be made.
                    self._latest, self.failure = latest, None
            return self._latest

    @contextlib.contextmanager
    def on_a_thread(self, prepare: Callable[[Snapshot], object]) -> Iterator[None]:
        """Inside the block, requests only take the latest snapshot. They get it after `prepare` has.

        The block begins once the first is loaded, or has failed to. Until then a server must not look ready.
        """
        stop, tried = threading.Event(), threading.Event()
        thread = threading.Thread(target=self._keep_up, args=[stop, tried], name="follower", daemon=True)
        self._derived.is_kept_fresh, self._prepare = True, prepare
        thread.start()
        try:
            tried.wait()
            yield
        finally:
            stop.set()
            thread.join(5)
            self._derived.is_kept_fresh, self._prepare = False, None

    def _current(self) -> Followed:
        latest = self._latest
        if latest and self._derived.is_kept_fresh:
            if self.failure and not isinstance(self.failure, UnreachableError | MovedError):
                raise self.failure.with_traceback(None)
            return latest
        if latest and time.monotonic() - latest.seen < self._staleness:
            return latest
        return elsewhere(lambda: self.follow(self._staleness))

    def _serves(self, snapshot: Snapshot) -> bool:
        record = in_time(ratings_record(self.store).read)
        return record is None or (record.state.generation or NO_GENERATION).name == snapshot.generation.name

    def _keep_up(self, stop: threading.Event, tried: threading.Event) -> None:
        last, pause = None, 0.0
        while not stop.wait(pause):
            try:
                snapshot, pause = self.follow().snapshot, POLL_SECONDS
                if last is None:
                    gc.freeze()  # or each full collection would stop all requests to go through every word and value
                if snapshot is not last:
                    last = snapshot
                    snapshot.neighbours.cache.read_ahead(snapshot.neighbours.read_ahead)
                    snapshot.catalogue.cached_titles.read_ahead(snapshot.catalogue.titles)
                    snapshot.catalogue.articles.read_ahead()
                self._derived.refresh(snapshot)
            except Exception as error:
                if pause < 1:
                    log.warning("Lists cannot follow the store. %s", error, exc_info=not isinstance(error, TandemError))
                pause = 1
            tried.set()

    def _next(self) -> Followed:
        seen, last = time.monotonic(), self._latest.snapshot if self._latest else None
        ratings, learning, items, articles, saved, experiments = read_together(self._records)
        if (experiment := experiments.running(self._settings)) != self._assignment.experiment:
            self._assignment = Assignment(experiment)
        is_same = last and last.placements.state == saved
        placements = last.placements if last and is_same else Placements(saved, PlacementStore(self.store))
        if (generation := ratings.generation) is None:
            refuse_lost_store(self._settings, self.store)
            generation = NO_GENERATION
        self._models = {each: self._model(each) for each in {0, learning.version, *experiment.models}}
        if last and last.assignment is not self._assignment:
            last = replace(last, assignment=self._assignment, other_models=self._models)
        model, catalogue = self._models[learning.version], self._catalogue.follow(items, articles)
        by_learning = learning.fitted_below if learning.fitted_generation == generation.name else 0
        fitted_below = generation.fitted_below or by_learning
        if last and (last.generation, last.model, last.neighbours.fitted_below) == (generation, model, fitted_below):
            if is_same and last.catalogue is catalogue and last.secret == ratings.secret:
                return Followed(last, seen)
            return Followed(replace(last, catalogue=catalogue, placements=placements, secret=ratings.secret), seen)

        # A follower that fails halfway is dropped, and the next attempt reads its generation anew.
        known, self._generations = self._generations, {}
        passes = last.statistics.passes if last else 0
        generations = {"": generation, **generation.own_pairs}
        followers = {
            each.name: known.get(each.name) or _GenerationFollower(self.store, each, passes)
            for each in generations.values()
        }
        pairs = {
            kind: followers[each.name].follow(each, self._index, model.half_life) for kind, each in generations.items()
        }
        self._generations, neighbours = followers, replace(pairs.pop(""), fitted_below=fitted_below)
        users, statistics = followers[generation.name].users, neighbours.statistics
        parts = self._index, statistics, neighbours, catalogue, self._derived, users, pairs, model, self._models
        links = LinkTable(self.store, generation.name) if generation.has_links else None
        return Followed(Snapshot(generation, *parts, placements, ratings.secret, links, self._assignment), seen)

    def _model(self, version: int) -> Model:
        """One that cannot be used is passed over, since the blend can still make lists."""
        if version in self._models:
            return self._models[version]
        try:
            self._check(model := Model.of(version, read_model(self.store, version)))
        except DamagedError as error:
            log.warning("%s The blend serves in its place. Mend that, or replace the model with `tandem learn`.", error)
            return NO_MODEL
        return model


class _GenerationFollower:
    def __init__(self, store: Store, generation: Generation, passes: int) -> None:
        self.users = UserTable(store, generation.name)
        self._store, self._feed = store, StatisticsFeed(store, generation.name)
        self._table = ItemTable(store, generation)
        self._statistics = Statistics.empty(generation.parameters, passes + 1)
        self._cache = RowCache[int, ItemLists](CACHED_LISTS, NO_LISTS)

    def follow(self, generation: Generation, index: ItemIndex, half_life: int) -> Neighbours:
        if generation.parameters.half_life_hours != self._statistics.parameters.half_life_hours:
            self._feed = StatisticsFeed(self._store, generation.name)
        anew, changes = self._feed.follow(generation)
        if anew:
            self._statistics = Statistics.empty(generation.parameters, self._statistics.passes)
        self._statistics = replace(self._statistics, parameters=generation.parameters).after(changes, index, half_life)
        read_row = functools.partial(self._read_row, generation, len(self._statistics))
        return Neighbours(self._statistics, self._cache, self._table.read_lists, read_row)

    def _read_row(self, generation: Generation, size: int, item: int) -> bytes:
        if (stored := in_time(lambda: self._table.read_rows([item]))) is None:
            return b""
        rows = elsewhere(lambda: next(add_up(np.array([item]), stored, generation, size)))
        return to_neighbours(rows, generation.parameters.statistics).tobytes()
