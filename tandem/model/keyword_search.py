"""Searching the keyword index, as of one commit of the articles."""

import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from tandem.content.related import KeywordQuery
from tandem.model.caches import RowCache
from tandem.model.waiting import is_late
from tandem.numeric.arrays import Array
from tandem.schemas.keywords import IndexedArticle, Term, hash_of, hashes_of
from tandem.store.articles import StoredAttributes
from tandem.store.base import Store
from tandem.store.keywords import KeywordTable

RESCORED = 100  # the best candidates, whose own terms are read to score them exactly
CACHED_ROWS, REMEMBERED = 20_000, 5000
# A remembered search is made again once this many articles have changed, or this share of all, since rarity moves too.
MOST_CHANGES, MOST_CHANGED_SHARE = 100, 0.01


class Found(NamedTuple):
    query: KeywordQuery
    scores: dict[str, float]
    others: Iterator[tuple[str, float]]  # best first, and worked out only as far as they are read


class _Remembered(NamedTuple):
    query: KeywordQuery
    scores: dict[str, float]
    changes: int  # how many there had been


class KeywordSearch:
    def __init__(
        self, store: Store, stored: StoredAttributes, articles: int, previous: "KeywordSearch | None" = None
    ) -> None:
        """`stored.changed` must be what has changed since the `previous` search's commit."""
        self._table = KeywordTable(store)
        self._stored = stored
        self._count = articles
        self._articles = RowCache[int, IndexedArticle | None](CACHED_ROWS, None)
        self._terms = RowCache[int, Term | None](CACHED_ROWS, None)
        self._changes: int = (previous._changes if previous else 0) + len(stored.changed)
        self._changed: list[str] = [*(previous._changed if previous else ()), *stored.changed[-MOST_CHANGES:]]
        del self._changed[:-MOST_CHANGES]
        self._remembered: dict[str, _Remembered] = previous._remembered if previous else {}

    def articles(self, ids: Collection[str]) -> list[IndexedArticle]:
        return list(self._articles.existing(list(map(hash_of, ids)), 0, self._table.articles).values())

    def find(
        self, article: str, allowed: Callable[[list[str]], Array] | None, also: Collection[str] = ()
    ) -> Found | None:
        """The allowed articles that share terms with this one, if it has any. Those in `also` are scored too."""
        if not (own := [each for each in self.articles([article]) if each.terms]):
            return None
        terms = self._terms.existing(hashes_of(own[0].entries).tolist(), 0, self._table.terms)
        query, ids = KeywordQuery(own[0], terms, self._count), self._stored.by_hash()
        hashes, scores = query.candidates(terms)
        named = zip(map(ids.get, map(int, hashes)), map(float, scores), strict=True)
        matches = ((other, score) for other, score in named if other and other != article)
        others = _passing(matches, allowed) if allowed else matches
        best = [other for other, _ in itertools.islice(others, RESCORED)]
        return Found(query, query.scores(self.articles([*best, *also])), others)

    def best(self, articles: Sequence[str]) -> dict[str, dict[str, float]]:
        """Each one's best matches in any channel.

        Every list of recommendations needs these, so a search outlives its commit. The few articles that have changed
        since are scored against it directly.
        """
        return {article: self._updated(article) or self._searched(article) for article in articles}

    def _updated(self, article: str) -> dict[str, float] | None:
        if (known := self._remembered.get(article)) is None:
            return None
        behind = self._changes - known.changes
        changed = self._changed[len(self._changed) - behind :]
        if not 0 <= behind <= min(MOST_CHANGES, MOST_CHANGED_SHARE * self._count) or article in changed:
            return None
        kept = {other: known.scores[other] for other in known.scores.keys() - changed}
        return kept | known.query.scores(self.articles(changed))

    def _searched(self, article: str) -> dict[str, float]:
        if (found := self.find(article, None)) is None:
            return {}
        if not is_late():  # or else rows may be missing
            self._remembered[article] = _Remembered(found.query, found.scores, self._changes)
            for oldest in list(itertools.islice(self._remembered, max(0, len(self._remembered) - REMEMBERED))):
                self._remembered.pop(oldest, None)
        return found.scores


def _passing(
    matches: Iterator[tuple[str, float]], allowed: Callable[[list[str]], Array]
) -> Iterator[tuple[str, float]]:
    while some := list(itertools.islice(matches, 2 * RESCORED)):
        yield from itertools.compress(some, allowed([article for article, _ in some]))
