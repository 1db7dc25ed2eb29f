"""Following the commits of the catalogue and of the articles."""

import threading
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from tandem.catalogue.items import keys_of
from tandem.catalogue.parts import Part
from tandem.catalogue.titles import fold, words_of
from tandem.errors import UnreachableError
from tandem.model import catalogue as times
from tandem.model.articles import Articles
from tandem.model.caches import RowCache
from tandem.model.catalogue import NO_TIMES, WORDS, Catalogue, attributes_of
from tandem.model.columns import ARTICLES, CATALOGUE, Column
from tandem.model.index import NO_ITEMS, ItemIndex
from tandem.model.waiting import elsewhere
from tandem.numeric.arrays import Array
from tandem.numeric.versioned import Table, with_room
from tandem.schemas.articles import ArticlesState
from tandem.schemas.catalogue import ADDED, ATTRIBUTE, CHANNEL, IDS, STARTS, TITLE, ItemsState, Key
from tandem.store.articles import StoredAttributes
from tandem.store.base import Store
from tandem.store.catalogue import Feed, StoredCatalogue

CACHED_TITLES = 100_000
ARTICLES_PER_READ = 1000
LONGEST_WAIT_SECONDS = 30


class CatalogueFollower:
    """After a failure it may have taken changes that it has not applied, so its next call reads everything anew."""

    latest: Catalogue
    _is_whole: bool
    _identity: int

    def __init__(self, store: Store, index: ItemIndex, articles_store: Store | None = None) -> None:
        self._store, self._articles_store = store, articles_store or store
        self._index = index
        self._lock = threading.Lock()
        self._wanted: set[str] = set()
        self._start_anew()

    def follow(self, items: ItemsState, articles: ArticlesState) -> Catalogue:
        with self._lock:
            if not self._is_whole or self._identity not in (0, items.identity):  # The store was emptied, or restored.
                self._start_anew()
            if (items.epoch, articles.epoch) != self.latest.version:
                self._is_whole = False
                self.latest = self._after(items, articles)
                self._is_whole, self._identity = True, items.identity
            return self.latest

    def _start_anew(self) -> None:
        self._stored, self._attributes = StoredCatalogue(self._store), StoredAttributes(self._articles_store)
        self._feeds: dict[str, Feed] = {name: self._stored.feed(name) for name in (IDS, ADDED, STARTS)}
        self._item_of_number = NO_ITEMS
        self._article_names: set[str] = set()
        self._is_whole, self._identity = True, 0
        articles = Articles(self._articles_store, ArticlesState(), self._attributes)
        self.latest = Catalogue(
            self._index,
            Table.empty(NO_TIMES),
            articles,
            frozenset(),
            {},
            self._load,
            self._stored.read,
            RowCache(CACHED_TITLES, None),
        )

    def _after(self, items: ItemsState, state: ArticlesState) -> Catalogue:
        table, articles, changed = self.latest.times, self.latest.articles, list[str]()
        if items.epoch != self.latest.version[0]:
            self._stored.follow(items)
            table = self._with_items(table)
        if state.epoch != articles.state.epoch:
            articles = Articles(self._articles_store, state, self._attributes, articles)
            changed = list(dict.fromkeys(self._attributes.changed))
            self._attributes.changed.clear()
            table = self._with_articles(table, changed)
        names = {*self._stored.directory, *self._article_names}
        names |= {WORDS} if TITLE in names else set()
        columns = {name: self._column(name, self.latest.columns.get(name), changed) for name in self._wanted & names}
        return replace(
            self.latest,
            times=table,
            articles=articles,
            names=frozenset(names),
            columns=columns,
            version=(items.epoch, state.epoch),
            directory=self._stored.directory,
        )

    def _with_items(self, table: Table) -> Table:
        for part in self._feeds[IDS]()[1]:
            self._item_of_number = with_room(self._item_of_number, part.items)
            self._item_of_number[part.owners] = items = self._index.add(cast(list[str], part.values))[part.codes]
            table = table.with_columns(items, {times.IS_DESCRIBED: 1})
        for name, column in ((ADDED, times.ADDED_AT), (STARTS, times.STARTS_AT)):
            anew, parts = self._feeds[name]()
            table = self._cleared(table, column) if anew else table
            for part in parts:
                values = np.full(len(part.items), NO_TIMES[column])
                order = np.argsort(part.items)
                places = order[part.items[order].searchsorted(part.owners)]
                values[places] = np.array(part.values, np.float64)[part.codes]
                table = table.with_columns(self._item_of_number[part.items], {column: values})
        anew, changes = self._stored.new_deadlines()
        table = self._cleared(table, times.ENDS_AT) if anew else table
        for each in changes:
            ends = [np.inf if time is None else time for time in each.values()]
            table = table.with_columns(self._index.add(each), {times.ENDS_AT: ends})
        return table

    def _cleared(self, table: Table, column: int) -> Table:
        items = np.arange(len(table.row_of) - 1)
        values = table.column(column, items)
        return table.with_columns(items[np.isfinite(values)], {column: NO_TIMES[column]})

    def _with_articles(self, table: Table, ids: Collection[str]) -> Table:
        articles = [self._attributes.attributes[each] for each in ids]
        self._article_names |= {ATTRIBUTE + name for each in articles for name in each.custom or ()}
        self._article_names |= {TITLE, ATTRIBUTE + CHANNEL}
        columns = {
            times.PUBLISHED_AT: [-np.inf if each.deleted else each.published for each in articles],
            times.WITHDRAWN_AT: [0 if each.deleted else np.inf for each in articles],
            times.IS_DESCRIBED: 1,
        }
        return table.with_columns(self._index.add(ids), columns)

    def _load(self, name: str) -> Column:
        return self.latest.columns.get(name) or elsewhere(lambda: self._load_now(name))

    def _load_now(self, name: str) -> Column:
        if not self._lock.acquire(timeout=LONGEST_WAIT_SECONDS):
            raise UnreachableError("The store does not answer, and a rule needs an attribute that is not yet loaded.")
        try:
            if name not in self.latest.columns:
                self.latest = replace(self.latest, columns={**self.latest.columns, name: self._column(name, None, [])})
                self._wanted.add(name)
            return self.latest.columns[name]
        finally:
            self._lock.release()

    def _column(self, name: str, column: Column | None, articles: Sequence[str]) -> Column:
        """`column` with the catalogue's changes since it was last followed, and those of these articles."""
        stored_name = TITLE if name == WORDS else name
        if column is None or column.is_mostly_outdated:
            self._feeds[name], column = self._stored.feed(stored_name), None
        anew, parts = self._feeds[name]()
        if column is None or anew:
            column, articles = Column.empty(), list(self._attributes.attributes)
        of_items = [part.renumbered(self._item_of_number) for part in parts]
        of_articles = [
            self._of_articles(stored_name, articles[first : first + ARTICLES_PER_READ])
            for first in range(0, len(articles) if stored_name in self._article_names else 0, ARTICLES_PER_READ)
        ]
        for side, some in ((CATALOGUE, of_items), (ARTICLES, of_articles)):
            column = column.changed(side, [part.split(words_of) for part in some] if name == WORDS else some)
        return column

    def _of_articles(self, name: str, ids: Sequence[str]) -> Part:
        values: dict[str, Sequence[Key]] = dict.fromkeys(ids, ())
        live = {each: article for each in ids if not (article := self._attributes.attributes[each]).deleted}
        if name == TITLE:
            rows = self.latest.articles.tables.read(live)
            values |= {each: [fold(row.title)] for each, row in rows.items() if row.title}
        else:  # An article without a channel has the channel "", which `channel=` asks for.
            attribute = name.removeprefix(ATTRIBUTE)
            absent = "" if attribute == CHANNEL else None
            values |= {each: keys_of(attributes_of(article).get(attribute, absent)) for each, article in live.items()}
        items: Array = self._index.add(ids)
        return Part.of(dict(zip(items.tolist(), values.values(), strict=True)))
