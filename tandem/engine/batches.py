"""Steps are functions from Arrow to Arrow. A batch applies them: in this process if it is small, or on executors.

Spark's fixed cost for two Python shuffles is several times the work of a small batch, and a large batch must not
pass through the driver. Both run the same steps.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from tandem.engine.dealing import DEALT, deal, gather
from tandem.engine.parcels import PARCELS
from tandem.model.arrays import Shard
from tandem.store.users import ROOTS

Step = Callable[[pa.Table], pa.Table]
ShardStep = Callable[[Shard, pa.Table], Iterable[pa.Table]]

ROWS_PER_SHARD = 1_000_000


class Batch(Protocol):
    def map(self, step: Step, schema: pa.Schema) -> "Batch":
        """Apply a step to the rows, in pieces of any size."""

    def by_user(self, step: ShardStep, schema: pa.Schema = PARCELS) -> "Batch":
        """Apply a step once to each shard of users, with all its events. It may also get rows whose user is null."""

    def by_item(self, step: ShardStep, schema: pa.Schema = PARCELS) -> "Batch":
        """Apply a step once to each shard of items. Every shard gets all the rows, which are parcels."""

    def count_by(self, keys: list[str], least: str) -> pa.Table:
        """The columns `keys`, `rows`, and the smallest value of the column `least`."""

    def items(self) -> list[str]:
        """The distinct ones, in any order."""

    def collect(self) -> pa.Table: ...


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

    def items(self) -> list[str]:
        return list(self._table["item"].unique().drop_null().to_pylist())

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
        with_shard = from_arrow_schema(PARCELS).add("shard", "long")
        dealt = self.frame.select(DEALT.names).mapInArrow(lambda pieces: deal(shards, _task(), pieces), with_shard)
        # Spark calls no function for an empty partition, so each shard gets a row of nulls.
        every_shard = self.frame.sparkSession.range(shards, numPartitions=1).toDF("shard")
        rows = dealt.unionByName(every_shard, allowMissingColumns=True)
        return self._by_shard(rows, shards, lambda shard, parcels: step(shard, gather(parcels.drop_null())), schema)

    def by_item(self, step: ShardStep, schema: pa.Schema = PARCELS) -> "OnExecutors":
        every_shard: Column = F.explode(F.sequence(F.lit(0), F.lit(self._cores - 1)))
        return self._by_shard(self.frame.withColumn("shard", every_shard), self._cores, step, schema)

    def count_by(self, keys: list[str], least: str) -> pa.Table:
        return self.frame.groupBy(*keys).agg(F.count("*").alias("rows"), F.min(least).alias(least)).toArrow()

    def items(self) -> list[str]:
        return InProcess(self.frame.select("item").distinct().toArrow()).items()

    def collect(self) -> pa.Table:
        return self.frame.toArrow()

    def _by_shard(self, rows: DataFrame, shards: int, step: ShardStep, schema: pa.Schema) -> "OnExecutors":
        shuffled = rows.repartitionById(shards, F.col("shard").cast("int")).drop("shard")

        def apply(pieces: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            table = pa.concat_tables([PARCELS.empty_table(), *(pa.table(piece).cast(PARCELS) for piece in pieces)])
            for result in step(Shard(_task(), shards), table):
                yield from result.cast(schema).to_batches()

        return OnExecutors(shuffled.mapInArrow(apply, from_arrow_schema(schema)), self.rows)


def _task() -> int:
    context = TaskContext.get()
    assert context is not None
    return context.partitionId()
