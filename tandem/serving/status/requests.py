"""Counts of a server's requests and lists, and how long the lists take.

A request only adds to its process's dictionary. Once a second each worker writes its counts into a folder that the
workers share, so any of them can give the sum. prometheus_client can do that too, but it takes a lock for each number
that it changes, which made recording a list 6 times as slow.
"""

import contextlib
import itertools
import threading
import time
import uuid
from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

import msgspec
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)  # seconds
RECENT_SECONDS = 300
GONE_SECONDS = 10  # a worker that has not reported for so long has ended
LIST_COUNTERS: dict["Counted", str] = {
    "lists": "Lists that were served",
    "empty_lists": "Lists that had no item",
    "fallbacks": "Lists that were made without waiting for the store",
}

Counted = Literal["requests", "lists", "empty_lists", "fallbacks", "buckets", "microseconds"]
Key = tuple[Counted, str, int]  # with a route and a status, a kind of list and 0, or a stage and its bucket


class _Report(msgspec.Struct):
    time: float
    total: dict[Key, int]
    recent: dict[Key, int]
    snapshot_age: float | None


class _Worker:
    """What one process has counted."""

    def __init__(self) -> None:
        self.counts: defaultdict[Key, int] = defaultdict(int)
        self.earlier: deque[dict[Key, int]] = deque([{}], RECENT_SECONDS)  # the counts at each of the last seconds
        self.snapshot_age: Callable[[], float] | None = None
        self.file: Path | None = None
        self._writing = threading.Lock()

    def report(self) -> _Report:
        """The file is written first, so that the next scrape finds no lower count, whichever worker answers it."""
        with self._writing:
            total, before = self.counts.copy(), self.earlier[0]
            recent = {key: count - before.get(key, 0) for key, count in total.items()}
            report = _Report(time.time(), total, recent, self.snapshot_age() if self.snapshot_age else None)
            if self.file:
                with contextlib.suppress(OSError):  # A full disk must not stop the server.
                    self.file.with_suffix(".new").write_bytes(msgspec.msgpack.encode(report))
                    self.file.with_suffix(".new").replace(self.file)
            return report

    def all_reports(self) -> list[_Report]:
        """The reports of workers that have ended stay, so that the sums never fall."""
        others = set(self.file.parent.glob("*.counts")) - {self.file} if self.file else ()
        return [self.report(), *(msgspec.msgpack.decode(file.read_bytes(), type=_Report) for file in others)]


_worker = _Worker()


def record_list(kind: str, *, empty: bool, fallback: bool, stages: Mapping[str, float]) -> None:
    """Count a list, with the seconds of each stage. The names become labels, so they must not come from a request.

    >>> record_list("trending", empty=False, fallback=False, stages={"sources": 0.0002, "total": 0.0005})
    """
    counts = _worker.counts
    counts["lists", kind, 0] += 1
    counts["empty_lists", kind, 0] += empty
    counts["fallbacks", kind, 0] += fallback
    for stage, seconds in stages.items():
        bucket = bisect_left(BUCKETS, seconds)
        counts["buckets", stage, bucket] += 1
        microseconds = round(seconds * 1e6)
        counts["microseconds", stage, 0] += microseconds


def watch_snapshot(age: Callable[[], float]) -> None:
    """`age` gives the seconds since this process's snapshot was last known to be current. It must answer at once."""
    _worker.snapshot_age = age


class CountRequests:
    """Counts by the route's template, so no id becomes a label. What reaches no route counts as `other`."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        def count_and_send(message: Message) -> Any:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "path_format", scope["root_path"])  # The latter names a mount.
                _worker.counts["requests", route or "other", message["status"]] += 1
            return send(message)

        await self._app(scope, receive, count_and_send)


def start_counting(stop: threading.Event, shared_folder: Path | None = None) -> None:
    """Begin at zero, and keep the recent counts and this worker's file current until `stop` is set."""
    global _worker
    worker = _worker = _Worker()
    worker.file = shared_folder and shared_folder / f"{uuid.uuid4().hex}.counts"

    def keep_reporting() -> None:
        while not stop.wait(1):
            worker.earlier.append(worker.report().total)

    threading.Thread(target=keep_reporting, name="request metrics", daemon=True).start()


class _Sum:
    """The counts of all workers, since the server started or in the last minutes."""

    def __init__(self, *, recent: bool) -> None:
        reports = _worker.all_reports()
        living = [each for each in reports if time.time() - each.time < GONE_SECONDS]
        self.counts: Counter[Key] = Counter()
        for each in living if recent else reports:
            self.counts.update(each.recent if recent else each.total)
        self.snapshot_age = max((each.snapshot_age for each in living if each.snapshot_age is not None), default=None)

    def of(self, counted: Counted) -> list[tuple[str, int, int]]:
        return [(name, detail, count) for (what, name, detail), count in self.counts.items() if what == counted]

    def stages(self) -> Iterator[tuple[str, list[int], float]]:
        """Each stage with the number of lists up to each bucket, the last of which has no bound, and its seconds."""
        for stage, _, microseconds in self.of("microseconds"):
            buckets = (self.counts["buckets", stage, bucket] for bucket in range(len(BUCKETS) + 1))
            yield stage, list(itertools.accumulate(buckets)), microseconds / 1e6


class RequestMetrics(Collector):
    def collect(self) -> Iterator[Metric]:
        found = _Sum(recent=False)
        requests = CounterMetricFamily("tandem_requests", "Requests that were answered", labels=["route", "status"])
        for route, status, count in found.of("requests"):
            requests.add_metric([route, str(status)], count)
        yield requests
        for counted, meaning in LIST_COUNTERS.items():
            lists = CounterMetricFamily(f"tandem_{counted}", meaning, labels=["list"])
            for kind, _, count in found.of(counted):
                lists.add_metric([kind], count)
            yield lists
        times = HistogramMetricFamily("tandem_list_seconds", "The time that a list takes", labels=["stage"])
        for stage, up_to, seconds in found.stages():
            times.add_metric([stage], list(zip([*map(str, BUCKETS), "+Inf"], up_to, strict=True)), seconds)
        yield times
        if found.snapshot_age is not None:
            yield GaugeMetricFamily("tandem_snapshot_age_seconds", "Since the snapshot was current", found.snapshot_age)


def recent_requests() -> dict[str, Any]:
    """The last minutes, for the dashboard. A `p95` is the bound of its bucket, and null above the last bound."""
    found = _Sum(recent=True)
    return {
        "seconds": RECENT_SECONDS,
        "requests": [{"route": route, "status": status, "count": n} for route, status, n in found.of("requests") if n],
        "lists": [
            {"list": kind} | {counted: found.counts[counted, kind, 0] for counted in LIST_COUNTERS}
            for kind, _, count in found.of("lists")
            if count
        ],
        "stages": [
            {"stage": stage, "mean": seconds / up_to[-1], "p95": (*BUCKETS, None)[bisect_left(up_to, 0.95 * up_to[-1])]}
            for stage, up_to, seconds in found.stages()
            if up_to[-1]
        ],
        "snapshot_age": found.snapshot_age,
    }
