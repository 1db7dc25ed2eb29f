"""A backup under load on real Kafka and HBase, restored into empty tables and drained, must equal the original."""

import json
import threading
import time

from benchmarks.chaos_load import SETTINGS, Load, stored_and_expected
from benchmarks.harness import Site, report, services, wait_for
from tandem.serving.status.pipeline import read_status
from tandem.sources import open_source
from tandem.store import open_store
from tandem.store.commits import STREAM_RECORDS
from tandem.store.samples import recent_samples

EVENTS_PER_SECOND = 1000
SECONDS_BEFORE, SECONDS_AFTER = 20, 10
EXPORTS = ("ratings", "counts", "article-vectors", "article-similarity")


def keep_rate(load, stop):
    began, before = time.monotonic(), load.sent["ratings"]
    while not stop.wait(max(0, began + (load.sent["ratings"] - before) / EVENTS_PER_SECOND - time.monotonic())):
        load.send(50)


def facts_of(site, load):
    load.settings = site.settings
    exported = {f"`export {each}`": set(site.tandem("export", each).output.splitlines()) for each in EXPORTS}
    return exported | {name: set(stored) for name, (stored, _) in stored_and_expected(load).items()}


def main():
    original = Site(servers := services(), **SETTINGS)
    for kind in STREAM_RECORDS:
        open_source(original.settings, kind).create()
    load, stop, folder = Load(original.settings), threading.Event(), original.home / "backup"
    for _ in range(200):
        load.send(1)
    load.flush()
    original.tandem("train")

    with original.running("stream"):
        wait_for(lambda: read_status(original.settings)["lag"] == 0, pause=1)
        (sending := threading.Thread(target=keep_rate, args=[load, stop], daemon=True)).start()
        time.sleep(SECONDS_BEFORE)
        began, sent = time.time(), load.sent["ratings"]
        backup = original.tandem("backup", folder)
        rate = (load.sent["ratings"] - sent) / (time.time() - began)
        time.sleep(SECONDS_AFTER)
        stop.set()
        sending.join()
        load.flush()
        wait_for(lambda: read_status(original.settings)["lag"] == 0, pause=1)
    waited = max(
        each.freshness_seconds or 0 for each in recent_samples(open_store(original.settings), "ratings", began)
    )
    original.tandem("stream", "--drain")  # for the last clicks

    topics = {f"kafka__{kind}_topic": f"{original.name}-{kind}" for kind in ("ratings", "articles", "items")}
    copy = Site(servers, **SETTINGS, **topics)
    restore = copy.tandem("restore", folder)
    behind = json.loads(copy.tandem("status", "--json").output)["lag"]
    copy.tandem("stream", "--drain")

    theirs, ours = facts_of(original, load), facts_of(copy, load)
    rows = [[name, f"{len(theirs[name]):,}", len(theirs[name] ^ ours[name])] for name in theirs]
    report("backup", [f"After {load.sent.total():,} records", "In the original", "Differences"], rows)
    print(
        f"At {rate:,.0f} events/s the backup took {backup.seconds:.1f} s, and no event waited over {waited:.1f} s."
        f" The restore took {restore.seconds:.1f} s, and left {behind:,} records to read."
    )
    if theirs != ours:
        raise SystemExit("The restored site differs.")
