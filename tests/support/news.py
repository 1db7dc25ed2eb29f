"""Generated articles, and what plain NumPy says their lists should be."""

import random
from collections import defaultdict

import numpy as np
import pytest

from tandem.demo.site import Site as Newsroom
from tests.support.site import commit_batch


def articles():
    """Two channels of 72 articles each."""
    made = [each for each in Newsroom(1_700_000_000).articles if each["channel_id"] != "business"]
    random.Random(0).shuffle(made)
    return [each | {"channel_id": 1001 if each["channel_id"] == "sport" else "科学/2"} for each in made]


def stored_lists(site):
    lists = defaultdict(dict)
    for article, other, distance in site.export("article_similarity"):
        lists[article][other] = float(distance)
    return dict(lists)


def assert_lists_are_exact(site):
    """Every embedded article lists its nearest of its own channel, and nothing else is in the table."""
    channels, options, stored = defaultdict(dict), site.settings.articles, stored_lists(site)
    for each in site.export("article_vectors"):
        channels[each["channel_id"]][each["article_id"]] = np.array(each["vector"])
    assert channels
    for members in channels.values():
        for article, vector in members.items():
            distances = {
                other: np.linalg.norm(vector - theirs) for other, theirs in members.items() if other != article
            }
            nearest = [
                distance
                for distance in sorted(distances.values())[: options.neighbours]
                if distance < options.max_distance
            ]
            listed = stored.pop(article, {})
            assert sorted(distances[other] for other in listed) == pytest.approx(nearest, abs=1e-6), article
            assert listed == pytest.approx({other: distances[other] for other in listed}, abs=6e-5)
    assert not stored


def commit(site, events, store=None):
    with site.writer(store, "articles") as writer:
        commit_batch(writer, events)
