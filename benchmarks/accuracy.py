"""`tandem evaluate` on every set, and implicit's item-kNN on the same random splits."""

import json
import warnings
from dataclasses import replace

import numpy as np
import scipy.sparse
from implicit.nearest_neighbours import BM25Recommender, CosineRecommender, TFIDFRecommender

from benchmarks.harness import DATA, DOCS, GLOBO, MOVIELENS_1M, Site, report
from tandem.batch.evaluation.evaluate import Protocol, draw, evaluate
from tandem.batch.evaluation.metrics import Scorecard
from tandem.batch.replay.log import in_time_order
from tandem.schemas.times import parse_time
from tandem.sources.files.events import EventFiles

GLOBO_DAYS = Protocol(start=parse_time("2017-10-11"), end=parse_time("2017-10-15"))
FEW_READERS = 150
SMALL_SETS = {
    "MovieLens latest-small": DATA / "ml-latest-small" / "ratings.csv.gz",
    "Stack Exchange AI": DATA / "stackexchange-ai" / "events.csv",
}
TYPED_LOGS = {
    "Retailrocket": (DATA / "retailrocket-buyers", {"view": 1, "cart": 3, "purchase": 5}),
    "Alibaba": (DATA / "alibaba-sample", {"click": 1, "favourite": 2, "cart": 3, "buy": 5}),
}
OTHERS = {
    "trending": "The best trending list",
    "session": "The session baseline",
    "popularity": "Popularity",
    "recent": "Own latest items",
    "frequent": "Own most frequent items",
    "frozen": "Tandem, frozen at midnight",
}


def main():
    small = {name: read(file) for name, file in SMALL_SETS.items()}
    columns = {"Globo": by_time(globo := read(GLOBO), GLOBO_DAYS, chart=DOCS / "globo.png")}
    few = globo.filter(globo["user"].cast("int64").to_numpy() % FEW_READERS == 0).combine_chunks()
    columns[f"Globo, one reader in {FEW_READERS}"] = by_time(few, GLOBO_DAYS)
    columns |= {name: by_time(events, Protocol()) for name, events in small.items()}
    report_columns("by_time", "Hit rate@10", columns)
    report_columns("typed_logs", "Hit rate@10", typed_logs())
    sets = {"MovieLens 1M pairs": read(MOVIELENS_1M), **small}
    report_columns("at_random", "Precision@10", {name: at_random(events) for name, events in sets.items()})


def read(file):
    return in_time_order(rating for _, rating in EventFiles([file]).ratings())


def report_columns(name, measure, columns):
    labels = max(columns.values(), key=len)
    rows = [[label, *(each.get(label, "") for each in columns.values())] for label in labels]
    report(name, [measure, *columns], rows)


def typed_logs():
    columns = {}
    for name, (folder, weights) in TYPED_LOGS.items():
        events = read(folder / "events.csv.gz")
        items = [item for file in folder.glob("items.*") for _, item in EventFiles([file]).items()]
        for label, seen in ((name, False), (f"{name}, `--seen`", True)):
            columns[label] = by_time(events, Protocol(seen=seen), items=items, weights=weights)
    return columns


def by_time(events, protocol, *, items=(), weights=None, chart=None):
    settings = Site(events__weights=json.dumps(weights or {})).settings
    found = evaluate(settings, events, protocol, items=items)
    if chart:
        draw(found, chart)
    unlearned = evaluate(settings, events, replace(protocol, learn=False), items=items)
    return {
        "**Tandem**": with_interval(found, "hit_rate"),
        "The same, before anything is learned": f"{unlearned.models['tandem'].hit_rate:.3f}",
        **{label: f"{found.models[name].hit_rate:.3f}" for name, label in OTHERS.items() if name in found.models},
        "Answers among the candidates, in the ranker's trial": f"{found.learning.candidate_recall:.2f}",
        "Questions": f"{found.questions:,}",
    }


def at_random(events):
    protocol, settings = Protocol("random"), Site().settings
    found = evaluate(settings, events, protocol)
    return {
        "**Tandem**": with_interval(found, "precision"),
        "implicit's best item-kNN of twelve": f"{best_of_implicit(protocol.apply(events, settings)):.3f}",
        "Popularity": f"{found.models['popularity'].precision:.3f}",
        "Users": f"{found.questions:,}",
    }


def with_interval(found, metric):
    low, high = found.intervals["tandem"][metric]
    return f"**{getattr(found.models['tandem'], metric):.3f}** ({low:.3f} to {high:.3f})"


def best_of_implicit(split):
    """Three weightings at four list lengths, judged on the very questions that it is compared on."""
    histories = [split.log.history(question.own).latest.items for question in split.questions]
    rows, items = np.repeat(np.arange(len(histories)), list(map(len, histories))), np.concatenate(histories)
    user_items = scipy.sparse.csr_matrix((np.ones(len(items)), (rows.astype(np.int32), items.astype(np.int32))))
    precisions = []
    for kind in (CosineRecommender, TFIDFRecommender, BM25Recommender):
        for k in (20, 50, 100, 200):
            with warnings.catch_warnings(action="ignore"):
                (model := kind(K=k)).fit(user_items, show_progress=False)
            lists = model.recommend(np.arange(len(histories), dtype=np.int32), user_items, N=10)[0]
            precisions.append(Scorecard(lists, split.questions).mean("precision"))
    return max(precisions)
