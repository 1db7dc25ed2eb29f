"""What a snapshot knows of items besides their events: what the catalogue and the articles say."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from tandem.model.articles import Articles
from tandem.model.caches import RowCache
from tandem.model.columns import NO_COLUMN, Column
from tandem.model.index import ItemIndex
from tandem.numeric.arrays import Array
from tandem.numeric.tiered import FloatRows, Ints, ShortInts, loop
from tandem.numeric.versioned import Table
from tandem.schemas.articles import ArticleAttributes
from tandem.schemas.attributes import Attributes
from tandem.schemas.catalogue import ATTRIBUTE, CHANNEL, PRICE_NAMES, TITLE, Item
from tandem.store.catalogue import Directory

WORDS = "words"  # the column of the titles' words, which readers make from that of the titles
_PRICE_COLUMNS = [ATTRIBUTE + name for name in PRICE_NAMES]

# An item's times. It may be offered from the later of the first two until the earlier of the next two. `ADDED_AT` is
# NaN unless the item is available in the catalogue.
STARTS_AT, PUBLISHED_AT, ENDS_AT, WITHDRAWN_AT, ADDED_AT, IS_DESCRIBED = range(6)
NO_TIMES = [-np.inf, -np.inf, np.inf, np.inf, np.nan, 0]


@dataclass(frozen=True)
class Catalogue:
    index: ItemIndex
    times: Table
    articles: Articles
    names: frozenset[str]  # of the columns that there are
    columns: Mapping[str, Column]  # those that are followed
    load: Callable[[str], Column]  # one more, which is followed from then on
    read: Callable[[Collection[str]], dict[str, Item]]
    cached_titles: RowCache[int, str | None]
    version: tuple[int, int] = (0, 0)  # the epochs of the catalogue and of the articles
    directory: Directory = field(default_factory=dict)

    @property
    def attribute_names(self) -> list[str]:
        return sorted(name.removeprefix(ATTRIBUTE) for name in self.names if name.startswith(ATTRIBUTE))

    @property
    def price_name(self) -> str:
        """Of the column of prices."""
        return next((name for name in _PRICE_COLUMNS if name in self.names), _PRICE_COLUMNS[0])

    @property
    def restricts(self) -> bool:
        """Whether any item may be unavailable."""
        return len(self.times.rows) > 1

    def column(self, name: str) -> Column:
        """A column is loaded when it is first needed, so a command pays only for the attributes that it uses."""
        return self.columns.get(name) or (self.load(name) if name in self.names else NO_COLUMN)

    def attribute(self, name: str) -> Column:
        return self.column(ATTRIBUTE + name)

    def are_available(self, items: Array, now: int) -> Array:
        return _are_available(self.times.rows, self.times.row_of, items, float(now))

    def are_embargoed(self, items: Array, now: int) -> Array:
        return np.asarray(self.times.take(items)[:, :ENDS_AT].max(axis=1) > now)

    def titles(self, items: Collection[int]) -> dict[int, str | None]:
        if TITLE not in self.names:
            return {}
        keys = list(items)
        versions: list[object] = [self.version] * len(keys)
        if column := self.columns.get(WORDS):  # The place of a title's words changes when the title does.
            spans = column.spans.take(keys, axis=0, mode="clip")
            versions = (spans[:, 0] + spans[:, 1] + id(column.log)).tolist()
        return dict(zip(keys, self.cached_titles.get(keys, versions, self._read_titles), strict=True))

    def items(self, ids: Collection[str]) -> dict[str, Item]:
        """Those that the catalogue has a row for, which includes deleted ones. They are read from the store."""
        return self.read(ids) if self.version[0] else {}

    def attributes(self, ids: Collection[str]) -> dict[str, Attributes]:
        """They are read from the store."""
        items, articles = self.items(ids), self.articles.attributes
        return {
            each: (attributes_of(articles[each]) if each in articles else {})
            | (items[each].attributes if each in items else {})
            for each in ids
        }

    def deleted(self, ids: Collection[str]) -> set[str]:
        articles = self.articles.attributes
        withdrawn = {each for each in ids if each in articles and articles[each].deleted}
        return withdrawn | {item_id for item_id, item in self.items(ids).items() if item.deleted}

    def _read_titles(self, items: list[int]) -> list[str | None]:
        ids = [self.index.ids[item] for item in items]
        articles = [each for each in ids if each in self.articles.attributes]
        titles = {each: row.title for each, row in self.articles.tables.read(articles).items()}
        titles |= {each: item.title for each, item in self.items(ids).items() if item.title}
        return list(map(titles.get, ids))


def attributes_of(article: ArticleAttributes) -> Attributes:
    return {**(article.custom or {}), CHANNEL: article.channel} if article.channel else article.custom or {}


@loop
def _are_available(times: FloatRows, row_of: ShortInts, items: Ints, now: float) -> Array:
    available = np.empty(len(items), np.bool_)
    for at in range(len(items)):
        own = times[row_of[min(items[at], len(row_of) - 1)]]
        available[at] = max(own[STARTS_AT], own[PUBLISHED_AT]) <= now < min(own[ENDS_AT], own[WITHDRAWN_AT])
    return available
