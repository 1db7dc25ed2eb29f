"""Every event that the journal keeps, as CSV that `publish` reads back."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tandem.schemas.links import LINK
from tandem.settings import Settings
from tandem.sources.files.export import as_text, write_csv
from tandem.spark.journal_events import read_kept_events
from tandem.store import open_store
from tandem.store.commits import ratings_record
from tandem.store.links import LinkTable

HEADER = "user_id", "item_id", "type", "rating", "value", "timestamp"
OF_LINKS = "op", "other_id"
ROWS_PER_PIECE = 50_000


def export_events(settings: Settings, output: TextIO, user: str | None = None) -> None:
    """An id's events are together, from the oldest to the newest. A `user` comes with the ids that are theirs."""
    store, users = open_store(settings), None if user is None else [user]
    generation = ratings_record(store).read().state.generation
    has_links = bool(generation and generation.has_links)
    if generation and users and has_links:
        users += LinkTable(store, generation.name).linked(users).get(users[0], {})
    with read_kept_events(settings, store, users) as tables:
        rows = (_rows(each, has_links) for each in _in_order(tables, has_links))
        write_csv(output, HEADER + OF_LINKS * has_links, itertools.chain.from_iterable(rows))


def _in_order(tables: Iterable[pa.Table], has_links: bool) -> Iterator[pa.RecordBatch]:
    order = [(name, "ascending") for name in ("user", "time", "item", "type")]
    wanted = pc.field("op").isin(["rate", LINK] if has_links else ["rate"])
    for table in tables:
        yield from table.filter(wanted).sort_by(order).to_batches(ROWS_PER_PIECE)


def _rows(events: pa.RecordBatch, has_links: bool) -> Iterator[tuple[Any, ...]]:
    are_links = events["owner"].is_valid()
    texts = map(_cells, (pc.coalesce(events["owner"], events["user"]), events["item"], events["type"]))
    ratings = pc.if_else(are_links, None, events["rating"]).to_pylist()
    of_links = [_cells(pc.if_else(are_links, events[name], None)) for name in ("op", "user")] if has_links else []
    times = np.datetime_as_string(events["time"].to_numpy().astype("datetime64[us]"), timezone="UTC").tolist()
    return zip(*texts, ratings, events["value"].to_pylist(), times, *of_links, strict=True)


def _cells(texts: pa.Array) -> list[str]:
    coded = texts.fill_null("").dictionary_encode()
    cells = np.array([as_text(each) for each in coded.dictionary.to_pylist()], object)
    return list(cells[coded.indices.to_numpy()])
