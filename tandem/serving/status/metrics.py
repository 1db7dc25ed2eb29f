"""Prometheus metrics. They are read from the store, so any server reports on the stream, wherever that runs."""

import time
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from tandem.errors import TandemError
from tandem.schemas.times import SECOND, parse_time
from tandem.serving.status.health import STATE_WITHOUT_STORE, STATES
from tandem.serving.status.jobs import JOB_STATES
from tandem.serving.status.pipeline import Status, read_status
from tandem.settings import Settings
from tandem.sources import Kind
from tandem.sources.base import Source
from tandem.store import open_store
from tandem.store.samples import MetricsSample, last_sample


class _StreamMetric(NamedTuple):
    name: str
    meaning: str
    value: Callable[[Status, MetricsSample], float | None]
    family: type[GaugeMetricFamily | CounterMetricFamily] = GaugeMetricFamily


# Each has a value for every stream, with the label `log`.
STREAM_METRICS = [
    _StreamMetric("lag_events", "Records that are not yet committed", lambda stream, _: stream["lag"]),
    _StreamMetric("events", "Committed events", lambda stream, _: stream["events"], CounterMetricFamily),
    _StreamMetric(
        "rejects", "Rejected records", lambda stream, _: stream["rejects"] + stream["mended"], CounterMetricFamily
    ),
    _StreamMetric("reject_run", "Rejects since the last mostly good batch", lambda stream, _: stream["reject_run"]),
    _StreamMetric("gaps", "Places where unread records were lost", lambda stream, _: len(stream["gaps"])),
    _StreamMetric("batch_seconds", "The slowest recent batch", lambda _, last: last.batch_seconds or 0),
    _StreamMetric(
        "freshness_seconds", "The longest recent wait for a commit", lambda _, last: last.freshness_seconds or 0
    ),
    _StreamMetric("staleness_seconds", "Since the last commit", lambda stream, _: _age(stream["last_commit"])),
    _StreamMetric("pulse_age_seconds", "Since the stream last reported", lambda _, last: time.time() - last.time),
]


class PipelineMetrics(Collector):
    def __init__(self, settings: Settings, sources: Mapping[Kind, Source]) -> None:
        self._settings = settings
        self._sources = sources

    def collect(self) -> Iterator[Metric]:
        try:
            status = read_status(self._settings, self._sources)
            samples = {
                kind: last_sample(open_store(self._settings), kind) or MetricsSample(0) for kind in self._sources
            }
        except TandemError:
            status = None
        yield GaugeMetricFamily("tandem_store_up", "Whether the store answers", status is not None)
        health = GaugeMetricFamily("tandem_health", "1 for the state that the stream is in", labels=["state"])
        for state in STATES:
            health.add_metric([state], state == (status["health"]["state"] if status else STATE_WITHOUT_STORE))
        yield health
        if status is None:
            return
        yield GaugeMetricFamily(
            "tandem_store_lost", "Whether it is empty, though it has held data", status["store_lost"]
        )
        yield from _job_metrics(status["jobs"])
        yield GaugeMetricFamily("tandem_log_up", "Whether Kafka or the inbox answers", status["lag"] is not None)
        for name, meaning, value, family in STREAM_METRICS:
            metric = family(f"tandem_{name}", meaning, labels=["log"])
            for kind in self._sources:
                if (found := value(status[kind], samples[kind])) is not None:
                    metric.add_metric([kind], found)
            yield metric
        ratings, articles = status["ratings"], status["articles"]
        yield GaugeMetricFamily("tandem_stale_lists", "Neighbour lists that lag their counts", ratings["waiting_rows"])
        yield GaugeMetricFamily("tandem_waiting_articles", "Articles without a vector", articles["waiting"])
        skipped = CounterMetricFamily("tandem_skipped_events", "Events of a type that has no weight", labels=["type"])
        for name, count in ratings["skipped"].items():
            skipped.add_metric([name], count)
        drift = GaugeMetricFamily("tandem_drift", "Differences that the last rebuild found")
        if rebuilt := status["last_rebuild"]:
            drift.add_metric([], rebuilt["drift"])
        # A check rebuilds nothing, and a rebuild of an empty site makes no generation.
        moments = [ratings["generation_time"], rebuilt and not rebuilt["check_only"] and rebuilt["time"]]
        age = GaugeMetricFamily("tandem_rebuild_age_seconds", "Since the last rebuild, or else since the site began")
        if ages := [_age(moment) or 0 for moment in moments if moment]:
            age.add_metric([], min(ages))
        yield from (skipped, drift, age)


def _job_metrics(jobs: Mapping[str, Status]) -> Iterator[Metric]:
    """The label is `name`, because Prometheus has its own use for `job`."""
    states = GaugeMetricFamily("tandem_job", "1 for the state that a nightly job is in", labels=["name", "state"])
    ages = GaugeMetricFamily("tandem_job_age_seconds", "Since a nightly job was last done", labels=["name"])
    for name, job in jobs.items():
        for state in JOB_STATES:
            states.add_metric([name, state], state == job["state"])
        if (age := _age(job["last_done"])) is not None:
            ages.add_metric([name], age)
    yield from (states, ages)


def _age(moment: str | None) -> float | None:
    return time.time() - parse_time(moment) / SECOND if moment else None
