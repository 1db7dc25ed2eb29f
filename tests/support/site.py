"""A deployment of a test's own, and the ways to drive it."""

import contextlib
import csv
import io
import json
import os
import subprocess
import sys
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pyarrow as pa
import pytest

from tandem import Recommender, cli, load_settings
from tandem.batch.publish import publish
from tandem.cli.pipeline import stream
from tandem.schemas import tables
from tandem.schemas.journal import RECORDS
from tandem.schemas.times import SECOND, parse_time
from tandem.serving.exports.store import Exports
from tandem.serving.status.pipeline import read_status
from tandem.spark.batches import InProcess, OnExecutors
from tandem.spark.session import spark_session
from tandem.store import open_store
from tandem.store.commits import STREAM_RECORDS, ratings_record
from tandem.store.lease import Lease
from tandem.streaming.supervisor import WRITERS
from tests.support import naive
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"
EXAMPLE = ROOT / "docs" / "example-ratings.csv"
TANDEM = [Path(sys.executable).with_name("tandem")]


class Result(NamedTuple):
    status: int
    out: str
    err: str


def shared(path):
    if not (SHARED / path).exists():
        pytest.skip(f"{path} is not part of the repository, and is not beside it")
    return SHARED / path


def example_events():
    return [
        {"user_id": int(user), "item_id": int(item), "rating": float(rating), "timestamp": naive.START}
        for user, item, rating in csv.reader(EXAMPLE.read_text().split())
    ]


def encode(event):
    return event if event is None or isinstance(event, bytes) else json.dumps(event).encode()


def as_records(events):
    now = time.time_ns() // 1000
    return pa.Table.from_pylist(
        [{"partition": 0, "offset": at, "arrival": now, "value": encode(each)} for at, each in enumerate(events)],
        RECORDS,
    )


def commit_batch(writer, events):
    writer.commit(InProcess(as_records(events)), len(events), writer.position)


class Site:
    """Keywords are settings, such as `ratings__history=3`."""

    def __init__(self, home, environment=(), **settings):
        self.home, self.name = Path(home), f"t{uuid.uuid4().hex[:8]}"
        self.environment = dict(environment)
        topics = {f"kafka__{kind}_topic": f"{self.name}-{kind}" for kind in ("ratings", "articles", "items")}
        self.set(
            home=home,
            hive__database=self.name,
            kafka__group=self.name,
            stream__lease_seconds=3,
            stream__retry_seconds=0,
            api__deadline_seconds=60,  # so that a busy machine causes no fallback
            **topics,
        )
        self.set(**settings)

    def set(self, **settings):
        self.environment |= {f"TANDEM_{name.upper()}": str(value) for name, value in settings.items()}
        self.settings = load_settings(os.devnull, self.environment)
        self.store = open_store(self.settings, writer=True)
        return self

    @property
    def state(self):
        return ratings_record(self.store).read().state

    @property
    def recommender(self):
        return Recommender(self.settings)

    def status(self):
        return read_status(self.settings)

    @contextlib.contextmanager
    def writer(self, store=None, kind="ratings"):
        """The commit protocol alone, without a query around it."""
        self.store.create(tables.ALL)
        with Lease(STREAM_RECORDS[kind](store or self.store), "stream", 3) as lease:
            writer = WRITERS[kind](self.settings, store or self.store, lease)
            writer.resume()
            writer.check_journal()
            writer.apply_settings()
            yield writer

    def commit(self, *batches, on_executors=False, store=None, settle=True):
        with self.writer(store) as writer:
            for events in batches:
                records = as_records(events)
                batch = (
                    OnExecutors(spark_session(self.settings).createDataFrame(records), len(events))
                    if on_executors
                    else InProcess(records)
                )
                writer.commit(batch, len(events), writer.position)
            while settle and writer.do_idle_work():
                pass

    def publish(self, events, kind="ratings"):
        publish(self.settings, kind, [(b"key", encode(event)) for event in events])

    def drain(self, **options):
        stream(self.settings, threading.Event(), drain=True, **options)

    @contextlib.contextmanager
    def streaming(self, run=stream):
        stop = threading.Event()
        with ThreadPoolExecutor(1) as thread:
            self._running = thread.submit(run, self.settings, stop)
            try:
                yield self._running
            finally:
                stop.set()
                self._running = None

    def caught_up(self):
        def no_lag():
            if (running := getattr(self, "_running", None)) and running.done():
                running.result()
            return self.status()["lag"] == 0

        eventually(no_lag, pause=0.2)

    def export(self, what):
        output = io.StringIO()
        getattr(Exports(self.settings, output), what)()
        if what in ("rejects", "article_vectors"):
            return [json.loads(line) for line in output.getvalue().splitlines()]
        return list(csv.reader(io.StringIO(output.getvalue())))[1:]

    def counts(self):
        return {(a, b): int(count) for a, b, count in self.export("counts")}

    def assert_equals_naive(self, events):
        options = self.settings.ratings
        ratings = naive.ratings_of(events, options.max_per_user)
        stored = {}
        for user, item, rating, moment in self.export("ratings"):
            stored.setdefault(user, []).append((item, float(rating), parse_time(moment) / SECOND))
        assert stored == ratings
        windows = naive.windows_of(ratings, options.history)
        assert self.counts() == naive.counts_of(windows)
        self._assert_lists_are_right(naive.similarities_of(windows, options.similarity))

    def _assert_lists_are_right(self, exact):
        """Every listed score is exact, and every list is full. Only a row that waits to be compacted may be short."""
        listed = {(a, b): float(score) for a, b, score in self.export("neighbours")}
        assert listed == pytest.approx({pair: exact.get(pair, 0) for pair in listed}, rel=1e-6, abs=1e-9)
        candidates, lengths = (Counter(item for item, _ in pairs) for pairs in (exact, listed))
        most = self.settings.ratings.neighbours
        wrong = {item for item in candidates | lengths if lengths[item] != min(most, candidates[item])}
        assert len(wrong) <= self.state.generation.waiting_rows, f"the lists of {sorted(wrong)} have the wrong length"
        assert bool(listed) == bool(exact)

    def cli(self, *arguments):
        """The command, in this process."""
        out, err = io.StringIO(), io.StringIO()
        with (
            mock.patch.dict(os.environ, self.environment),
            mock.patch.object(sys, "argv", ["tandem", *map(str, arguments)]),
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
            pytest.raises(SystemExit) as ended,
        ):
            cli.main()
        return Result(ended.value.code, out.getvalue(), err.getvalue())

    def run(self, *arguments, command=TANDEM, **variables):
        """The command, in a process of its own."""
        done = subprocess.run(
            [*command, *map(str, arguments)],
            env=os.environ | self.environment | variables,
            capture_output=True,
            text=True,
            timeout=400,
        )
        return Result(done.returncode, done.stdout, done.stderr)

    @contextlib.contextmanager
    def spawn(self, *arguments, command=TANDEM):
        """The command, left running in a folder whose Python files neither it nor Spark's workers may import."""
        (folder := self.home / "project").mkdir(parents=True, exist_ok=True)
        for name in ("tandem", "numpy"):
            (folder / f"{name}.py").write_text("raise ImportError('from the working folder')")
        with (self.home / "output.txt").open("w") as output:
            process = subprocess.Popen(
                [*command, *map(str, arguments)],
                cwd=folder,
                env=os.environ | self.environment,
                stdout=output,
                stderr=output,
            )
        try:
            yield process
        finally:
            process.kill()
            process.wait()
            print((self.home / "output.txt").read_text()[-3000:])
