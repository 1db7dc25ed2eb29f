"""Train on 90% of a set, stream the rest through Kafka into HBase, and judge what is stored against plain NumPy."""

from collections import defaultdict

import numpy as np
import pyarrow.parquet as pq

from benchmarks.harness import Site, report, services
from benchmarks.news import publish, read_articles
from tandem.store import open_store
from tandem.store.articles import ArticleTables

TOP = 20


def main():
    rows = [_run("BBC", "bbc-news"), _run("Sogou", "sogou-news")]
    header = [
        "Set",
        "Articles",
        "Recall@20, trained articles",
        "Recall@20, streamed articles",
        "Largest error of a vector",
    ]
    report("article_recall", header, rows)


def _run(label, name):
    site, articles = Site(services(), articles__iterations=1), read_articles(name)
    late = {article["id"] for article in articles[9::10]}
    publish(site, [article for article in articles if article["id"] not in late])
    site.tandem("train")
    publish(site, articles[9::10])
    site.tandem("stream", "--drain")

    tables, channels = ArticleTables(open_store(site.settings)), defaultdict(dict)
    for article_id, article in tables:
        if article.vector:
            channels[article.channel][article_id] = article
    recalls, error = {False: [], True: []}, 0
    for channel, members in channels.items():
        ids, stored = list(members), tables.read_similar(members)
        vectors = np.array([np.frombuffer(article.vector, "<f4") for article in members.values()], np.float64)
        error = max(error, np.abs(vectors - _by_formula(tables, channel, members.values())).max())
        for row, article_id in enumerate(ids):
            exact = dict(zip(ids, np.linalg.norm(vectors - vectors[row], axis=1), strict=True))
            del exact[article_id]
            # The stored distances have four decimals, so the stored list is put in order by the true ones.
            limit, listed = sorted(exact.values())[TOP - 1], sorted(exact[other] for other in stored[article_id])[:TOP]
            recalls[article_id in late].append(sum(distance <= limit for distance in listed) / TOP)
    figures = (f"{np.mean(recalls[streamed]):.4f}" for streamed in (False, True))
    return [label, f"{sum(map(len, channels.values())):,}", *figures, f"{error:.0e}"]


def _by_formula(tables, channel, articles):
    model = tables.read_model(next(iter(articles)).version, channel)
    saved = pq.read_table(model.word2vec.removeprefix("file://") + "/data").to_pydict()
    words = dict(zip(saved["word"], np.array(saved["vector"]), strict=True))
    return [
        np.mean([weight * words[word] for word, weight in each.keywords.items() if word in words], axis=0)
        for each in articles
    ]
