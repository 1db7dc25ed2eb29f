"""A large catalogue's lists begin with short heads, which commits update. Here the heads are made shorter still."""

import random
from concurrent.futures import ThreadPoolExecutor, wait

from tandem import Filters
from tandem.batch.rebuild.job import rebuild
from tandem.model import statistics
from tandem.ranking import orders, selection
from tandem.ranking.query import Query
from tandem.serving.reader import Reader
from tests.support.catalogue import commit_items, ids, item
from tests.support.outfitter import HOUR, WEIGHTS, event
from tests.support.waiting import eventually

ITEMS, HEAD = 300, 16
RULES = [
    {},
    {"type": "buy"},
    {"where": "shelf:7"},
    {"where": "-shelf:1|2|3", "exclude": range(30)},
    {"boost": ["shelf:7^50", "shelf:3^3", "shelf:0^0.1"]},
    {"max_per": "shelf:1"},
]


def short_heads(monkeypatch):
    for module in (statistics, orders, selection):
        monkeypatch.setattr(module, "HEAD", HEAD)
    monkeypatch.setattr(orders, "FIRST_STRETCH", 4)


def fill(site):
    """Item 0 has the most users. No two items have the same trend."""
    site.set(events__weights=WEIGHTS).commit(
        [
            event(user, each, "buy" if each % 3 else "view", 7 * each + 3 * HOUR * user)
            for each in range(ITEMS)
            for user in range(1 + 40 // (each + 1))
        ]
    )
    commit_items(site, [item(each, shelf=each % 40) | {"available": each % 11 > 0} for each in range(ITEMS)])


def rushes(count):
    """Batches, each of which brings items from anywhere in the catalogue to the top."""
    draw = random.Random(0)
    return [
        [
            event(f"{batch}-{user}", each, "buy", (130 + batch) * HOUR + 7 * each + user)
            for each in draw.sample(range(HEAD, ITEMS + 20), 4)
            for user in range(draw.randint(1, 12))
        ]
        for batch in range(count)
    ]


def trending(reader, n=25):
    return [ids(reader.answer(Query("trending", n, filters=Filters(**rules)))) for rules in RULES]


def test_lists_from_short_heads_equal_those_from_the_whole_catalogue(site, monkeypatch):
    fill(site)

    def lists(reader):
        own = [Query("recommendations", 25, filters=Filters(**rules), user_id="30") for rules in RULES]
        return trending(reader), trending(reader, 1000), [set(ids(reader.answer(each))) for each in own]

    whole = lists(Reader(site.settings))
    short_heads(monkeypatch)
    assert lists(Reader(site.settings)) == whole and len(whole[0][2]) == 8


def test_heads_that_follow_commits_give_what_a_new_reader_gives(site, monkeypatch):
    short_heads(monkeypatch)
    fill(site)
    reader, seen = Reader(site.settings), []
    reader.follower.follow()
    for batch in rushes(4):
        site.commit(batch)
        seen.append(trending(reader, 8)[:2])
        assert seen[-1] == trending(Reader(site.settings), 8)[:2]
    assert seen[0] != seen[-1]
    assert reader.follower.follow().snapshot.statistics.changes >= 8, "the last commits came without a full pass"


def test_a_servers_thread_brings_commits_into_narrow_filters_too(site, monkeypatch):
    short_heads(monkeypatch)
    monkeypatch.setattr("tandem.model.caches.PAUSE_PER_SECOND", 0)
    monkeypatch.setattr("tandem.model.caches.DRIFT_SECONDS", 0)
    monkeypatch.setattr("tandem.model.caches.DRIFT_PER_SECOND", 0)
    fill(site)
    with (reader := Reader(site.settings)).serving():
        before = trending(reader)
        site.commit(*rushes(2))
        commit_items(site, [item(299, shelf=7), {"item_id": 47, "available": False}])
        after = trending(Reader(site.settings))
        eventually(lambda: trending(reader) == after, 30)
    assert {*before[2]} - {*after[2]} == {"47"} and "299" in after[2]


def test_a_server_answers_throughout_a_rebuilds_switch_and_then_follows_the_new_generation(embedded_site, monkeypatch):
    short_heads(monkeypatch)
    fill(site := embedded_site)
    with (reader := Reader(site.settings)).serving(), ThreadPoolExecutor(1) as thread:
        before, rebuilding = trending(reader), thread.submit(rebuild, site.settings)
        while not wait([rebuilding], 0.2).done:
            assert trending(reader) == before
        rebuilding.result()
        site.commit(*rushes(2))
        after = trending(Reader(site.settings))
        eventually(lambda: trending(reader) == after, 30)
    assert after != before
