"""The shipped alert rules, run by Prometheus's own `promtool` on what /metrics really says."""

import json
import re
import shutil
import subprocess
import time

import pytest
import yaml
from prometheus_client import CollectorRegistry, generate_latest

from tandem.schemas.commits import Drift, RebuildReport
from tandem.serving.status.metrics import PipelineMetrics
from tandem.sources import KINDS, open_source
from tandem.store.commits import rebuild_record
from tandem.store.lease import Lease, next_epoch
from tandem.store.owners import Condition
from tests.conftest import unavailable
from tests.support.site import ROOT, example_events
from tests.support.states import stream_says

RULES = ROOT / "monitoring" / "alerts.yml"


UP = 'up{job="tandem"}'
GONE = "1x5 stale"
RISING = "0+100x20"
# A server's own metrics, for 100 lists a minute that all take up to 0.1 s.
LISTS = {
    'tandem_requests_total{route="trending",status="200"}': RISING,
    'tandem_requests_total{route="trending",status="422"}': "0x20",
    'tandem_requests_total{route="trending",status="503"}': "0x20",
    'tandem_lists_total{list="trending"}': RISING,
    'tandem_empty_lists_total{list="trending"}': "0+5x20",
    'tandem_fallbacks_total{list="trending"}': "0+1x20",
    **{f'tandem_list_seconds_bucket{{stage="total",le="{bound}"}}': RISING for bound in ("0.1", "1.0", "+Inf")},
    "tandem_snapshot_age_seconds": "1x20",
}
SITES = {f'up{{job="tandem",site="shop",instance="{name}"}}': "1x20" for name in "ab"}


def health(state, values="1x20"):
    return {'tandem_health{state="live"}': "0x20", f'tandem_health{{state="{state}"}}': values}


# What differs from a healthy site, minute by minute, and the one alert that then fires at the 20th minute.
CASES = [
    ({}, None),
    ({UP: "0x20"}, "TandemServerDown"),
    ({"tandem_store_up": "0x20"} | health("stalled"), "TandemStoreDown"),
    (dict.fromkeys([UP, *SITES], GONE), "TandemSiteMissing"),
    (dict.fromkeys(SITES, GONE), "TandemSiteMissing"),
    ({min(SITES): GONE}, None),
    ({"tandem_store_lost": "1x20"}, "TandemStoreLost"),
    ({"tandem_log_up": "0x20"}, "TandemSourceDown"),
    *((health(state), "TandemStreamDown") for state in ("starting", "retrying", "stalled", "stopped")),
    (health("starting", "1 0 " * 11) | health("stopped", "0 1 " * 11), "TandemStreamDown"),
    (health("stopped", "0x17 1 0 0") | health("starting", "0x18 1 1") | health("live", "1x17 0 0 0"), None),
    (health("behind"), "TandemStreamBehind"),
    (health("behind", "0x10 1x10") | health("live", "1x10 0x10"), None),
    (health("behind", "1 0 " * 11) | health("retrying", "0 1 " * 11), "TandemStreamBehind"),
    (health("behind", "0 1 1 1 1 " * 5) | health("live", "1 0 0 0 0 " * 5), "TandemStreamBehind"),
    ({'tandem_gaps{log="ratings"}': "1x20"}, "TandemRecordsLost"),
    ({'tandem_reject_run{log="items"}': "100x20"}, "TandemRecordsRejected"),
    ({'tandem_reject_run{log="items"}': "99x20"}, None),
    ({'tandem_job{name="learn",state="failed"}': "1x20"}, "TandemJobFailed"),
    ({"tandem_rebuild_age_seconds": "190000x20"}, "TandemRebuildOverdue"),
    ({"tandem_rebuild_age_seconds": "100000x20"}, None),
    ({"tandem_drift": "3x20"}, "TandemDrift"),
    ({'tandem_requests_total{route="trending",status="503"}': "0+2x20"}, "TandemRequestsFail"),
    ({'tandem_requests_total{route="trending",status="503"}': "0x14 50x5"}, None),
    ({'tandem_requests_total{route="trending",status="422"}': RISING}, None),
    ({'tandem_list_seconds_bucket{stage="total",le="0.1"}': "0+80x20"}, "TandemListsSlow"),
    ({'tandem_empty_lists_total{list="trending"}': "0+30x20"}, "TandemListsEmpty"),
    ({'tandem_fallbacks_total{list="trending"}': "0+10x20"}, "TandemListsFallBack"),
    ({"tandem_snapshot_age_seconds": "0+60x20"}, "TandemSnapshotOld"),
]


@pytest.fixture
def promtool():
    program = shutil.which("promtool") or unavailable("promtool is not on the PATH")

    def run(*arguments):
        done = subprocess.run([program, *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    return run


def registry_of(site):
    registry = CollectorRegistry()
    registry.register(PipelineMetrics(site.settings, {kind: open_source(site.settings, kind) for kind in KINDS}))
    return registry


@pytest.fixture
def healthy(site):
    """Each series of a healthy site, with its value for 20 minutes."""
    registry = registry_of(site)
    with stream_says(site, Condition("live")):
        with Lease(rebuild_record(site.store), "rebuild", 3) as lease:
            lease.update(last=RebuildReport(1000 * next_epoch(0), 1, False, 0, 0, 0, Drift()))
        lines = re.findall(r"^(\w\S*) (\S+)$", generate_latest(registry).decode(), re.MULTILINE)
    return {name: f"{float(value):.0f}x20" for name, value in lines} | {UP: "1x20"} | SITES | LISTS


def test_each_rule_fires_on_its_own_fault_and_on_no_other(promtool, healthy, tmp_path):
    def case(changes, alert):
        assert changes.keys() <= healthy.keys(), "/metrics has no such series"
        firing = [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else []
        query = 'count by (alertname) (ALERTS{alertstate="firing"})'
        return {
            "name": json.dumps(changes),
            "interval": "1m",
            "input_series": [
                {"series": name, "values": values.strip()} for name, values in (healthy | changes).items()
            ],
            "promql_expr_test": [{"expr": query, "eval_time": "20m", "exp_samples": firing}],
        }

    tests = {"rule_files": [str(RULES)], "tests": [case(*each) for each in CASES]}
    (tmp_path / "tests.yml").write_text(yaml.safe_dump(tests))
    promtool("check", "rules", RULES)
    promtool("test", "rules", tmp_path / "tests.yml")
    assert set(re.findall(r"alert: (\w+)", RULES.read_text())) == {alert for _, alert in CASES if alert}


def test_a_site_that_is_never_rebuilt_but_only_checked_grows_overdue(site, monkeypatch):
    site.commit(example_events())
    later = time.time() + 3 * 86400
    with Lease(rebuild_record(site.store), "rebuild", 3) as lease:
        lease.update(last=RebuildReport(int(later * 1e6), 1, True, 0, 0, 0, Drift()))
    monkeypatch.setattr(time, "time", lambda: later)
    assert registry_of(site).get_sample_value("tandem_rebuild_age_seconds") == pytest.approx(3 * 86400, rel=0.01)
