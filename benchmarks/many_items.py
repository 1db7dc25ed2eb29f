"""Learned lists from HBase beside a stream of 1,000 events/s, for a shop with 50,000 items and one with 500,000."""

import asyncio
import contextlib
import itertools
import json
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import psutil

from benchmarks.catalogue import commit
from benchmarks.generated import CATEGORIES, shop_clicks, shop_item
from benchmarks.globo import EVENTS_PER_SECOND, traffic
from benchmarks.harness import MemoryWatch, Site, report, services, wait_for
from benchmarks.serving import get, load, serving
from tandem.schemas.times import DAY, SECOND
from tandem.sources import open_source
from tandem.store import open_store
from tandem.store.commits import ratings_record
from tandem.store.rankers import learning_record, read_model, write_model
from tandem.streaming.items import MOST_ITEMS

SIZES, STORED_CLICKS, USERS = (50_000, 500_000), 1_000_000, 300_000
REQUESTS_PER_SECOND, CONNECTIONS, PRICES_PER_SECOND = 50, 8, 20
WARM_UP_SECONDS, SECONDS, SWITCH_SECONDS, REBUILD_SECONDS = 60, 120, 10, 1500
MINUTES = int(os.environ.get("MANY_ITEMS_MINUTES", 5))  # for which the server has a core of its own
PATHS = {
    "learned": "/v1/users/{user}/recommendations?scoring=learned",
    "filtered": "/v1/users/{user}/recommendations?scoring=learned&where=category:{category}&where=price%3C50",
    "trending": "/v1/trending",
}
TURNS = ("learned", "filtered", "learned", "trending")


class Wait(NamedTuple):
    due: float
    kind: str
    milliseconds: float
    is_fallback: bool


def main():
    few, many = map(measure, SIZES)
    rows = [[name, few[name], many[name]] for name in few]
    report("many_items", ["", *(f"{size:,} items" for size in SIZES)], rows)


def measure(items):
    site = Site(services())
    stock(site, items)
    site.tandem("learn")
    seconds = WARM_UP_SECONDS + SECONDS + 60 * MINUTES + REBUILD_SECONDS
    with streaming(site, items, seconds), serving(site) as (port, server):
        ask_steadily(port, for_seconds(WARM_UP_SECONDS))
        record, began = ratings_record(open_store(site.settings)), time.monotonic()
        before = record.read().state.events
        shared = ask_steadily(port, for_seconds(SECONDS))
        rate = (record.read().state.events - before) / (time.monotonic() - began)
        with core_of_its_own(server, service_processes()):
            with MemoryWatch(server.pid) as memory:
                alone = ask_steadily(port, for_seconds(60 * MINUTES))
            with MemoryWatch(server.pid) as peak:
                during, switch, ranker = ask_during_switches(site, port)
    first, last = (np.median(each) for each in (memory.samples[:120], memory.samples[-120:]))
    return {
        **{f"Shared cores, {kind}: median and p99": summary(shared, kind) for kind in PATHS},
        **{f"A core of its own, {kind}: median and p99": summary(alone, kind) for kind in PATHS},
        "During a rebuild, learned: median and p99": summary(during, "learned"),
        "The slowest after a rebuild's switch": slowest(switch, alone),
        "The slowest after a new ranker": slowest(ranker, alone),
        "Fallbacks before the rebuild": fallbacks(shared + alone),
        "Fallbacks during it": fallbacks(during),
        "The server's memory, in the first and the last minute on its own core": f"{first:.2f} and {last:.2f} GB",
        "Its peak during the switch": f"{peak.peak_gb:.2f} GB",
        "Events committed a second": f"{rate:,.0f}",
    }


def stock(site, items):
    """A month of clicks, which include every item, and the catalogue."""
    times = time.time_ns() // 1000 + np.linspace(-30 * DAY, 0, STORED_CLICKS).astype(int)
    load(site, shop_clicks(np.random.default_rng(0), times, items, USERS, certain=np.arange(items)))
    batches = (range(first, min(items, first + MOST_ITEMS)) for first in range(0, items, MOST_ITEMS))
    commit(site, "items", (map(shop_item, each) for each in batches))


@contextlib.contextmanager
def streaming(site, items, seconds):
    """The stream runs, and takes clicks for so many seconds. Some prices change every second."""
    random, stop = np.random.default_rng(1), threading.Event()
    topics = {kind: open_source(site.settings, kind) for kind in ("ratings", "items")}
    record = ratings_record(open_store(site.settings))

    def change_prices():
        while not stop.wait(1):
            changed = random.integers(items, size=PRICES_PER_SECOND).tolist()
            edits = [{"item_id": each, "attributes": {"price": int(random.integers(9999)) / 100}} for each in changed]
            topics["items"].append([(b"%d" % each["item_id"], json.dumps(each).encode()) for each in edits])

    for topic in topics.values():
        topic.create()
    with site.running("stream"), ThreadPoolExecutor() as threads:
        before = record.read().state.events
        topics["ratings"].append([(b"0", b'{"user_id": 0, "item_id": 0}')])
        wait_for(lambda: record.read().state.events > before, pause=0.5)
        times = time.time_ns() // 1000 + np.arange(seconds * EVENTS_PER_SECOND) * SECOND // EVENTS_PER_SECOND
        with traffic(site.settings, shop_clicks(random, times, items, USERS)):
            changing = threads.submit(change_prices)
            try:
                yield
            finally:
                stop.set()
            changing.result()


def ask_steadily(port, goes_on):
    """Each wait counts from when the request was due, so a pause of the server delays every request that it meets."""
    random, waits = np.random.default_rng(time.time_ns()), []
    schedule = zip(itertools.count(time.monotonic(), 1 / REQUESTS_PER_SECOND), itertools.cycle(TURNS))

    async def client():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for due, kind in itertools.takewhile(lambda each: goes_on(each[0]), schedule):
            path = PATHS[kind].format(user=random.integers(USERS), category=random.integers(CATEGORIES))
            await asyncio.sleep(due - time.monotonic())
            body = await get(reader, writer, path)
            waits.append(Wait(due, kind, 1000 * (time.monotonic() - due), b'"fallback":true' in body))
        writer.close()

    async def clients():
        await asyncio.gather(*(client() for _ in range(CONNECTIONS)))

    asyncio.run(clients())
    return waits


def for_seconds(seconds):
    end = time.monotonic() + seconds
    return lambda due: due < end


def ask_during_switches(site, port):
    """All waits, those of the seconds after a rebuild's generation is committed, and those after a new ranker is."""
    store = open_store(site.settings, writer=True)

    def generation():
        return ratings_record(store).read().state.generation.name

    def switch():
        before = generation()
        with site.running("rebuild") as rebuild:
            os.sched_setaffinity(rebuild.pid, range(os.cpu_count()))
            os.setpriority(os.PRIO_PROCESS, rebuild.pid, 19)
            wait_for(lambda: generation() != before, REBUILD_SECONDS, pause=0.1)
            switched = time.monotonic() - 0.2
            time.sleep(SWITCH_SECONDS)
            rebuild.wait()
        version, learned = learning_record(store).read().state.version, time.monotonic()
        write_model(store, version + 1, read_model(store, version))
        learning_record(store).amend(version=version + 1)
        time.sleep(SWITCH_SECONDS)
        return switched, learned

    with ThreadPoolExecutor() as threads:
        switching = threads.submit(switch)
        waits = ask_steadily(port, lambda _: not switching.done())
    return waits, *([each for each in waits if 0 <= each.due - at < SWITCH_SECONDS] for at in switching.result())


@contextlib.contextmanager
def core_of_its_own(server, services):
    """The server shares the last core only with the client. The stream, the sender and the services get the rest."""
    cores, client = set(range(os.cpu_count())), psutil.Process()
    others = [*(each for each in client.children(recursive=True) if each.pid != server.pid), *services]

    def pin(processes, cores):
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                for thread in process.threads():
                    with contextlib.suppress(ProcessLookupError):
                        os.sched_setaffinity(thread.id, cores)

    pin([client, psutil.Process(server.pid)], {max(cores)})
    pin(others, cores - {max(cores)})
    try:
        yield
    finally:
        pin([client, psutil.Process(server.pid), *others], cores)


def service_processes():
    return [each.process() for each in (services().broker(), services().master(), services().thrift())]


def summary(waits, kind):
    median, tail = np.percentile([each.milliseconds for each in waits if each.kind == kind], [50, 99])
    return f"{median:.1f} and {tail:.1f} ms"


def fallbacks(waits):
    return f"{sum(each.is_fallback for each in waits):,} of {len(waits):,}"


def slowest(waits, usual):
    most = max(each.milliseconds for each in waits)
    return f"{most:.0f} ms, {most / np.percentile([each.milliseconds for each in usual], 99):.1f} times the p99"
