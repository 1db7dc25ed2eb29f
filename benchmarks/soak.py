"""`tandem stream` for twenty minutes at 1,000 events/s, on Kafka and HBase."""

import time

import numpy as np

from benchmarks.charts import chart
from benchmarks.globo import EVENTS_PER_SECOND, load, read_clicks, traffic
from benchmarks.harness import MemoryWatch, Site, report, services, wait_for
from tandem.store import open_store
from tandem.store.heads import ratings_head
from tandem.store.pulses import last_pulse, recent_pulses

MINUTES = 20
SPANS = ((1, 4), (4, 8), (8, 12), (12, 16), (16, 20))


def main():
    site, clicks, sent = Site(services(), ranking__preset="news"), read_clicks(), 60 * MINUTES * EVENTS_PER_SECOND
    load(site, clicks[:-sent])
    store = open_store(site.settings)
    with site.running("stream") as stream:
        wait_for(lambda: last_pulse(store, "ratings"), pause=0.5)
        with traffic(site.settings, clicks[-sent:]) as sender, MemoryWatch(stream.pid) as memory:
            began = time.time()
            sender.join()
        lasted = (time.time() - began) / 60
        wait_for(lambda: ratings_head(store).read().state.events == sent, pause=0.5)

    pulses = [pulse for pulse in recent_pulses(store, "ratings") if pulse.batches]
    minutes = np.array([pulse.time - began for pulse in pulses]) / 60
    series = {
        "Memory, GB": (np.linspace(0, lasted, len(memory.samples)), np.array(memory.samples)),
        "Seconds per batch": (minutes, np.array([pulse.seconds / pulse.batches for pulse in pulses])),
        "Worst seconds to commit": (minutes, np.array([pulse.freshness_seconds for pulse in pulses])),
    }
    rows = [
        [name, *(f"{np.median(values[(first <= at) & (at < last)]):.2f}" for first, last in SPANS)]
        for name, (at, values) in series.items()
    ]
    report("soak", ["Median over minutes", *(f"{first} to {last}" for first, last in SPANS)], rows)
    with chart("soak", x="Minutes", panels=len(series)) as panels:
        for axes, (name, (at, values)) in zip(panels, series.items(), strict=True):
            axes.plot(at, values, linewidth=1)
            axes.set_ylim(0)
            axes.set_title(name, fontsize=9)
