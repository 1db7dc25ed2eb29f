import threading

import pytest

from tandem import retries
from tandem.errors import TandemError, UnreachableError
from tandem.schemas.position import Position
from tandem.serving.status.health import read_health
from tandem.sources.inbox import Inbox
from tandem.store.commits import items_record
from tandem.store.sqlite import SqliteStore
from tests.support.naive import random_events
from tests.support.states import await_health
from tests.support.waiting import eventually


def test_a_site_that_never_sent_an_item_needs_no_right_to_their_topic(site, monkeypatch):
    def refusing(method):
        def call(inbox):
            if inbox.name == "items":
                raise TandemError("Not authorised for the topic items.")
            return method(inbox)

        return call

    for name in ("create", "offset_range"):
        monkeypatch.setattr(Inbox, name, refusing(getattr(Inbox, name)))
    site.drain()
    assert (site.status()["lag"], site.status()["problems"]) == (0, [])
    items_record(site.store).amend(position=Position("topic", {0: 1}))
    with pytest.raises(TandemError, match="Not authorised"):
        site.drain()


@pytest.fixture
def outage(monkeypatch):
    """`outage(kind, method)` makes that method fail as a service does, until the returned event is set."""
    monkeypatch.setattr(retries, "LONGEST_PAUSE_SECONDS", 0.05)
    monkeypatch.setattr(retries, "FIRST_PAUSE_SECONDS", 0.05)

    def begin(kind, name):
        method, over = getattr(kind, name), threading.Event()
        over.tries = 0

        def failing(*given):
            if not over.is_set():
                over.tries += 1
                raise UnreachableError("Cannot reach it.")
            return method(*given)

        monkeypatch.setattr(kind, name, failing)
        return over

    return begin


def test_a_stream_waits_for_each_service_at_its_start_and_later_whatever_its_time_for_retries(site, outage):
    site.set(stream__retry_seconds=0).publish((events := random_events(40))[:20])
    store, source = outage(SqliteStore, "create"), outage(Inbox, "create")
    with site.streaming() as running:
        eventually(lambda: store.tries > 3)
        store.set()
        assert await_health(site.store, "retrying").cause == "Cannot reach it."
        source.set()
        site.caught_up()
        store = outage(SqliteStore, "put")
        site.publish(events[20:])
        eventually(lambda: store.tries > 9)
        store.set()
        site.caught_up()
        await_health(site.store, "live")
    assert running.result() is None
    site.assert_equals_naive(events)


def test_only_the_articles_wait_for_the_metastore(site):
    site.set(hive__metastore_uri="thrift://127.0.0.1:1").publish(events := random_events(20))
    with site.streaming() as running:
        site.caught_up()
        assert "metastore" in await_health(site.store, "retrying").cause
        eventually(lambda: read_health(site.store).streams["ratings"].state == "live")
    assert running.result() is None
    site.assert_equals_naive(events)


def test_a_stream_that_is_stopped_while_it_waits_has_not_failed(site, outage):
    outage(Inbox, "create")
    with site.streaming() as running:
        await_health(site.store, "retrying")
    assert running.result() is None and await_health(site.store, "stopped").cause is None


def test_a_drain_gives_up_on_an_outage(site, outage):
    site.set(stream__retry_seconds=0.2).publish(random_events(5))
    store = outage(SqliteStore, "put")
    with pytest.raises(UnreachableError):
        site.drain()
    assert store.tries > 1
