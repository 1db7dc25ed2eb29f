"""What a server keeps of the store stays right as commits come, on a site with more items than an order's head."""

import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from tandem import Filters
from tandem.cooccurrence.measures import MEASURES
from tandem.cooccurrence.neighbours import similarities
from tandem.model import caches, index
from tandem.model.caches import Derived
from tandem.model.content import descriptive_columns, postings_of
from tandem.model.follower import Follower
from tandem.model.statistics import HEAD
from tandem.ranking.query import Query
from tandem.schemas.catalogue import ATTRIBUTE
from tandem.schemas.item_layout import neighbour_type
from tandem.serving.reader import Reader
from tandem.store import item_statistics
from tests.support.catalogue import commit_items, ids, item
from tests.support.naive import START
from tests.support.waiting import eventually

ITEMS = HEAD + 400


def clicks(items):
    return [{"user_id": each % 700, "item_id": each, "timestamp": START + 60 * each} for each in items]


@pytest.fixture
def large(site, monkeypatch):
    monkeypatch.setattr(index, "ITEMS_PER_PASS", 500)
    monkeypatch.setattr(item_statistics, "IDS_PER_LIST", 500)
    site.commit(clicks(range(ITEMS)))
    return site


def test_a_reader_that_followed_each_commit_knows_what_a_late_one_does(large):
    early, names = Follower(large.settings), [str(each) for each in range(ITEMS + 30)]
    for first in range(ITEMS - 10, ITEMS + 20, 10):
        early.follow()
        large.commit([each | {"user_id": first} for each in clicks(range(first, first + 20))])
    snapshots = [each.follow().snapshot for each in (early, Follower(large.settings))]
    np.testing.assert_array_equal(*(each.statistics.table.take(each.index.find(names)) for each in snapshots))
    assert snapshots[0].are_known(snapshots[0].index.find(names)).all()


def test_the_compiled_cosines_equal_the_general_measures(large):
    snapshot, items = Follower(large.settings).follow().snapshot, np.arange(ITEMS + 2)
    statistics, neighbours = snapshot.statistics, snapshot.neighbours
    edges, shared = neighbours.similar(items, lists := neighbours.lists(items))
    pairs = np.frombuffer(b"".join(each.live for each in lists), neighbour_type(1))
    totals = statistics.totals_of(items[edges.seeds]), statistics.totals_of(statistics.item_of[pairs["item"]])
    assert len(shared) > ITEMS and shared.tolist() == pairs["users"].tolist()
    assert edges.weights.tolist() == similarities(pairs, *totals, MEASURES["binary_cosine"], 0).tolist()


def test_a_server_follows_a_narrow_filters_items_and_their_titles(large):
    commit_items(large, [item(each, f"Film {each}", shelf=each % 800) for each in range(ITEMS)])
    reader = Reader(large.settings)

    def shelf():
        return reader.answer(Query("trending", filters=Filters(where="shelf:7")))

    with reader.serving():
        assert ids(shelf()) == ["2407", "1607", "807", "7"]
        commit_items(large, [item(7, shelf=8), item(8, shelf=7), item("new", shelf=7)])
        eventually(lambda: ids(shelf()) == ["2407", "1607", "807", "8", "new"])
        for title in ("A", "B"):  # which have no words
            commit_items(large, [item(2407, title)])
            eventually(lambda title=title: shelf().items[0].title == title)


def snapshot_at(version):
    return SimpleNamespace(version_of=lambda _: version, generation=SimpleNamespace(epoch=version), index=())


def test_what_is_made_from_an_outdated_result_is_made_again(monkeypatch):
    monkeypatch.setattr(caches, "PAUSE_PER_SECOND", 0)
    monkeypatch.setattr(caches, "REST_PER_SECOND", 0)
    old, new, derived = snapshot_at(1), snapshot_at(2), Derived()
    derived.is_kept_fresh = True

    def inner(snapshot):
        return derived.get("inner", snapshot, (), lambda latest: [latest.generation.epoch])

    assert inner(old) == derived.get("outer", new, (), inner) == [1]
    for _ in range(2):
        derived.refresh(new)
    assert derived.get("outer", new, (), inner) == [2]


def test_a_change_of_prices_leaves_alone_what_was_made_from_other_attributes(large):
    commit_items(large, [item(each, shelf=each % 800, price=1) for each in range(ITEMS)])
    follower = Follower(large.settings)

    def shelves():
        return postings_of(follower.follow().snapshot, ATTRIBUTE + "shelf")

    before = shelves()
    commit_items(large, [item(7, price=2)])
    assert shelves() is before
    commit_items(large, [item(7, shelf=8)])
    assert shelves() is not before


def test_an_item_that_moves_into_a_narrow_filter_is_listed_before_anything_is_made_again(large, monkeypatch):
    monkeypatch.setattr(caches, "PAUSE_PER_SECOND", 10**9)
    commit_items(large, [item(each, shelf=each % 800) for each in range(ITEMS)])
    with (reader := Reader(large.settings)).serving():

        def shelf():
            return ids(reader.answer(Query("trending", filters=Filters(where="shelf:7"))))

        assert shelf() == ["2407", "1607", "807", "7"]
        commit_items(large, [item(2408, shelf=7)])
        eventually(lambda: shelf()[0] == "2408")


def test_a_server_takes_up_an_attribute_that_the_items_gain_later(large):
    commit_items(large, [item(each, price=1) for each in range(ITEMS)])
    with (reader := Reader(large.settings)).serving():
        assert ATTRIBUTE + "brand" not in reader.follower.read(descriptive_columns)
        commit_items(large, [item(each, brand=f"b{each % 9}") for each in range(ITEMS)])
        eventually(lambda: ATTRIBUTE + "brand" in reader.follower.read(descriptive_columns))


def test_threads_that_need_the_same_result_make_it_once():
    derived, made = Derived(), []

    def make(_):
        time.sleep(0.1)
        return [made.append(1)]

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(lambda _: derived.get("key", snapshot_at(1), (), make), range(8))) == [[None]] * 8
    assert made == [1]


def test_the_results_that_were_least_lately_used_make_room(monkeypatch):
    monkeypatch.setattr(caches, "DERIVED_BYTES", 10 * caches.SMALLEST_DERIVED)
    snapshot, derived, made = snapshot_at(1), Derived(), []
    for key in [*(each for other in range(30) for each in ("busy", other)), 29, 0]:
        derived.get(key, snapshot, (), lambda _, key=key: [made.append(key)])
    assert made == ["busy", *range(30), 0]
