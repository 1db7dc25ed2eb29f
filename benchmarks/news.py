"""The article sets, whole and cut into pieces."""

import gzip
import json
import re

from benchmarks.harness import DATA

PASSAGE_CHARACTERS = 72


def read_articles(name):
    with gzip.open(DATA / name / "articles.jsonl.gz", "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def sogou_passages():
    """Runs of whole sentences, all distinct, in one channel."""
    seen = {}
    for article in read_articles("sogou-news"):
        passage = ""
        for sentence in re.split(r"(?<=[。\n])", article["text"].replace("&nbsp", " ")):
            passage += sentence.strip()
            if len(passage) >= PASSAGE_CHARACTERS:
                seen.setdefault(passage[:400], f"{article['id']}#{len(seen)}")
                passage = ""
    return [{"id": name, "channel": "all", "text": text} for text, name in seen.items()]


def publish(site, articles):
    file = site.home / "articles.jsonl"
    file.write_text("".join(json.dumps(article) + "\n" for article in articles))
    site.tandem("publish", "articles", file)
