"""While the store is slow or away, a list is made from what the server holds, and says so."""

import asyncio
import contextlib
import threading
import time

import pytest

from tandem import Filters
from tandem.errors import UnreachableError
from tandem.model.caches import RowCache
from tandem.model.waiting import elsewhere, in_time, is_late, let_others_go
from tandem.ranking.query import Query
from tandem.schemas.tables import META
from tandem.serving import timely_store
from tandem.serving.reader import Reader
from tandem.serving.tasks import Tasks
from tandem.serving.timely_store import TimelyStore
from tests.conftest import on_empty_tables
from tests.formats.answers import client_of
from tests.support.catalogue import commit_items, ids
from tests.support.naive import random_events
from tests.support.outfitter import WEIGHTS, department_of, event, products, visits
from tests.support.proxy import Proxy
from tests.support.site import Site
from tests.support.waiting import eventually


class HeldStore:
    """It answers when it is released."""

    def __init__(self):
        self.released, self.reads = threading.Event(), []

    def get(self, table, keys, family=None):
        self.reads.append(set(keys))
        self.released.wait()
        return {key: b"row of " + key for key in keys}


def together(*works, seconds=60):
    """As a server runs the requests that arrive at one moment."""

    async def ask():
        return await asyncio.gather(*map(Tasks(seconds).run, works), return_exceptions=True)

    return asyncio.run(ask())


def listed_in(answer):
    return [each["item_id"] for each in answer["items"]]


def test_a_late_read_is_given_up_and_no_other_is_tried_during_the_pause(monkeypatch):
    monkeypatch.setattr(timely_store, "PAUSE_SECONDS", 3600)
    store = TimelyStore(held := HeldStore())

    def read():
        return is_late(), in_time(lambda: store.get(META, [b"k"])), is_late()

    try:
        assert together(read, seconds=0.01) == together(read, seconds=3600) == [(False, None, True)]
    finally:
        held.released.set()
    assert len(held.reads) <= 1 and store.get(META, [b"k"]) == {b"k": b"row of k"}, "a caller without a deadline waits"


def test_requests_that_come_together_share_a_trip_and_each_gets_its_own_rows():
    store = TimelyStore(held := HeldStore())
    held.released.set()
    answers = together(*(lambda key=key: store.get(META, [key, b"both"]) for key in (b"a", b"b")))
    assert answers == [{key: b"row of " + key for key in (own, b"both")} for own in (b"a", b"b")]
    assert held.reads == [{b"a", b"b", b"both"}]


def test_time_that_the_server_spends_on_other_requests_makes_none_late():
    store = TimelyStore(held := HeldStore())
    held.released.set()

    def busy():
        for _ in range(4):
            let_others_go()
            time.sleep(0.3)

    assert together(lambda: [len(store.get(META, [b"k"])) for _ in range(3)], busy, seconds=0.25)[0] == [1, 1, 1]


def test_a_request_that_waits_holds_up_no_other_and_its_failure_is_its_own():
    store, last = TimelyStore(held := HeldStore()), threading.Event()
    read, worked, failed, _ = together(
        lambda: store.get(META, [b"k"]),
        lambda: elsewhere(lambda: last.wait(60)),
        lambda: elsewhere(lambda: 1 / 0),
        lambda: (held.released.set(), last.set()),
    )
    assert (read, worked, type(failed)) == ({b"k": b"row of k"}, True, ZeroDivisionError)


def test_users_who_ask_together_get_what_each_would_get_alone(any_site):
    any_site.commit(random_events(600, users=40))
    users, reader = [f"u{number % 45}" for number in range(50)], Reader(any_site.settings)  # some twice, some unknown
    with reader.serving():
        lists = together(*(lambda user=user: reader.answer(Query("recommendations", user_id=user)) for user in users))
    assert [each.items for each in lists] == [any_site.recommender.recommend(user).items for user in users]
    assert len({str(each.items) for each in lists}) == 41


def test_an_outdated_row_serves_past_a_deadline_and_is_read_again_afterwards():
    def away(_):
        raise UnreachableError("The store is away.")

    cache = RowCache(10, "absent")
    cache.get(["a"], [1], lambda _: ["old"])
    assert together(lambda: (cache.get(["a", "b"], [2, 2], away), is_late())) == [(["old", "absent"], True)]
    with pytest.raises(UnreachableError):
        cache.get(["a"], [2], away)
    assert cache.get(["a", "b"], [2, 2], lambda keys: ["new"] * len(keys)) == ["new", "new"]


def test_while_hbase_is_frozen_or_away_lists_fall_back_and_keep_the_rules_and_then_recover(tmp_path, services):
    hbase = {name: value for name, value in services.items() if "HBASE" in name}
    site = on_empty_tables(Site(tmp_path, hbase, events__weights=WEIGHTS))
    site.commit(visits())
    commit_items(site, [*products(), {"item_id": "tent1", "available": False}])
    proxy = Proxy(site.settings.hbase.port)
    # A list that waited for the client's timeout would outlast the test.
    far = Site(tmp_path, site.environment, hbase__table_prefix=site.settings.hbase.table_prefix, hbase__port=proxy.port)
    far.set(api__deadline_seconds=0.3, hbase__timeout_seconds=600)

    with contextlib.closing(proxy), client_of(far.settings) as client:

        def ask(route="users/u1/recommendations"):
            return client.get(f"/v1/{route}", params={"where": "department:tent"}).raise_for_status().json()

        def whole():
            return not (answer := ask()).get("fallback") and answer

        for outage, bought in ((proxy.frozen, "tent10"), (proxy.cut, "tent11")):
            eventually(whole)
            with outage():
                for answer in (ask(), ask(), ask(f"items/{bought}/similar")):
                    assert answer["fallback"] and "did not answer in time" in answer["warnings"][0]
                    assert set(map(department_of, listed_in(answer))) == {"tent"} and "tent1" not in listed_in(answer)
                site.commit([event("u1", bought, "buy", 10**6)])
            expected = site.recommender.recommend("u1", filters=Filters(where="department:tent"))
            eventually(lambda expected=expected: (now := whole()) and listed_in(now) == ids(expected))
