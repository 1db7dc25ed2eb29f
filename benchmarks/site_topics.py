"""The same clicks from Kafka into HBase as Tandem's own JSON, as a site's nested JSON, in lists, and as Avro."""

import contextlib
import json
import threading
import time

import numpy as np
import pandas as pd
import psutil
from confluent_kafka import Producer

from benchmarks.harness import GLOBO, Site, report, services
from tandem.cli.pipeline import stream
from tandem.schemas import tables
from tandem.serving.status.pipeline import read_status
from tandem.sources.kafka import KafkaTopic
from tandem.store.upgrade import open_for_writing
from tests.support.registry import Registry, avro_record

CLICKS = 300_000
ROUNDS = 6  # forwards and backwards in turn, since the JVMs keep getting faster
FIELDS = {"user_id": "user.id", "item_id": "properties.sku", "type": "event", "timestamp": "ts"}
IN_LISTS = FIELDS | {"item_id": "products.*.sku", "timestamp": "products.*.ts"}
SCHEMA = avro_record(
    "Click",
    event="string",
    user=avro_record("User", id="string", country=["null", "string"]),
    properties=avro_record("Properties", sku="string", price="double", page="string"),
    ts={"type": "long", "logicalType": "timestamp-millis"},
)


def main():
    clicks = pd.read_csv(GLOBO).drop_duplicates().nsmallest(CLICKS, "click_timestamp").to_numpy().tolist()
    servers = services()
    with contextlib.closing(Registry()) as registry:
        schema = registry.register(SCHEMA)
        mapped = {"kafka__ratings__fields": json.dumps(FIELDS)}
        starred = {"kafka__ratings__fields": json.dumps(IN_LISTS)}
        avro = {"kafka__ratings__format": "avro", "kafka__schema_registry": registry.url}
        forms = {
            "Tandem's own JSON": ({}, (json.dumps(_plain(*click)) for click in clicks)),
            "Nested JSON, mapped": (mapped, (json.dumps(_nested(*click)) for click in clicks)),
            "With `*`, one entry a record": (starred, _in_lists(clicks, 1)),
            "With `*`, up to five entries": (starred, _in_lists(clicks, 5)),
            "Avro, mapped": (mapped | avro, (registry.encode(schema, _nested(*click)) for click in clicks)),
        }
        topics = {name: _fill(servers, values) for name, (_, values) in forms.items()}
        for name, (settings, _) in forms.items():
            _drain(servers, topics[name], settings)  # to warm up
        runs = {name: [] for name in forms}
        for turn in range(ROUNDS):
            for name in list(forms)[:: (-1) ** turn]:
                runs[name].append(_drain(servers, topics[name], forms[name][0]))
                print(name, runs[name][-1], flush=True)
    means = {name: np.mean(each, axis=0) for name, each in runs.items()}
    plain_wall, plain_processor = means["Tandem's own JSON"]
    report(
        "site_topics",
        [f"{CLICKS:,} clicks", "Events/s", "Share of the plain rate", "The same by processor time"],
        [
            [name, f"{CLICKS / wall:,.0f}", f"{plain_wall / wall:.2f}", f"{plain_processor / processor:.2f}"]
            for name, (wall, processor) in means.items()
        ],
    )


def _plain(user, item, moment):
    return {"user_id": str(user), "item_id": str(item), "type": "view", "timestamp": moment}


def _nested(user, item, moment):
    properties = {"sku": str(item), "price": 19.99, "page": f"/products/{item}"}
    return {"event": "view", "user": {"id": str(user), "country": "BR"}, "properties": properties, "ts": moment}


def _in_lists(clicks, most):
    """Each record has some clicks of one user that follow each other, and stands where the first of them did."""
    records, latest = [], {}
    for user, item, moment in clicks:
        record = _nested(user, item, moment)
        entry = record.pop("properties") | {"ts": record.pop("ts")}
        if user not in latest or len(latest[user]) == most:
            latest[user] = []
            records.append(record | {"products": latest[user]})
        latest[user].append(entry)
    return map(json.dumps, records)


def _fill(servers, values):
    kafka = Site(servers).settings.kafka
    with contextlib.closing(KafkaTopic(kafka, kafka.ratings_topic)) as topic:
        topic.create()
    producer = Producer({"bootstrap.servers": kafka.bootstrap_servers, "queue.buffering.max.messages": CLICKS})
    for number, value in enumerate(values):
        producer.produce(kafka.ratings_topic, value, partition=number % kafka.partitions)
    producer.flush()
    return kafka.ratings_topic


def _drain(servers, topic, options):
    """Seconds on the clock and of the processor, into empty tables, with Spark already running."""
    site = Site(servers, kafka__ratings_topic=topic, **options)
    site.set(hbase__table_prefix="site_topics", events__weights='{"view": 1}')
    store = open_for_writing(settings := site.settings)
    for table in tables.ALL:
        store.delete(table, [key for key, _ in store.scan(table, values=False)], time.time_ns() // 1_000_000)
    began, used = time.monotonic(), _processor_seconds()
    stream(settings, threading.Event(), drain=True)
    times = time.monotonic() - began, _processor_seconds() - used
    ratings = read_status(settings)["ratings"]
    if (ratings["events"], ratings["rejects"]) != (CLICKS, 0):
        raise SystemExit(f"Not every click was taken: {ratings}")
    return times


def _processor_seconds():
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(each.cpu_times()[:4]) for each in family)
