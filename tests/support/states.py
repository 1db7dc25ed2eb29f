"""Putting a site into a state of health, without running a stream."""

import time

from msgspec.structs import replace

from tandem.schemas import tables
from tandem.serving.status.health import read_health
from tandem.store.commits import STREAM_RECORDS
from tandem.store.lease import Lease
from tandem.store.owners import Condition
from tests.support.waiting import eventually


def await_health(store, state):
    return eventually(lambda: (health := read_health(store)).state == state and health, pause=0.1)


def stream_says(site, condition, kind="ratings"):
    """A lease, to be held, whose heartbeats carry the condition."""
    site.store.create(tables.ALL)
    return Lease(STREAM_RECORDS[kind](site.store), "stream", 30, lambda: condition)


def beat(cell, owner, seconds_ago=0.0):
    """One heartbeat of an owner who is not this process."""
    cell.store.create(tables.ALL)
    moment = int(1000 * (time.time() - seconds_ago))
    cell.read()
    cell.change(lambda record: replace(record, owner=owner, beat=moment, condition=Condition("live")))
