"""Records as other people's producers send them, on real Kafka and HBase."""

import contextlib
import threading
import time

import pytest
from kafka import KafkaAdminClient, KafkaProducer, TopicPartition

from tandem.errors import TandemError
from tandem.schemas.times import SECOND, parse_time
from tandem.serving.status.metrics import PipelineMetrics
from tandem.sources import KINDS, open_source
from tandem.streaming import reading
from tandem.streaming.ratings import RatingsWriter
from tests.support.naive import random_events
from tests.support.site import encode


@pytest.fixture
def admin(real_site):
    with contextlib.closing(KafkaAdminClient(bootstrap_servers=real_site.settings.kafka.bootstrap_servers)) as client:
        yield client


def produce(site, admin, kind, records):
    """Each is a key, an event and a Kafka timestamp. The topic takes any timestamp, as those before Kafka 4 do."""
    topic = getattr(site.settings.kafka, f"{kind}_topic")
    if topic not in admin.list_topics():
        configs = {"message.timestamp.after.max.ms": str(2**63 - 1), "retention.ms": "-1"}
        admin.create_topics({topic: {"num_partitions": 1, "configs": configs}}, wait_for_metadata=True)
    with contextlib.closing(KafkaProducer(bootstrap_servers=site.settings.kafka.bootstrap_servers)) as producer:
        for key, event, stamp in records:
            producer.send(topic, encode(event), key, timestamp_ms=stamp).get(timeout=30)


def test_no_timestamp_blocks_the_stream_and_offsets_order_an_articles_records(real_site, admin):
    site, then = real_site.set(stream__max_events=4), int(time.time()) - 3600
    stamps = {"none": -1, "seconds": then, "ms": then * 10**3, "us": then * 10**6, "ns": then * 10**9, "far": 2**62}
    ratings = [(b"u", {"user_id": name, "item_id": "undated"}, stamp) for name, stamp in stamps.items()]
    ratings += [
        (b"u", {"user_id": name, "item_id": "dated", "timestamp": then}, stamp) for name, stamp in stamps.items()
    ]
    produce(site, admin, "ratings", [*ratings, (b"u", b"bad", then * 10**6)])
    articles = [
        (b"edited", {"article_id": "edited", "title": "First"}),
        (b"deleted", {"article_id": "deleted", "title": "First"}),
        (b"buried", {"article_id": "buried", "title": "First"}),
        (b"deleted", {"article_id": "deleted", "op": "delete"}),
        (b"edited", {"article_id": "edited", "title": "Second"}),
        (b"buried", None),
    ]
    produce(site, admin, "articles", [(*each, then * 1000 - at) for at, each in enumerate(articles)])
    site.drain()

    times = {(user, item): parse_time(moment) / SECOND for user, item, _, moment in site.export("ratings")}
    assert all(time.time() - 300 < times.pop((name, "undated")) < time.time() for name in ("none", "far"))
    assert list(times.values()) == [then] * 10
    assert [parse_time(reject["time"]) for reject in site.export("rejects")] == [then * SECOND]
    for _ in ("after the stream", "after a training"):
        titles = [site.recommender.similar(name, by="text").title for name in ("edited", "deleted", "buried")]
        assert titles == ["Second", None, None]
        assert site.status()["articles"]["model_version"] or site.cli("train").status == 0


def test_the_refusal_the_status_and_a_metric_name_every_gap(real_site, admin):
    site, topics = real_site.set(kafka__partitions=1), real_site.settings.kafka
    for drain in (True, False):
        site.publish(random_events(10))
        site.publish([b"not an article"] * 10, "articles")
        if drain:
            site.drain()
    admin.delete_records({TopicPartition(topics.ratings_topic, 0): 20, TopicPartition(topics.articles_topic, 0): 15})
    for command in (["stream", "--drain"], ["status"]):
        result = site.cli(*command)
        assert result.status == 1
        assert f"{topics.ratings_topic}: offsets 10 to 19" in result.err
        assert f"{topics.articles_topic}: offsets 10 to 14" in result.err
    with contextlib.ExitStack() as held:
        sources = {kind: held.enter_context(contextlib.closing(open_source(site.settings, kind))) for kind in KINDS}
        families = PipelineMetrics(site.settings, sources).collect()
        metrics = {each.name: [sample.value for sample in each.samples] for each in families}
    assert (metrics["tandem_gaps"][:2], metrics["tandem_log_up"]) == ([1, 1], [1])


def test_a_micro_batch_of_large_records_is_committed_in_parts_of_bounded_bytes(real_site, monkeypatch):
    monkeypatch.setattr(reading, "BYTES_PER_BATCH", 100_000)
    commit, sizes = RatingsWriter.commit, []

    def measured(writer, records, *rest):
        sizes.append(records.collect().nbytes)
        return commit(writer, records, *rest)

    monkeypatch.setattr(RatingsWriter, "commit", measured)
    events = random_events(40)
    with contextlib.closing(KafkaProducer(bootstrap_servers=real_site.settings.kafka.bootstrap_servers)) as producer:
        real_site.publish([])
        for at, event in enumerate(events):
            producer.send(real_site.settings.kafka.ratings_topic, encode(event | {"x": "." * 10_000}), partition=at % 2)
        producer.flush()
    real_site.drain()
    real_site.assert_equals_naive(events)
    assert len(sizes) == 4 and max(sizes) < 120_000 and real_site.state.events == 40


def test_a_batch_that_is_stuck_ends_the_stream_with_one_line_and_frees_its_lease(real_site, monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(RatingsWriter, "commit", lambda *_: released.wait(60))
    real_site.set(stream__stall_seconds=1).publish(random_events(5))
    try:
        with pytest.raises(TandemError, match=r"^The ratings stream is stuck.*stream\.stall_seconds"):
            real_site.drain()
        assert real_site.status()["ratings"]["writer"] is None and "stuck" in real_site.status()["health"]["cause"]
    finally:
        released.set()
