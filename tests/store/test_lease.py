import os
import subprocess
import time

import msgspec
import pytest
from msgspec.structs import replace

from tandem.errors import LeaseHeldError, LeaseLostError
from tandem.schemas import tables
from tandem.store.commits import STREAM_RECORDS, ratings_record
from tandem.store.lease import Lease, Owner, next_epoch


@pytest.fixture
def cell(site):
    site.store.create(tables.ALL)
    return ratings_record(site.store)


def test_a_second_writer_is_refused_by_name_until_the_first_leaves(cell):
    with Lease(cell, "stream", 2), pytest.raises(LeaseHeldError, match=rf"`tandem stream`, process {os.getpid()}"):
        Lease(cell, "run", 2).__enter__()
    with Lease(cell, "run", 2):
        assert cell.read().owner.job == "run"


def test_a_silent_writer_elsewhere_is_replaced_whatever_its_clock_says(cell):
    cell.change(lambda record: replace(record, owner=Owner("stream", "elsewhere", 1, "x"), beat=next_epoch(0) + 10**9))
    with Lease(cell, "run", 0.2):
        assert cell.read().owner.job == "run"


def test_the_leases_of_one_silent_stream_are_waited_for_together(site, cell, monkeypatch):
    cells = [record(site.store) for record in STREAM_RECORDS.values()]
    for each in cells:
        each.change(lambda record: replace(record, owner=Owner("stream", "elsewhere", 1, "x", 0.2), beat=1))
    first, *others = [Lease(each, "run", 10) for each in cells]
    with first:
        monkeypatch.setattr(time, "sleep", lambda _: pytest.fail("It waited again."))
        for each in others:
            with each:
                assert each.update(events=1).events == 1


def test_a_dead_process_of_this_host_is_replaced_without_waiting_out_its_lease(cell):
    with Lease(cell, "stream", 1):
        owner = cell.read().owner
    dead = subprocess.Popen(["true"])
    dead.wait()
    cell.change(lambda record: replace(record, owner=replace(owner, pid=dead.pid)))
    with Lease(cell, "run", 1e5):
        assert cell.read().owner.pid == os.getpid()


def test_a_replaced_writer_cannot_commit_or_free_the_lease(cell):
    usurper = Owner("run", "elsewhere", 1, "x")
    with Lease(cell, "stream", 100) as lease:
        cell.change(lambda record: replace(record, owner=usurper))
        with pytest.raises(LeaseLostError, match="elsewhere"):
            lease.update(events=5)
    assert (cell.read().owner, cell.read().state.events) == (usurper, 0)


def test_a_note_left_for_the_holder_survives_its_next_update(cell):
    with Lease(cell, "stream", 100) as lease:
        cell.amend(pin=7)
        assert lease.update(events=1).pin == 7


def test_epochs_rise_when_the_clock_steps_back():
    ahead = time.time_ns() // 1_000_000 + 10**6
    assert next_epoch(ahead) == ahead + 1


def test_a_store_of_a_newer_format_is_refused_by_name(site, cell):
    assert site.store.swap(
        tables.META, b"head/ratings", b"m:head", None, msgspec.json.encode({"format": 99, "state": "unheard of"})
    )
    for command in (["status"], ["recommend", "1"], ["export", "counts"], ["stream", "--drain"], ["rebuild"]):
        result = site.cli(*command)
        assert (result.status, result.out) == (1, "")
        assert "format version 99" in result.err
