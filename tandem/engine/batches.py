"""Steps are functions from Arrow to Arrow. A batch applies them: in this process if it is small, or on executors.

Spark's fixed cost for two Python shuffles is several times the work of a small batch, and a large batch must not
pass through the driver. Both run the same steps.
"""

import math
import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from tandem.model.arrays import Shard
from tandem.store.users import ROOTS

Step = Callable[[pa.Table], pa.Table]
ShardStep = Callable[[Shard, pa.Table], Iterable[pa.Table]]

ROWS_PER_SHARD = 1_000_000
PARCELS = pa.schema([("parcel", pa.binary())])


class Batch(Protocol):
    def map(self, step: Step, schema: pa.Schema) -> "Batch":
        """Apply a step to the rows, in pieces of any size."""

    def by_user(self, step: ShardStep, schema: pa.Schema = PARCELS) -> "Batch":
        """Apply a step once to each shard of users, with all its rows. It may also get a row whose user is null."""

    def by_item(self, step: ShardStep, schema: pa.Schema = PARCELS) -> "Batch":
        """Apply a step once to each shard of items. Every shard gets all the rows."""

    def count_by(self, keys: list[str], least: str) -> pa.Table:
        """The columns `keys`, `rows`, and the smallest value of the column `least`."""

    def collect(self) -> pa.Table: ...


def parcel(content: object) -> pa.Table:
    """A Python value as one row, to pass from one step to the next. Parcels are never stored."""
    return pa.table([pa.array([pickle.dumps(content, protocol=5)], pa.binary())], schema=PARCELS)


def unpack(parcels: pa.Table) -> list[Any]:
    return [pickle.loads(each.as_buffer()) for each in parcels["parcel"]]


class InProcess:
    def __init__(self, table: pa.Table) -> None:
        self._table = table

    def map(self, step: Step, schema: pa.Schema) -> "InProcess":
        return InProcess(step(self._table))

    def by_user(self, step: ShardStep, schema: pa.Schema = PARCELS) -> "InProcess":
        return InProcess(pa.concat_tables([schema.empty_table(), *step(Shard(), self._table)]))

    by_item = by_user

    def count_by(self, keys: list[str], least: str) -> pa.Table:
        counts = self._table.group_by(keys, use_threads=False).aggregate([([], "count_all"), (least, "min")])
        return counts.rename_columns([*keys, "rows", least])

    def collect(self) -> pa.Table:
        return self._table


class OnExecutors:
    def __init__(self, frame: DataFrame, rows: int) -> None:
        """`rows` is an estimate, which sets the number of shards."""
        self.frame = frame
        self.rows = rows
        self._cores = frame.sparkSession.sparkContext.defaultParallelism

    def map(self, step: Step, schema: pa.Schema) -> "OnExecutors":
        def apply(pieces: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for piece in pieces:
                yield from step(pa.table(piece)).cast(schema).to_batches()

        return OnExecutors(self.frame.mapInArrow(apply, from_arrow_schema(schema)), self.rows)

    def by_user(self, step: ShardStep, schema: pa.Schema = PARCELS) -> "OnExecutors":
        shards = min(ROOTS, self._cores * math.ceil(max(1, self.rows) / (self._cores * ROWS_PER_SHARD)))
        rows = self.frame.where(F.col("user").isNotNull()).withColumn("shard", F.crc32("user") % ROOTS % shards)
        # Spark calls no function for an empty partition, so each shard gets a row of nulls.
        every_shard = self.frame.sparkSession.range(shards, numPartitions=1).toDF("shard")
        return self._by_shard(rows.unionByName(every_shard, allowMissingColumns=True), shards, step, schema)

    def by_item(self, step: ShardStep, schema: pa.Schema = PARCELS) -> "OnExecutors":
        every_shard: Column = F.explode(F.sequence(F.lit(0), F.lit(self._cores - 1)))
        return self._by_shard(self.frame.withColumn("shard", every_shard), self._cores, step, schema)

    def count_by(self, keys: list[str], least: str) -> pa.Table:
        return self.frame.groupBy(*keys).agg(F.count("*").alias("rows"), F.min(least).alias(least)).toArrow()

    def collect(self) -> pa.Table:
        return self.frame.toArrow()

    def _by_shard(self, rows: DataFrame, shards: int, step: ShardStep, schema: pa.Schema) -> "OnExecutors":
        shuffled = rows.repartitionById(shards, F.col("shard").cast("int")).drop("shard")
        given = to_arrow_schema(shuffled.schema)

        def apply(pieces: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            task = TaskContext.get()
            assert task is not None
            table = pa.concat_tables([given.empty_table(), *(pa.table(piece).cast(given) for piece in pieces)])
            for result in step(Shard(task.partitionId(), shards), table):
                yield from result.cast(schema).to_batches()

        return OnExecutors(shuffled.mapInArrow(apply, from_arrow_schema(schema)), self.rows)
