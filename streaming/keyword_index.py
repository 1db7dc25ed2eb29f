"""Keeping the keyword index: a batch at a time, or anew from all articles. Both also find the near copies."""

import functools
from collections.abc import Iterable, Iterator, Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from tandem.content.copies import Copied, are_copies, join_story, marks_of, suspects_of
from tandem.content.terms import Changes, by_term, index_article, postings_of, whole_term
from tandem.schemas.keywords import ENTRY, FULL_WEIGHT, HASH_BITS, IndexedArticle, hash_of, hashes_of
from tandem.store.base import Store
from tandem.store.keywords import ARTICLE_KEYS, VALUE, KeywordTable, article_row, term_row

COLUMNS = ("article_id", "title", "text", "words", "keywords")
ARTICLES_AT_ONCE = 1000
ARTICLES_PER_RANGE = 10_000  # on average; a task of a rebuild holds one range of keys at a time
CELLS = pa.schema([("key", pa.int64()), ("posting", pa.int64()), ("article", pa.binary())])
COPIED = pa.schema([("article_id", pa.string()), ("copies", pa.list_(pa.string())), ("story", pa.int64())])
MARKED = pa.schema([("range", pa.int64()), ("articles", pa.list_(pa.int64()))])


def update_index(store: Store, events: Mapping[str, Mapping[str, Any]], batch: int, epoch: int) -> list[IndexedArticle]:
    """Take in each article's latest event, and return those that were not deleted.

    The articles' rows say what to take out of the postings, so they are written last, and a replay still finds them.
    """
    table = KeywordTable(store)
    new = {hash_of(article): _indexed(event) for article, event in events.items() if not event["deleted"]}
    old = table.articles(list(map(hash_of, events)))
    leaving = {key: each for key, each in old.items() if each != new.get(key)}
    coming = {key: each for key, each in new.items() if each != old.get(key)}

    changes = Changes(leaving.values(), coming.values())
    before = table.terms(changes.terms)
    after = {key: term_row(term) for key, term in changes.applied(before, batch)}
    table.replace({key: term_row(term) for key, term in before.items()}, after, epoch)
    rows = ({ARTICLE_KEYS + key: article_row(each) for key, each in some.items()} for some in (leaving, coming))
    table.replace(next(rows), next(rows), epoch)
    return list(new.values())


def find_stories(store: Store, articles: Sequence[IndexedArticle], stories: MutableMapping[str, int]) -> None:
    """Look in the index for copies of these articles, and note in `stories` which tell the same one."""
    for copied in _find_copies(KeywordTable(store), articles):
        join_story(copied, stories)


def rebuild_index(store: Store, articles: DataFrame, count: int, epoch: int) -> dict[str, int]:
    """Make the index that of about `count` articles, whatever it holds now. Returns the stories that have copies."""
    shift = HASH_BITS - (count // ARTICLES_PER_RANGE).bit_length()
    cells = articles.select(*COLUMNS).mapInArrow(_cells, from_arrow_schema(CELLS))

    def repair(cells: pa.Table) -> pa.Table:
        return _repair(store, shift, epoch, cells["range"][0].as_py(), cells)

    tasks = 4 * articles.sparkSession.sparkContext.defaultParallelism
    ranges = cells.withColumn("range", F.shiftright("key", shift)).repartition(tasks, "range")
    done = ranges.groupBy("range").applyInArrow(repair, from_arrow_schema(MARKED)).toArrow()
    for unused in set(range(2 * ARTICLE_KEYS >> shift)) - set(done["range"].to_pylist()):
        _repair(store, shift, epoch, unused, CELLS.empty_table())

    stories: dict[str, int] = {}
    if len(marked := np.unique(done["articles"].combine_chunks().flatten())):
        suspects = articles.sparkSession.createDataFrame(pa.table({"key": marked})).repartition(tasks)
        found = suspects.mapInArrow(functools.partial(_copied_among, store), from_arrow_schema(COPIED)).toArrow()
        for row in sorted(found.to_pylist(), key=lambda row: hash_of(row["article_id"])):
            join_story(Copied(**row), stories)
    return stories


def _find_copies(table: KeywordTable, articles: Sequence[IndexedArticle]) -> Iterator[Copied]:
    marks = table.terms({mark for each in articles for mark in marks_of(each)})
    suspects = [suspects_of(each, marks) for each in articles]
    others = table.articles({other for some in suspects for other in some})
    for article, some in zip(articles, suspects, strict=True):
        if copies := [others[each].article_id for each in some if each in others and are_copies(article, others[each])]:
            yield Copied.of(article, copies)


def _copied_among(store: Store, pieces: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    table = KeywordTable(store)
    for piece in pieces:
        for first in range(0, len(piece), ARTICLES_AT_ONCE):
            articles = table.articles(piece["key"].slice(first, ARTICLES_AT_ONCE).to_pylist())
            found = _find_copies(table, list(articles.values()))
            yield pa.RecordBatch.from_pylist([each._asdict() for each in found], COPIED)


def _indexed(event: Mapping[str, Any]) -> IndexedArticle:
    return index_article(*(event[name] for name in COLUMNS))


def _cells(pieces: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """A row for each posting, and one for each article."""
    for piece in pieces:
        for first in range(0, len(piece), ARTICLES_AT_ONCE):
            articles = list(map(_indexed, piece.slice(first, ARTICLES_AT_ONCE).to_pylist(maps_as_pydicts="lossy")))
            terms, postings = (each.view(np.int64) for each in postings_of(articles))
            yield pa.record_batch([terms, postings, pa.nulls(len(terms), pa.binary())], CELLS)
            keys = [ARTICLE_KEYS + hash_of(each.article_id) for each in articles]
            yield pa.record_batch([keys, [0] * len(keys), [article_row(each)[VALUE] for each in articles]], CELLS)


def _repair(store: Store, shift: int, epoch: int, number: int, cells: pa.Table) -> pa.Table:
    """Write what differs in one range of keys. Returns the articles that share a mark with another."""
    keys, marked = cells["key"].to_numpy(), np.zeros(0, ENTRY)
    if number << shift >= ARTICLE_KEYS:
        rows = {key: {VALUE: value} for key, value in zip(keys.tolist(), cells["article"].to_pylist(), strict=True)}
    else:
        postings = cells["posting"].to_numpy().view(ENTRY)
        rows = {term: term_row(whole_term(each)) for term, each in by_term(keys, postings)}
        is_mark = postings >> HASH_BITS == FULL_WEIGHT
        _, places, sharing = np.unique(keys[is_mark], return_inverse=True, return_counts=True)
        marked = hashes_of(postings[is_mark][sharing[places] > 1])
    table = KeywordTable(store)
    table.replace(table.scan(number << shift, number + 1 << shift), rows, epoch)
    return pa.table([[number], [marked.astype(np.int64)]], schema=MARKED)
