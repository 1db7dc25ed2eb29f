"""How much of the exact top 100 the lists hold while Globo's clicks come at 1,000 a second, with no quiet moment."""

import numpy as np

from benchmarks.globo import EVENTS_PER_SECOND, STORED_CLICKS, load, read_clicks
from benchmarks.harness import Site, report
from tandem.cooccurrence.measures import MEASURES
from tandem.cooccurrence.neighbours import similarities, to_neighbours
from tandem.cooccurrence.packing import sum_packed
from tandem.cooccurrence.trends import Trends
from tandem.schemas.commits import RatingsState
from tandem.serving.ratings_view import RatingsView
from tandem.spark.batches import InProcess
from tandem.store import open_store

BATCHES, BATCHES_PER_LOOK = 300, 23


def main():
    clicks, rows = read_clicks(), []
    batches = [clicks[STORED_CLICKS + EVENTS_PER_SECOND * number :][:EVENTS_PER_SECOND] for number in range(BATCHES)]
    pace = (batches[-1]["time"][0].as_py() - batches[0]["time"][0].as_py()) / 1e6 / BATCHES
    news = Site(ranking__preset="news").settings.ranking.half_life_hours
    for name, site in (
        ("Similarity (`catalogue`)", Site(ranking__preset="catalogue")),
        ("Similarity times trend (`news`)", Site(ranking__preset="news", ranking__half_life_hours=news * pace)),
        (f"The same, with trend moving {pace:.0f} times too fast", Site(ranking__preset="news")),
    ):
        writer, shares = load(site, clicks[:STORED_CLICKS]), []
        for number, batch in enumerate(batches, 1):
            writer.apply(InProcess(batch), writer.generation.epoch + 1000, "")
            if number % BATCHES_PER_LOOK == 0:
                view = RatingsView(
                    open_store(site.settings), RatingsState(writer.generation), site.settings.ranking, None
                )
                shares.append(_exact_share(view, batch["item"].to_pylist()))
        rows.append([name, f"{np.mean(shares):.1%}", f"{min(shares):.1%}"])
    report("staleness", ["Lists chosen by", "Of the exact top 100", f"At the worst of {len(shares)} looks"], rows)


def _exact_share(view, clicked):
    """Weighted by clicks. A neighbour that ties with the exact hundredth is right."""
    item_stats, parameters = view.item_stats, view.generation.parameters
    items, weights = np.unique(item_stats.indexes(clicked), return_counts=True)
    boosts, shares = Trends(item_stats, parameters.half_life_hours).shares(parameters.trend), []
    for item, stored, lists in zip(items, view.items.read_rows(items.tolist()), view.lists(items), strict=True):
        (row,) = sum_packed(
            np.array([item]), [stored.up_to(view.generation.epoch)], len(item_stats), parameters.statistics
        )
        totals = item_stats.totals(np.array([item])), item_stats.totals(row.others)
        scores = similarities(
            to_neighbours(row, parameters.statistics), *totals, MEASURES[parameters.similarity], item_stats.users
        )
        scores *= boosts[row.others]
        top = np.sort(scores)[-parameters.neighbours :]
        right = np.isin(row.others[scores >= top[:1]], lists.live["item"]).sum() if len(top) else 0
        shares.append(min(1, right / len(top)) if len(top) else 1)
    return np.average(shares, weights=weights)
