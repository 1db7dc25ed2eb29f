"""Running the streams: each holds its lease, and after a passing fault starts again from what is committed."""

import contextlib
import errno
import logging
import threading
import time
from collections.abc import Collection, Sequence
from typing import Any

from tandem.errors import TandemError, UnreachableError
from tandem.settings import Settings
from tandem.sources import Kind, can_do_without, open_source, streamed_kinds
from tandem.sources.base import Source, describe_gaps
from tandem.spark.hive import require_metastore
from tandem.spark.session import SparkFailedError, expect_short_run, require_shared_store, spark_errors
from tandem.store.base import Store
from tandem.store.commits import STREAM_RECORDS
from tandem.store.lease import Lease
from tandem.store.upgrade import open_for_writing
from tandem.streaming.articles import ArticlesWriter
from tandem.streaming.items import ItemsWriter
from tandem.streaming.lists import ListsWriter
from tandem.streaming.progress import Progress
from tandem.streaming.query import SKIP_GAP_HINT, Query
from tandem.streaming.ratings import RatingsWriter
from tandem.streaming.writer import Writer

log = logging.getLogger(__name__)

WRITERS: dict[Kind, type[Writer[Any]]] = {
    "ratings": RatingsWriter,
    "articles": ArticlesWriter,
    "items": ItemsWriter,
    "lists": ListsWriter,
}
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.5, 15.0
SMALL_DRAIN = 50_000  # records, which take less time than Spark's start
RECOVERED_SECONDS = 60  # a query that ran this long was over its last fault


def stream(
    settings: Settings,
    stop: threading.Event,
    *,
    drain: bool = False,
    skip_gap: bool = False,
    kinds: Collection[Kind] = (),
    job: str = "stream",
) -> None:
    """Run until `stop` is set, a query fails for good, or with `drain` until what waited at the start is committed."""
    require_shared_store(settings)
    kinds = kinds or streamed_kinds(settings)
    store = open_for_writing(settings)
    with contextlib.ExitStack() as held:
        sources = {kind: held.enter_context(contextlib.closing(open_source(settings, kind))) for kind in kinds}
        kinds = [kind for kind, source in sources.items() if _create(store, kind, source)]
        streams = [_Stream(settings, store, kind, sources[kind], job) for kind in kinds]
        for each in streams:
            held.enter_context(each.lease)
        if "articles" in kinds:
            require_metastore(settings)
        for each in streams:
            each.prepare()
        lists = [each for kind, each in zip(kinds, streams, strict=True) if kind == "lists"]
        others = [each for each in streams if each not in lists]
        if not skip_gap and (gaps := [gap for each in others if (gap := each.describe_gaps())]):
            raise TandemError(" ".join([*gaps, SKIP_GAP_HINT]))
        log.info("Streaming %s%s", ", ".join(kinds), "" if drain else "; Ctrl-C stops between batches")
        if drain and job == "stream" and sum(each.lag() for each in streams) <= SMALL_DRAIN:
            expect_short_run()
        for together in (others, lists) if drain else (streams,):  # Lists get their clicks from the ratings.
            _run_all(together, stop, {"drain": drain, "skip_gap": skip_gap})


def _create(store: Store, kind: Kind, source: Source) -> bool:
    """Make the topic if it is missing, and tell whether it is to be streamed."""
    try:
        source.create()
    except TandemError as error:
        if not can_do_without(kind, STREAM_RECORDS[kind](store).read().state.position, error):
            raise
        log.warning("Going on without %s. %s", kind, error)
        return False
    return True


def _run_all(streams: Sequence["_Stream"], stop: threading.Event, options: dict[str, bool]) -> None:
    """The threads are daemons, so that one which is stuck cannot keep the process from ending."""
    threads = [threading.Thread(target=each.run, args=[stop], kwargs=options, daemon=True) for each in streams]
    for thread in threads:
        thread.start()
    try:
        for thread in threads:
            while thread.is_alive():
                thread.join(timeout=0.5)
                for each in streams:
                    each.raise_if_stalled()
    except BaseException:
        stop.set()
        raise
    for each in streams:
        if each.failure:
            raise each.failure


class _Stream:
    def __init__(self, settings: Settings, store: Store, kind: Kind, source: Source, job: str) -> None:
        self.failure: BaseException | None = None
        self._settings = settings
        self._store = store
        self._kind = kind
        self._source = source
        self._progress = Progress(seconds := settings.stream.lease_seconds)
        self.lease = Lease(STREAM_RECORDS[kind](store), job, seconds, self._progress.condition)
        self._writer: Writer[Any] | None = None
        self._query: Query | None = None

    def prepare(self) -> None:
        with spark_errors():
            self._writer = self._new_writer()
            self._writer.resume()
            self._writer.apply_settings()

    def lag(self) -> int:
        return self._source.offset_range().lag(self.lease.state.position)

    def describe_gaps(self) -> str:
        gaps = self._source.offset_range().gaps(self.lease.state.position)
        return describe_gaps(self._source.name, gaps) if gaps else ""

    def raise_if_stalled(self) -> None:
        limit, since = self._settings.stream.stall_seconds, self._progress.waiting_since
        if since and time.monotonic() - since > limit:
            raise TandemError(
                f"The {self._kind} stream is stuck: it has committed nothing for {limit:g} s. Start it again;"
                " nothing is lost. If a batch really takes that long, raise stream.stall_seconds."
            )

    def run(self, stop: threading.Event, **options: bool) -> None:
        options["skip_gap"] |= self._kind == "lists"  # A lost list costs only a statistic.
        try:
            self._run_with_retries(stop, **options)
        except BaseException as error:
            self.failure = error
            stop.set()

    def _run_with_retries(self, stop: threading.Event, **options: bool) -> None:
        failing_since, pause = None, FIRST_PAUSE_SECONDS
        while not stop.is_set():
            began = time.monotonic()
            try:
                with spark_errors():
                    writer, self._writer = self._writer or self._new_writer(), None
                    writer.resume()
                    self._query = Query(self._settings, self._source, writer, self._store, self._progress)
                    self._query.run(stop, **options)
                    return
            except (UnreachableError, SparkFailedError, OSError) as error:
                now, query, self._query = time.monotonic(), self._query, None
                self._progress.on_failure(error)
                self._progress.waiting_since = None  # from here on, stream.retry_seconds is the limit
                _raise_if_lasting(error)
                if failing_since is None or (query and (query.committed or now - began > RECOVERED_SECONDS)):
                    failing_since, pause = now, FIRST_PAUSE_SECONDS
                if now - failing_since >= self._settings.stream.retry_seconds:
                    raise
                log.warning("%s. Trying %s again in %g s", str(error).rstrip("."), self._kind, pause)
                stop.wait(pause)
                pause = min(2 * pause, LONGEST_PAUSE_SECONDS)

    def _new_writer(self) -> Writer[Any]:
        return WRITERS[self._kind](self._settings, self._store, self.lease)


def _raise_if_lasting(error: Exception) -> None:
    """A disk that is full, or a folder that may not be written, stays so however often it is tried."""
    if "No space left on device" in str(error) or getattr(error, "errno", 0) == errno.ENOSPC:
        raise TandemError("The disk is full. Free some space and start again; nothing is lost.") from error
    if isinstance(error, PermissionError | NotADirectoryError) or getattr(error, "errno", 0) == errno.EROFS:
        raise error
