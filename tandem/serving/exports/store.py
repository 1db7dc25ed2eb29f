"""Streaming the store's contents out, a bounded piece at a time. Safe beside a running stream or a rebuild."""

import functools
import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TextIO

import msgspec
import numpy as np

from tandem.errors import MovedError
from tandem.model.follower import Follower
from tandem.model.snapshot import Snapshot
from tandem.model.statistics import STORED_AS
from tandem.numeric.arrays import Array, id_order, owners_of
from tandem.settings import Settings
from tandem.sources.files.export import as_text, write_csv
from tandem.store import open_store
from tandem.store.articles import ArticleTables
from tandem.store.item_rows import ItemTable, add_up
from tandem.store.rejects import all_rejects
from tandem.store.users import ROOTS, ROOTS_PER_READ

ITEMS_PER_READ = 200

Rows = Iterable[tuple[Any, ...]]


class Exports:
    def __init__(self, settings: Settings, output: TextIO) -> None:
        self._store = open_store(settings)
        self._follower = Follower(settings)
        self._follower.follow()  # A store that is down or too new should fail before the header is written.
        self._output = output
        self._cells = np.zeros(0, object)

    def ratings(self) -> None:
        def rows(first: int, snapshot: Snapshot) -> Rows:
            assert snapshot.users
            vectors = snapshot.users.read_roots(range(first, first + ROOTS_PER_READ))
            snapshot = self._after(snapshot)
            vectors = vectors.as_of(snapshot.generation.epoch).ratings()
            vectors = vectors.where(vectors.entries["item"] < len(snapshot.statistics))
            users, entries = np.array([as_text(user) for user in vectors.ids], object), vectors.entries
            times = np.datetime_as_string(entries["time"].astype("datetime64[us]"), timezone="UTC").tolist()
            items = self._names(snapshot, snapshot.statistics.item_of[entries["item"]])
            return zip(users[owners_of(vectors.starts)], items, entries["rating"].tolist(), times, strict=True)

        pieces = (self._follower.read(functools.partial(rows, first)) for first in range(0, ROOTS, ROOTS_PER_READ))
        write_csv(self._output, ("user_id", "item_id", "rating", "timestamp"), itertools.chain.from_iterable(pieces))

    def counts(self) -> None:
        def rows(snapshot: Snapshot, items: Array) -> Rows:
            stored_as = snapshot.statistics.table.column(STORED_AS, items).astype(np.int32)
            stored = ItemTable(self._store, snapshot.generation).read_rows(stored_as[stored_as >= 0].tolist())
            snapshot = self._after(snapshot)
            generation, item_of = snapshot.generation, snapshot.statistics.item_of
            for block in add_up(stored_as[stored_as >= 0], stored, generation, len(item_of)):
                known = (block.others < len(item_of) - 1) & (block.users != 0)
                pairs = block.items[owners_of(block.starts)][known], block.others[known]
                names = (self._names(snapshot, item_of[each]) for each in pairs)
                yield from zip(*names, block.users[known].tolist(), strict=True)

        write_csv(self._output, ("item_a", "item_b", "count"), self._by_item(rows))

    def neighbours(self) -> None:
        """As in any list, no neighbour is unavailable or deleted. An unavailable item still has its own list."""

        def rows(snapshot: Snapshot, items: Array) -> Rows:
            items = items[_are_present(snapshot, items)]
            edges, _ = snapshot.neighbours.similar(items, snapshot.neighbours.lists(items))
            order = np.lexsort((-edges.weights, edges.seeds))
            order = order[snapshot.catalogue.are_available(edges.items[order], time.time_ns() // 1000)]
            names = (self._names(snapshot, each[order]) for each in (items[edges.seeds], edges.items))
            return zip(*names, edges.weights[order].tolist(), strict=True)

        write_csv(self._output, ("item_id", "neighbour_id", "score"), self._by_item(rows))

    def article_similarity(self) -> None:
        snapshot, now = self._follower.follow().snapshot, time.time_ns() // 1000
        rows = (
            (as_text(article), as_text(other), f"{each[other]:0.4f}")
            for article, each in ArticleTables(self._store).all_similar()
            if _are_present(snapshot, snapshot.index.find([article]))[0]
            for other in itertools.compress(each, snapshot.catalogue.are_available(snapshot.index.find(each), now))
        )
        write_csv(self._output, ("article_id", "neighbour_id", "distance"), rows)

    def article_vectors(self) -> None:
        self._json_lines(
            {
                "article_id": article_id,
                "channel_id": channel_value(article.channel),
                "vector": np.frombuffer(article.vector, "<f4").tolist(),
            }
            for article_id, article in ArticleTables(self._store)
            if article.vector
        )

    def rejects(self) -> None:
        self._json_lines(reject.describe() for reject in all_rejects(self._store))

    def _by_item(self, rows: Callable[[Snapshot, Array], Rows]) -> Iterator[tuple[Any, ...]]:
        """An item keeps its number in the reader's index, so a switch of generation in between does no harm."""
        snapshot = self._follower.follow().snapshot
        items = snapshot.index.find(sorted(snapshot.index.names(snapshot.statistics.item_of[:-1]), key=id_order))
        for some in np.split(items, range(ITEMS_PER_READ, len(items), ITEMS_PER_READ)):
            yield from self._follower.read(lambda snapshot, some=some: list(rows(snapshot, some)))  # type: ignore[misc]

    def _after(self, snapshot: Snapshot) -> Snapshot:
        """The same generation as of now, so that it knows the items of all that was just read."""
        latest = self._follower.follow().snapshot
        if latest.generation.name != snapshot.generation.name:
            raise MovedError("The store switched generations.")
        return latest

    def _names(self, snapshot: Snapshot, items: Array) -> Array:
        """Each item's id as a CSV cell."""
        if new := snapshot.index.ids[len(self._cells) :]:
            self._cells = np.append(self._cells, np.array([as_text(each) for each in new], object))
        return np.asarray(self._cells[items])

    def _json_lines(self, objects: Iterable[object]) -> None:
        self._output.writelines(msgspec.json.encode(each).decode() + "\n" for each in objects)


def _are_present(snapshot: Snapshot, items: Array) -> Array:
    """Whether each is not deleted. Availability is in memory, so asking for it first saves reading nearly every row."""
    present = snapshot.catalogue.are_available(items, time.time_ns() // 1000)
    ids = snapshot.index.names(items[~present])
    deleted = snapshot.catalogue.deleted(ids)
    present[~present] = [each not in deleted for each in ids]
    return present


def channel_value(channel: str) -> str | int | None:
    """A channel that is a number is given back as one."""
    return int(channel) if id_order(channel)[0] == 0 and str(int(channel)) == channel else channel or None
