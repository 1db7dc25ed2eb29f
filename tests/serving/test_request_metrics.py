"""What /metrics says about requests and lists. `test_workers.py` has real workers."""

import threading

import httpx
import pytest
from prometheus_client import CollectorRegistry

from tandem.serving.routes import operations
from tandem.serving.server import serving
from tandem.serving.status import requests as request_metrics
from tandem.serving.status.requests import (
    RequestMetrics,
    recent_requests,
    record_list,
    start_counting,
    watch_snapshot,
)
from tests.support.waiting import free_port


def start_worker(folder):
    (stop := threading.Event()).set()
    start_counting(stop, folder)


def scraped(name, **labels):
    (registry := CollectorRegistry()).register(RequestMetrics())
    return registry.get_sample_value(f"tandem_{name}", labels)


def test_requests_count_by_their_routes_template_and_no_path_becomes_a_label(site, monkeypatch):
    monkeypatch.setattr(operations, "read_status", lambda *_: 1 / 0)
    with serving(site.set(api__port=free_port()).settings) as address, httpx.Client(base_url=address) as api:
        for path in ("/v1/users/a/recommendations?n=0", "/v1/users/b/recommendations?n=0", "/x", "/y", "/v1/status"):
            api.get(path, headers={"Connection": "close"})
        api.get("/healthz", headers={"Host": "example.org"})
        lines = api.get("/metrics").text.splitlines()
    assert [line.removeprefix("tandem_requests_total") for line in lines if line.startswith("tandem_requests_")] == [
        '{route="/v1/users/{user_id}/recommendations",status="422"} 2.0',
        '{route="other",status="404"} 2.0',
        '{route="/v1/status",status="500"} 1.0',
        '{route="other",status="403"} 1.0',
    ]


def test_workers_are_summed_and_one_that_has_ended_keeps_its_counts_but_not_its_snapshots_age(tmp_path, monkeypatch):
    start_worker(tmp_path)
    record_list("trending", empty=True, fallback=False, stages={"total": 0.001})
    watch_snapshot(lambda: 30)
    assert scraped("lists_total", list="trending") == 1
    start_worker(tmp_path)
    record_list("trending", empty=False, fallback=False, stages={"total": 20})
    watch_snapshot(lambda: 2)
    assert scraped("snapshot_age_seconds") == 30
    assert recent_requests()["stages"] == [{"stage": "total", "mean": pytest.approx(10.0005), "p95": None}]

    later = request_metrics.time.time() + 60
    monkeypatch.setattr(request_metrics.time, "time", lambda: later)
    assert scraped("snapshot_age_seconds") == 2
    assert [scraped(f"{name}_total", list="trending") for name in ("lists", "empty_lists", "fallbacks")] == [2, 1, 0]
    buckets = [scraped("list_seconds_bucket", stage="total", le=bound) for bound in ("0.0005", "0.001", "10.0", "+Inf")]
    assert buckets == [0, 1, 1, 2] and scraped("list_seconds_sum", stage="total") == 20.001


def test_the_dashboards_figures_leave_out_what_is_older_than_their_period():
    start_worker(None)
    record_list("similar", empty=True, fallback=True, stages={"total": 5})
    worker = request_metrics._worker
    worker.earlier.extend([worker.report().total] * request_metrics.RECENT_SECONDS)
    record_list("guest", empty=False, fallback=True, stages={"total": 0.002})
    recent = recent_requests()
    assert recent["lists"] == [{"list": "guest", "lists": 1, "empty_lists": 0, "fallbacks": 1}]
    assert recent["stages"] == [{"stage": "total", "mean": 0.002, "p95": 0.0025}]
