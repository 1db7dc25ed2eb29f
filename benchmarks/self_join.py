"""Top-100 neighbours of MovieLens 1M as a whole job on a warm Spark session, beside a self-join in Spark SQL."""

import functools
import time

import numpy as np
import pyarrow as pa
from pyarrow import csv

from benchmarks.generated import START, rating_events
from benchmarks.harness import MOVIELENS_1M, Site, report
from tandem.engine.batches import OnExecutors
from tandem.engine.session import events_session, spark_session
from tandem.model.arrays import owners_of
from tandem.model.changes import effects_of
from tandem.model.ledger import Ledger
from tandem.model.measures import MEASURES
from tandem.model.merge import merge
from tandem.model.neighbours import similarities, to_neighbours
from tandem.model.selection import Selector
from tandem.model.vectors import no_users
from tandem.streaming.generation import new_generation
from tandem.streaming.items import ItemUpdate

K, WARM_UP, REPEATS = 100, 20, 21  # the JVM is still compiling Spark's planner after ten runs
NEIGHBOURS = pa.schema([("item", pa.string()), ("neighbour", pa.string()), ("score", pa.float64())])
SELF_JOIN = f"""
    WITH pairs AS (SELECT user, CAST(item AS INT) AS item FROM global_temp.ratings),
    totals AS (SELECT item, count(*) AS users FROM pairs GROUP BY item),
    half AS (
        SELECT x.item AS a, y.item AS b, count(*) AS users
        FROM pairs x JOIN pairs y ON x.user = y.user AND x.item < y.item GROUP BY x.item, y.item
    ),
    scored AS (
        SELECT a, b, half.users / sqrt(x.users * y.users) AS score
        FROM half JOIN totals x ON a = x.item JOIN totals y ON b = y.item
    )
    SELECT item, neighbour, score FROM (
        SELECT *, row_number() OVER (PARTITION BY item ORDER BY score DESC) AS place
        FROM (SELECT stack(2, a, b, b, a) AS (item, neighbour), score FROM scored)
    ) WHERE place <= {K}"""


def main():
    settings, began = Site(ratings__history=10_000, spark__driver_memory="4g").settings, time.perf_counter()
    spark = spark_session(settings)
    start = time.perf_counter() - began
    users, items = (column.to_numpy() for column in csv.read_csv(MOVIELENS_1M).columns[:2])
    events = rating_events(users, items, np.full(len(users), START))
    frame = events_session(settings).createDataFrame(events).coalesce(2).cache()
    frame.where("user < 300").createGlobalTempView("ratings")
    spark.sql(SELF_JOIN).toArrow()  # to warm up
    frame.createOrReplaceGlobalTempView("ratings")

    runs = [
        _timed(lambda: tandem(OnExecutors(frame, len(users)), new_generation(settings)))
        for _ in range(WARM_UP + REPEATS)
    ]
    ours, answer = np.median([seconds for seconds, _ in runs[WARM_UP:]]), runs[-1][1]
    theirs, expected = _timed(spark.sql(SELF_JOIN).toArrow)
    if not np.allclose(*(np.sort(each["score"]) for each in (answer, expected))):
        raise SystemExit("The answers differ.")
    header = ["Tandem", "Spark SQL self-join", "Times as fast", "Spark's start, for both", "Tandem's first run"]
    report(
        "self_join",
        header,
        [[f"{ours:.2f} s", f"{theirs:.0f} s", f"{theirs / ours:.0f}", f"{start:.0f} s", f"{runs[0][0]:.1f} s"]],
    )


def tandem(events, generation):
    """The rebuild's steps, with a table for their result in place of the store."""
    ledger = Ledger()
    ledger.admit(events.items())
    windows = events.by_user(functools.partial(_windows, ledger, generation.shape))
    return pa.concat_tables(windows.by_item(functools.partial(_neighbours, ledger, generation)).collect())


def _windows(ledger, shape, shard, events):
    yield effects_of(merge(no_users(), events, ledger, shape, 1), shape, 1)


def _neighbours(ledger, generation, shard, effects):
    blocks = ItemUpdate(None, generation, ledger, 1).begin(effects, shard)
    ids, measure = pa.array(ledger.ids), MEASURES[generation.shape.similarity]
    for best in map(Selector(measure, ledger.totals(statistics=1), ledger.users, K), blocks):
        ends = best.items[owners_of(best.starts)], best.others
        scores = similarities(to_neighbours(best, 1), *(ledger.totals(end, 1) for end in ends), measure, ledger.users)
        yield pa.table([*map(ids.take, ends), scores], schema=NEIGHBOURS)


def _timed(job):
    began = time.perf_counter()
    answer = job()
    return time.perf_counter() - began, answer
