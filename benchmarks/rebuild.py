"""`tandem rebuild` into HBase, from journals of generated ratings of 60,000 items.

`REBUILD_MILLIONS="5 20"` sets two smaller sizes, and `REBUILD_STORE=sqlite` leaves HBase out.
"""

import json
import os
import time

import numpy as np
import pyarrow.compute as pc

from benchmarks.generated import long_tailed_events
from benchmarks.harness import Site, report, services
from tandem.schemas.item_layout import BASE_BYTES
from tandem.schemas.journal import RATINGS
from tandem.schemas.position import Position
from tandem.schemas.tables import USERS
from tandem.spark.folders import write_parquet
from tandem.spark.journal import Entry, Journal, Label
from tandem.store import open_store
from tandem.store.commits import ratings_record
from tandem.store.item_rows import ItemTable
from tandem.store.item_statistics import StoredStatistics

SIZES = [round(1e6 * float(millions)) for millions in os.environ.get("REBUILD_MILLIONS", "25 100").split()]
ITEMS, RATINGS_PER_PART = 60_000, 500_000
WARM_UP = 100_000
EVENT_LOG = """[spark.options.spark.eventLog]
enabled = true
compress = false
rolling.enabled = false
dir = "{}"
"""


def main():
    _rebuild(WARM_UP)  # which fetches and compiles what the first measured run would otherwise pay for
    show(*map(_rebuild, SIZES))


def show(smaller, larger):
    for name, small, large in zip(("rebuild", "sizing"), smaller, larger, strict=True):
        rows = [[row, _rounded(small[row]), _rounded(large[row]), f"{large[row] / small[row]:.1f}"] for row in small]
        report(name, ["", "Smaller", "Larger", "Ratio"], rows)


def _rounded(figure):
    return f"{figure:,.{0 if figure > 100 else 1 if figure > 1 else 2}f}"


def _rebuild(ratings):
    site = Site(None if os.environ.get("REBUILD_STORE") == "sqlite" else services())
    events = long_tailed_events(ratings, ITEMS)
    journal, entry = Journal(site.settings), Entry.after("", time.time_ns() // 1_000_000)
    for first in range(0, len(events), RATINGS_PER_PART):
        write_parquet(journal.folder / entry.parts, f"part-{first}.parquet", events[first:][:RATINGS_PER_PART])
    journal.publish(entry, RATINGS.empty_table(), Label(Position()))
    windows = np.minimum(pc.value_counts(events["user"]).field("counts"), site.settings.ratings.history)

    ratings = len(events)
    del events
    (site.home / "events").mkdir()
    (site.home / "tandem.toml").write_text(EVENT_LOG.format(site.home / "events"))
    run = site.tandem("rebuild", "--json")
    store, result = open_store(site.settings), json.loads(run.output)
    generation = ratings_record(store).read().state.generation
    if (generation.users, generation.ratings) != (len(windows), windows.sum()):
        raise SystemExit("The store is wrong.")
    pairs, lists = 2 * result["pairs"], ItemTable(store, generation).read_neighbours(range(generation.items))
    users = sum(len(cell) for _, row in store.scan(USERS) for cell in row.values())
    counts = StoredStatistics(store, generation.name).follow(generation).table[BASE_BYTES].sum()
    journalled = sum(file.stat().st_size for file in (site.home / "journal").rglob("*.parquet"))
    return {
        "Ratings, millions": ratings / 1e6,
        "Users, thousands": len(windows) / 1e3,
        "Pair work, millions of terms": (windows**2).sum() / 1e6,
        "Distinct pairs, both ways, millions": pairs / 1e6,
        "Seconds from start to exit": run.seconds,
        "Peak memory, GB": run.peak_gb,
        "Peak memory of one task, GB": run.task_gb,
    }, {
        "User vectors, bytes per rating": users / ratings,
        "Counts, bytes per distinct pair": counts / pairs,
        "Lists, bytes per item": sum(len(each) for _, each in lists) / generation.items,
        "Compacted journal, bytes per rating": journalled / ratings,
        "Shuffle, bytes per rating": _shuffled(site.home / "events") / ratings,
    }


def _shuffled(event_log):
    events = (json.loads(line) for file in event_log.iterdir() for line in file.read_text().splitlines())
    return sum(
        each["Task Metrics"]["Shuffle Write Metrics"]["Shuffle Bytes Written"]
        for each in events
        if "Task Metrics" in each
    )
