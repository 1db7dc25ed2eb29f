"""What an operator sees, above all when something is wrong."""

import json
import re
import time

import pytest
from playwright.sync_api import expect

from tandem.errors import TandemError
from tandem.measuring.assignment import design_of
from tandem.schemas.ranker import LearningReport, QuestionReport, Trial
from tandem.serving.status.requests import record_list
from tandem.store.commits import rebuild_record
from tandem.store.lease import Lease
from tandem.store.owners import Condition
from tandem.store.rankers import learning_record
from tandem.store.samples import MetricsSample, write_sample
from tests.support.catalogue import commit_items, item
from tests.support.measuring import commit_lists, recorded, results
from tests.support.naive_results import random_traffic
from tests.support.site import example_events
from tests.support.states import stream_says
from tests.support.waiting import free_port

SITE_KEY = "s" * 32
STALE = re.compile("stale")
GAPS = """async () => {
    const { samples } = await (await fetch("v1/dashboard/activity")).json();
    const { columnsOf } = await import("./dashboard/views/activity.js");
    return columnsOf(samples, [{ of: (sample) => sample.events }])[1];
}"""


def test_an_empty_site_is_told_each_next_step(site, page, visit):
    visit()
    expect(page.locator("#first-steps")).to_contain_text("tandem publish ratings FILE")
    site.publish(example_events())
    expect(page.locator("#first-steps")).to_contain_text("21 records will be taken in next")
    expect(page.locator("#first-steps")).to_contain_text("tandem stream")
    commit_items(site, [item(101, "A film")])
    expect(page.locator("#first-steps .done h3")).to_have_text(["Send some events", "Give the items titles"])


def test_health_jobs_and_rejects_are_shown_with_their_whole_reasons(site, page, visit):
    site.commit([*example_events(), b"<b>broken</b>", b"]"], [{"user_id": 1}])
    with stream_says(site, Condition("retrying", "Cannot reach <i>Kafka</i>.")):
        with pytest.raises(TandemError), Lease(rebuild_record(site.store), "rebuild", 30):
            visit()
            expect(page.locator("#job-rebuild")).to_contain_text("running")
            raise TandemError("The disk is full.")
        expect(page.locator("#state")).to_have_text("Retrying")
        expect(page.locator("#health")).to_contain_text("Cannot reach <i>Kafka</i>.")
    expect(page.locator("#job-rebuild")).to_contain_text(re.compile("failed.*The disk is full"))
    expect(page.locator("#rejects li")).to_contain_text(
        [re.compile("not JSON.*2$"), re.compile("item_id is missing.*1$")]
    )
    expect(page.locator("#state")).to_have_text("Stopped")


def test_requests_lists_and_stages_are_shown_without_the_pages_own_calls(site, page, visit):
    site.commit(example_events())
    address = visit()
    expect(page.locator("#requests")).to_contain_text("no request in the last 5 min")
    assert page.request.get(f"{address}/v1/trending?n=0").status == 422
    record_list("guest", empty=True, fallback=False, stages={"total": 0.003, "history": 0.002})
    expect(page.locator("#requests tbody :is(th, td)")).to_have_text(["/v1/trending", "1", "1", "0"])
    expect(page.locator("#lists tbody :is(th, td)")).to_have_text(["Guest", "1", "1", "0"])
    expect(page.locator("#stages tbody :is(th, td)")).to_have_text(
        ["History", "2 ms", "2.5 ms", "Total", "3 ms", "5 ms"]
    )


def test_figures_go_by_the_servers_clock_an_outage_is_a_gap_and_a_hung_server_leaves_them_stale(site, page, visit):
    site.commit(example_events())
    page.clock.install(time=time.time() + 20)
    with stream_says(site, Condition("live")):
        visit()
        expect(page.locator("#throughput")).to_contain_text("not reporting")
        for age, events in ((63, 1), (60, 2), (0, 30)):
            sample = MetricsSample(time.time() - age, 3, events, rejects=300, freshness_seconds=1170.57)
            write_sample(site.store, "ratings", sample)
        expect(page.locator("#throughput")).to_contain_text("10 events a second, and 100 rejected")
        expect(page.locator("#freshness")).to_contain_text("19 min from sending")
    expect(page.locator("#state")).to_have_text("Stopped")
    assert page.locator(".silent .figure").all_text_contents() == ["\N{EN DASH} the stream is stopped"] * 2
    assert page.evaluate(GAPS) == [1, 2, None, 30]

    page.route("**/v1/**", lambda _: None)
    page.clock.run_for(12_000)
    expect(page.locator("#state")).to_have_text("Unknown")
    for panel in ("lag", "throughput", "jobs"):
        expect(page.locator(f"#{panel}")).to_have_class(STALE)


def test_results_and_the_last_learn_are_charted_and_simulated_readers_are_named(site, page, visit):
    variants = {"a": {"share": 0.5}, "b": {"share": 0.5, "scoring": "trending"}}
    site.set(
        measure__enabled=True, measure__simulated=True, experiment__name="e", experiment__variants=json.dumps(variants)
    )
    lists, events = random_traffic(200, 1, time.time() - 7200.2501, 3600)
    site.commit(events)
    commit_lists(site, lists, design_of(site.settings.experiment))
    trials = {"learned": Trial(0.4, 0.2), "serving": Trial(0.3, 0.1), "trending": Trial(0.2, 0.1)}
    learning_record(site.store).amend(last=LearningReport(False, "It is a test.", time=1, **trials))
    visit("#/results")
    expect(page.locator("#simulated")).to_be_visible()
    found = results(site)
    expect(page.locator("#summary")).to_contain_text(found["verdict"]["text"].split(". ")[-1])
    expect(page.locator("#rates td > b")).to_have_text([f"{row['click_rate']:.1%}" for row in found["rows"]])
    expect(page.locator("#trend canvas")).to_be_visible()
    expect(page.locator("#learning tbody tr").first).to_contain_text("The learned ranker40.0%")

    page.get_by_role("link", name="Users").click()
    expect(page.locator("#list")).to_contain_text("in the experiment's variant")
    assert site.status()["lists"]["lag"] == 0 and not recorded(site)


def test_each_kind_of_question_has_its_trial_with_its_winner(site, page, visit):
    site.commit(example_events())
    trials = {"learned": Trial(0.25, 0.1), "serving": Trial(0.2, 0.1), "frequent": Trial(0.5, 0.3)}
    questions = {
        kind: QuestionReport(won, 900, 300, 0.9, trials)
        for kind, won in (("order", "learned"), ("type:buy", "frequent"))
    }
    report = LearningReport(True, "It is a test.", learned=trials["learned"], time=1, questions=questions)
    learning_record(site.store).amend(last=report)
    visit("#/results")
    expect(page.locator("#learning h3")).to_contain_text(["completes this order", "“buy”"])
    expect(page.locator("#learning tr:has(.pill)")).to_contain_text(["ranker won25.0%", "most frequent won50.0%"])


def test_each_way_of_not_getting_an_answer_has_its_plain_words(site, page, visit):
    site.commit(example_events())
    site.set(api__keys=json.dumps({"shop": {"key": SITE_KEY, "scope": "site"}}))
    site.set(api__key="s3-cret", kafka__bootstrap_servers=f"127.0.0.1:{free_port()}", kafka__timeout_seconds=0.3)
    visit()
    for key, said in (("wrong", r"refused that key\.$"), ("s3\N{EN DASH}cret", "holds the character “\N{EN DASH}”")):
        page.get_by_label("API key").fill(key)
        page.keyboard.press("Enter")
        expect(page.locator("#key-problem")).to_contain_text(re.compile(said))
    page.get_by_label("API key").fill(SITE_KEY)
    page.keyboard.press("Enter")
    expect(page.locator("#key-problem")).to_contain_text("and not a site key")
    expect(page.locator("#health")).to_contain_text("and not a site key")
    page.get_by_label("API key").fill("s3-cret ")
    page.keyboard.press("Enter")
    expect(page.locator("#health")).to_contain_text("Cannot reach Kafka")
    expect(page.locator("#state")).to_have_text("Stopped")
    expect(page.locator("#problem")).to_be_empty()

    page.route("**/v1/**", lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"))
    expect(page.locator("#problem")).to_contain_text("A proxy cannot reach Tandem's server (HTTP 502)")
    page.route("**/v1/**", lambda route: route.abort())
    expect(page.locator("#problem")).to_contain_text("Tandem's server does not answer")
