"""Health and the nightly jobs, as `status` and /metrics give them. `streaming/test_faults.py` has the real outages."""

import contextlib
import json
import os
import socket
import subprocess
import threading
import time
import uuid

import pytest

from tandem.batch import nightly
from tandem.errors import TandemError
from tandem.schemas import tables
from tandem.serving.status.health import read_health
from tandem.store.commits import ratings_record, training_record
from tandem.store.lease import Lease
from tandem.store.owners import Condition, Owner
from tests.support.states import beat, stream_says
from tests.support.waiting import eventually


def owner(host=None, pid=None, job="stream", seconds=0.5):
    return Owner(job, host or socket.gethostname(), pid or os.getpid(), uuid.uuid4().hex, seconds)


def dead_pid():
    (process := subprocess.Popen(["true"])).wait()
    return process.pid


def test_health_is_that_of_the_worst_stream_and_only_a_failing_one_is_a_problem(site):
    assert (site.status()["health"]["state"], site.cli("status").status) == ("stopped", 0)
    with stream_says(site, Condition("live"), "articles"):
        assert read_health(site.store).state == "stopped"  # as while a training takes in the articles
    with stream_says(site, Condition("live")):
        assert site.cli("status").out.startswith("Health: live")
        with stream_says(site, Condition("retrying", "Cannot reach the metastore."), "articles"):
            result = site.cli("status", "--json")
    health = json.loads(result.out)["health"]
    assert (health["state"], health["streams"]["ratings"]["state"]) == ("retrying", "live")
    assert (result.status, result.err) == (1, "The stream is retrying. Cannot reach the metastore.\n")


def test_a_stream_that_failed_leaves_its_cause_which_a_job_that_borrows_the_lease_keeps(site):
    with pytest.raises(TandemError), stream_says(site, Condition("live")):
        raise TandemError("The disk is full.")
    with Lease(ratings_record(site.store), "rebuild", 3):
        assert read_health(site.store).state == "stopped"
    assert site.cli("status")[::2] == (1, "The stream is stopped. The disk is full.\n")


@pytest.mark.parametrize("ending", [None, KeyboardInterrupt])
def test_a_killed_stream_is_a_problem_until_one_has_stopped_cleanly(site, ending):
    beat(ratings_record(site.store), owner(pid=dead_pid()))
    for _ in ("at once", "after a job has taken the lease from it"):
        result = site.cli("status")
        assert result.status == 1 and "was killed" in result.err
        with Lease(ratings_record(site.store), "rebuild", 3):
            pass
    with contextlib.suppress(KeyboardInterrupt), stream_says(site, Condition("live")):
        if ending:
            raise ending
    assert site.cli("status")[::2] == (0, "")


def test_a_stream_that_is_frozen_or_killed_is_not_live(site):
    cell = ratings_record(site.store)
    for holder, state, cause in (
        (owner(), "stalled", "frozen"),
        (owner(pid=dead_pid()), "stopped", "killed or crashed"),
        (owner("elsewhere"), "stopped", "on elsewhere, is silent"),
    ):
        beat(cell, holder, seconds_ago=0.5)
        assert (health := read_health(site.store)).state == state and cause in health.cause


@pytest.mark.parametrize("skew", [-600, 600])
def test_a_wrong_clock_on_the_streams_machine_changes_nothing(site, skew):
    cell, holder, killed = ratings_record(site.store), owner("elsewhere", seconds=2), threading.Event()

    def keep_beating():
        while not killed.wait(0.05):
            beat(cell, holder, seconds_ago=skew)

    beat(cell, holder, seconds_ago=skew)
    (heart := threading.Thread(target=keep_beating)).start()
    state = read_health(site.store).state
    killed.set()
    heart.join()
    assert state == "live"
    eventually(lambda: read_health(site.store).state == "stopped", seconds=30)


def test_without_its_store_the_status_still_gives_a_state(site):
    result = site.set(hbase__host="127.0.0.1", hbase__port=1).cli("status", "--json")
    health = json.loads(result.out)["health"]
    assert (result.status, health["state"]) == (1, "stalled") and "Cannot reach HBase" in health["cause"]


def test_a_job_is_running_then_failed_with_its_reason_then_done(site):
    site.store.create(tables.ALL)
    cell = training_record(site.store)

    def job():
        return site.status()["jobs"]["train"]

    assert job()["state"] == "never"
    with pytest.raises(KeyError), Lease(cell, "train", 30):
        assert job()["state"] == "running"
        raise KeyError("words")
    assert (job()["state"], job()["reason"]) == ("failed", "KeyError: 'words'")
    assert site.cli("status")[::2] == (1, "The last train failed. KeyError: 'words'\n")
    with Lease(cell, "train", 30) as lease:
        lease.update(time=time.time_ns() // 1000)
    assert (job()["state"], site.status()["problems"]) == ("done", [])
    killed = Owner("train", socket.gethostname(), dead_pid(), "x", 30, since=time.time_ns() // 1000)
    beat(cell, killed)
    assert job()["state"] == "failed" and "killed" in job()["reason"] and job()["last_done"]


def test_a_scheduled_job_that_fails_before_it_has_its_lease_says_why(site):
    site.set(hive__metastore_uri="thrift://127.0.0.1:1", schedule__train="* * * * * *").store.create(tables.ALL)
    (schedule := nightly.Nightly(site.settings, stop := threading.Event())).start()
    try:
        assert "metastore" in eventually(lambda: site.status()["jobs"]["train"]["reason"])
    finally:
        stop.set()
        schedule.join()


def test_an_interrupted_job_stands_as_it_did_before_even_if_its_tidying_up_fails(site):
    def interrupt():
        with pytest.raises(TandemError), Lease(training_record(site.store), "train", 30):
            try:
                raise KeyboardInterrupt
            finally:
                raise TandemError("The call was cut off.")
        return site.status()["jobs"]["train"]["state"]

    site.store.create(tables.ALL)
    assert interrupt() == "never"
    beat(training_record(site.store), Owner("train", socket.gethostname(), dead_pid(), "x", 30, time.time_ns() // 1000))
    assert interrupt() == "failed"


def test_a_command_that_ctrl_c_makes_fail_says_only_that_it_was_interrupted(site, monkeypatch):
    def rebuild(*_, **__):
        try:
            raise KeyboardInterrupt
        finally:
            raise TandemError("Spark failed: Broken pipe.")

    monkeypatch.setattr("tandem.batch.rebuild.job.rebuild", rebuild)
    assert site.cli("rebuild", "--check") == (130, "", "")


def test_a_scheduled_job_that_a_stop_abandons_has_not_failed(site, monkeypatch):
    released = threading.Event()

    def train(*_):
        with Lease(training_record(site.store), "train", 30) as lease:
            released.wait(120)
            lease.update()

    monkeypatch.setitem(nightly.JOBS, "train", train)
    monkeypatch.setattr(nightly, "SECONDS_TO_FINISH", 0)
    site.set(schedule__train="* * * * * *").store.create(tables.ALL)
    (schedule := nightly.Nightly(site.settings, threading.Event())).start()
    eventually(lambda: site.status()["jobs"]["train"]["state"] == "running")
    assert schedule.finish()
    assert training_record(site.store).read().owner is None
    released.set()
    schedule.join()
    assert site.status()["jobs"]["train"]["state"] == "never"
