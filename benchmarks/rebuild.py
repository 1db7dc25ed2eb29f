"""`tandem rebuild` from a journal of 25M generated ratings of 60,000 items into HBase, and from a tenth of that."""

import json
import time

import numpy as np
import pyarrow.compute as pc

from benchmarks.generated import long_tailed_events
from benchmarks.harness import Site, report, services
from tandem.engine.folders import write_parquet
from tandem.engine.journal import Entry, Journal, Label
from tandem.model.ledger import BASE_BYTES
from tandem.schemas.journal import RATINGS
from tandem.schemas.position import Position
from tandem.store import open_store
from tandem.store.heads import ratings_head
from tandem.store.ledger import StoredLedger

SIZES, ITEMS, RATINGS_PER_PART = (2_500_000, 25_000_000), 60_000, 500_000


def main():
    figures = [_rebuild(ratings) for ratings in SIZES]
    rows = [
        [
            name,
            *(f"{each[name]:,.{0 if each[name] > 100 else 1}f}" for each in figures),
            f"{figures[1][name] / small:.1f}",
        ]
        for name, small in figures[0].items()
    ]
    report("rebuild", ["", "A tenth", "The whole", "Ratio"], rows)


def _rebuild(ratings):
    site, events = Site(services()), long_tailed_events(ratings, ITEMS)
    journal, entry = Journal(site.settings), Entry.after("", time.time_ns() // 1_000_000)
    for first in range(0, len(events), RATINGS_PER_PART):
        write_parquet(journal.folder / entry.parts, f"part-{first}.parquet", events[first:][:RATINGS_PER_PART])
    journal.publish(entry, RATINGS.empty_table(), Label(Position()))
    windows = np.minimum(pc.value_counts(events["user"]).field("counts"), site.settings.ratings.history)

    run = site.tandem("rebuild", "--json")
    store, result = open_store(site.settings), json.loads(run.output)
    generation = ratings_head(store).read().state.generation
    if (generation.users, generation.ratings) != (len(windows), windows.sum()):
        raise SystemExit("The store is wrong.")
    return {
        "Ratings, millions": len(events) / 1e6,
        "Users, thousands": len(windows) / 1e3,
        "Pair work, millions of terms": (windows**2).sum() / 1e6,
        "Distinct pairs, both ways, millions": 2 * result["pairs"] / 1e6,
        "Stored counts, MB": StoredLedger(store, generation.name).follow(generation).table[BASE_BYTES].sum() / 1e6,
        "Journal, MB": sum(file.stat().st_size for file in (site.home / "journal").rglob("*.parquet")) / 1e6,
        "Seconds from start to exit": run.seconds,
        "Peak memory, GB": run.peak_gb,
    }
