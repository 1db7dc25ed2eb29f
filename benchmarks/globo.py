"""Globo's clicks, and a store that holds the first of them."""

import numpy as np
import pyarrow as pa
from pyarrow import csv

from benchmarks.harness import GLOBO
from tandem.engine.batches import InProcess
from tandem.schemas import tables
from tandem.schemas.journal import RATINGS
from tandem.store import open_store
from tandem.store.heads import ratings_head
from tandem.store.lease import next_epoch
from tandem.streaming.generation import GenerationWriter, new_generation

STRAY_CLICKS = 712  # weeks after the rest, they would leave nothing trending


def read_clicks():
    """In time order."""
    users, items, times = csv.read_csv(GLOBO).sort_by("click_timestamp")[:-STRAY_CLICKS].columns
    times = times.to_numpy() * 1000
    return pa.table(
        [pa.repeat("rate", len(times)), users.cast("string"), items.cast("string"), np.ones(len(times)), times, times],
        schema=RATINGS,
    )


def load(site, events):
    """Through the stream's steps, but without its log or its journal."""
    store = open_store(site.settings, writer=True)
    store.create(tables.ALL)
    writer = GenerationWriter(store, new_generation(site.settings))
    writer.apply(InProcess(events), next_epoch(0), "")
    ratings_head(store).amend(generation=writer.generation)
    return writer
