"""One Structured Streaming query, from its start to its first failure or a clean stop.

The committed position lives in the commit record, so Spark's checkpoint is disposable: every start has a new one.
"""

import contextlib
import logging
import threading
import time
import uuid
from collections.abc import Iterable
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql.streaming.query import StreamingQuery

from tandem.errors import TandemError, UnreachableError
from tandem.schemas.events import MAX_ARTICLE_BYTES
from tandem.schemas.journal import RECORDS
from tandem.schemas.position import Position
from tandem.settings import Settings
from tandem.sources import is_mapped
from tandem.sources.base import OffsetRange, Source, describe_gaps
from tandem.sources.inbox import Inbox
from tandem.spark.batches import InProcess
from tandem.spark.folders import open_folder
from tandem.spark.internals import end_offsets
from tandem.spark.session import spark_errors, spark_session, stream_session
from tandem.store.base import Store
from tandem.store.samples import SECONDS_PER_SAMPLE, MetricsSample, write_sample
from tandem.streaming.inbox_source import InboxSource
from tandem.streaming.progress import Progress
from tandem.streaming.reading import Part, as_records, is_timestamp_overflow, parts_of, parts_without_spark
from tandem.streaming.warm_up import start_workers
from tandem.streaming.writer import Writer

log = logging.getLogger(__name__)

POLL_SECONDS = 0.1
QUIET_SECONDS = 0.3  # without a batch, before the writer turns to what can wait
REPORT_SECONDS = 10
SKIP_GAP_HINT = "To go on without, run `tandem stream --skip-gap`."

# Each query must load its own registration of a Python source. Spark changes a registration's environment when a query
# starts, which corrupts any task of another query that it is serializing just then.
_loading = threading.Lock()


class Query:
    def __init__(
        self, settings: Settings, source: Source, writer: Writer[Any], store: Store, progress: Progress
    ) -> None:
        self.committed = 0
        self._settings = settings
        self._kind = kind = writer.kind
        self._source = source
        self._writer = writer
        self._store = store
        self._progress = progress
        self._mapped_topic = source.name if is_mapped(settings, kind) else None
        # A site's own records may carry far more than the fields that Tandem takes from them.
        self._limits = writer.limits._replace(record_bytes=MAX_ARTICLE_BYTES) if self._mapped_topic else writer.limits
        self._checkpoints = open_folder(settings, settings.location(settings.stream.checkpoints, "checkpoints")) / kind
        self._checkpoint = self._checkpoints / uuid.uuid4().hex[:8]
        self._writing = threading.Lock()  # batches come on Spark's thread, and idle work on ours
        self._ending = False
        self._failure: BaseException | None = None
        self._position = writer.position
        self._sample = MetricsSample(time.time())
        self._last_batch = self._last_report = 0.0

    def run(self, stop: threading.Event, *, drain: bool, skip_gap: bool) -> None:
        self._source.create()
        held = self._source.offset_range()
        self._find_start(held, skip_gap=skip_gap)
        self._progress.on_query(held)
        if not drain or held.lag(self._position):
            self._writer.warm_up()
            self._warm_up_workers(held.lag(self._position))
            query = self._start()
            try:
                with spark_errors():
                    while not stop.wait(POLL_SECONDS) and not (drain and held.lag(self._position) == 0):
                        self._watch(query)
            except Exception as error:
                self._progress.on_failure(error)  # at once, since stopping a query takes long while a service is down
                raise
            finally:
                self._ending = True
                with self._writing:  # stopping would interrupt a batch, so wait for it; later ones return at once
                    log.debug("Stopping the query on %s", self._source.name)
                with contextlib.suppress(TandemError), spark_errors():
                    query.stop()
        self._raise_failure()
        self._progress.on_batch_done(self._position)
        while drain and not stop.is_set() and self._writer.do_idle_work():
            pass
        self._report()

    def _find_start(self, held: OffsetRange, *, skip_gap: bool) -> None:
        if held.identity == self._position.log and held.awaits_transaction(self._position):
            raise UnreachableError(f"The topic {self._source.name} waits for a producer to end its transaction.")
        gaps, self._position = held.gaps(self._position), held.next_after(self._position)
        if gaps and not skip_gap:
            raise TandemError(f"{describe_gaps(self._source.name, gaps)} {SKIP_GAP_HINT}")
        if gaps:
            log.warning("%s Skipping it", describe_gaps(self._source.name, gaps))
            self._writer.commit(InProcess(RECORDS.empty_table()), 0, self._position)  # so that it is skipped only once

    def _warm_up_workers(self, backlog: int) -> None:
        """If the first batch will need Spark's Python workers, they can start while the query does."""
        if min(backlog, self._limits.max_events) > self._limits.in_process_events:
            start_workers(spark_session(self._settings), self._writer.worker_warm_up())
        elif backlog and isinstance(self._source, Inbox):
            start_workers(spark_session(self._settings), tasks=1)

    def _start(self) -> StreamingQuery:
        for name in self._checkpoints.names():
            self._checkpoints.remove(name)
        spark = stream_session(self._settings, self._limits.record_bytes)
        spark.sparkContext.setLocalProperty("spark.scheduler.pool", self._kind)  # not behind a nightly job's tasks
        source, options = self._source.spark_source(self._position, self._limits.max_events)
        with _loading:
            if source == InboxSource.name():
                spark.dataSource.register(InboxSource)
            records = spark.readStream.format(source).options(**options).load()
        return (
            as_records(records, self._limits, self._mapped_topic)
            .writeStream.foreachBatch(self._on_batch)
            .option("checkpointLocation", self._checkpoint.uri)
            .trigger(processingTime=self._limits.trigger)
            .start()
        )

    def _on_batch(self, frame: DataFrame, batch_id: int) -> None:
        with self._writing:
            if self._ending or self._failure:
                return  # what is not committed here is read again at the next start
            try:
                self._commit_micro_batch(frame, batch_id)
            except BaseException as error:
                self._failure = error

    def _commit_micro_batch(self, frame: DataFrame, batch_id: int) -> None:
        with spark_errors():
            by_topic = end_offsets((self._checkpoint / "offsets").read(str(batch_id)))
        end = by_topic.pop(self._source.name)
        end |= {~partition: offset for own in by_topic.values() for partition, offset in own.items()}
        if end == self._position.offsets:
            self._progress.on_batch_done(self._position)
            return
        self._progress.on_work()
        try:
            with spark_errors():
                self._commit(parts_of(frame, self._position.offsets, end, self._limits))
        except TandemError as error:
            if isinstance(self._source, Inbox) or not is_timestamp_overflow(error):
                raise
            with spark_errors():
                self._commit(parts_without_spark(self._source, self._position.offsets, end, self._limits))

    def _commit(self, parts: Iterable[Part]) -> None:
        began = time.time()
        for records, count, end in parts:
            position, before = Position(self._position.log, end), self._writer.state
            oldest_arrival = self._writer.commit(records, count, position)
            self._position, self._last_batch, sample = position, time.time(), self._sample
            self._progress.on_batch_done(position)
            events, rejects = self._writer.state.events - before.events, self._writer.state.rejects - before.rejects
            self.committed += events + rejects
            sample.events += events
            sample.rejects += rejects
            sample.batches += 1
            sample.batch_seconds = max(sample.batch_seconds or 0, self._last_batch - began)
            if oldest_arrival is not None:
                sample.freshness_seconds = max(sample.freshness_seconds or 0, self._last_batch - oldest_arrival / 1e6)
            began = self._last_batch

    def _watch(self, query: StreamingQuery) -> None:
        self._raise_failure()
        with self._progress.asking_spark():
            is_active = query.isActive
        if not is_active:
            query.awaitTermination()  # which raises its failure
            raise UnreachableError(f"Spark's query on {self._source.name} ended by itself.")
        if time.time() - self._last_batch > QUIET_SECONDS and self._writing.acquire(blocking=False):
            try:
                self._raise_failure()
                self._writer.do_idle_work()
            except BaseException:
                self._ending = True
                raise
            finally:
                self._writing.release()
        if time.time() - self._sample.time >= SECONDS_PER_SAMPLE:
            self._report()

    def _report(self) -> None:
        held, position = self._source.offset_range(), self._position
        if held.identity != position.log:
            raise UnreachableError(f"The topic or inbox {self._source.name} was removed while it was being read.")
        self._source.acknowledge(position)
        now = time.time()
        sample, self._sample = self._sample, MetricsSample(now)
        sample.seconds, sample.time, sample.lag = now - sample.time, now, held.lag(position)
        write_sample(self._store, self._kind, sample)
        self._progress.on_look(held, position)
        if (sample.events or sample.rejects) and (self._ending or now - self._last_report >= REPORT_SECONDS):
            log.info("%s: %s committed, %s to go", self._kind.capitalize(), f"{self.committed:,}", f"{sample.lag:,}")
            self._last_report = now

    def _raise_failure(self) -> None:
        if self._failure:
            raise self._failure
