"""Plug-ins, written as a site would write them: in a module outside the package."""

import itertools
import json
import os
import random
import shlex
import sys
import textwrap
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from unittest import mock

import pytest

from tandem import Filters, TandemError, plugins
from tandem.ranking import rerankers
from tests.formats.answers import client_of
from tests.support import manual
from tests.support.catalogue import commit_items, ids, item
from tests.support.naive import START
from tests.support.outfitter import DAY, department_of, event, open_shop
from tests.support.site import ROOT, Site

ANN = [event("ann", "tent0", "buy", 12 * DAY), event("ann", "lamp0", "view", 12 * DAY + 60)]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return open_shop(tmp_path_factory.mktemp("shop"), ANN)


@pytest.fixture
def plugged(shop, tmp_path, monkeypatch):
    """The shop with a plug-in of this text."""

    def plug(text):
        name = f"plugin_{uuid.uuid4().hex}"
        (tmp_path / f"{name}.py").write_text("from tandem.plugins import *\n" + textwrap.dedent(text))
        monkeypatch.syspath_prepend(tmp_path)
        return Site(shop.home, shop.environment, ranking__plugins=json.dumps([name]))

    return plug


@pytest.mark.slow
def test_the_manuals_plugin_is_checked_learned_served_and_exported(site, tmp_path, monkeypatch, capsys):
    """Nearly every product is viewed once and followed by its accessory, which only the plug-in can know."""
    blocks = manual.blocks_of(ROOT / "docs" / "extending.md")
    (tmp_path / "shop_ranking.py").write_text(blocks[0].text)
    (tmp_path / "tandem.toml").write_text(blocks[1].text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    draw = random.Random(0)
    pairs = [(f"u{number}", f"p{number}", f"a{draw.randrange(200)}") for number in range(290)]
    views = [
        {"user_id": user, "item_id": each, "timestamp": START + 3600 * (at // 10) + at + 1900 * step}
        for at, (user, *both) in enumerate(pairs)
        for step, each in enumerate(both)
    ]
    site.commit([*views, {"user_id": "ann", "item_id": "new", "timestamp": START + 30 * 3600}])
    products = [item(product, accessories=[accessory]) for _, product, accessory in pairs]
    commit_items(site, [*products, item("new", accessories=["case"]), item("case")])

    with mock.patch.dict(os.environ, site.environment):
        for block in blocks[2:]:
            if block.language == "python":
                exec(block.text, {})
            for _, *words in manual.commands_of(block) if block.language == "sh" else ():
                if "--no-switch" not in words:  # It has a test of its own, and learning takes a second.
                    assert (result := site.cli(*words)).status == 0, (shlex.join(words), result.err)
    assert "fits the last item" in capsys.readouterr().out

    assert "case" not in ids(site.recommender.recommend("ann")), "a process without the plug-in serves the blend"
    assert "needs the source 'accessories'" in site.status()["problems"][0]
    site.set(ranking__plugins='["shop_ranking"]')
    best = client_of(site.settings).get("/v1/users/ann/recommendations?explain=true").json()["items"][0]
    assert (best["item_id"], best["features"]["fits the last item"]) == ("case", 1) and "accessories" in best["sources"]
    commit_items(site, [item("case", clearance=True)])
    assert ids(site.recommender.recommend("ann", 100))[-1] == "case"


def test_tandems_own_components_keep_the_contract(shop):
    plugins.check(shop.settings, users=1)


def test_a_site_without_events_cannot_be_checked(site):
    with pytest.raises(TandemError, match="no events"):
        plugins.check(site.settings)


def test_the_check_names_each_component_that_breaks_the_contract(plugged):
    site = plugged("""
        import itertools
        calls = itertools.count()
        a = source("restless")(lambda request: [f"stove{next(calls) % 12}"])
        b = source("floats")(lambda request: [17850.0])
        c = feature("clock")(lambda request, items: next(calls))
        d = feature("relative")(lambda request, items: items.numbers("price") / items.numbers("price").sum())
        e = feature("short")(lambda request, items: [1])
        f = feature("raises")(lambda request, items: {}["margin"])
        g = reranker(lambda request, items: items.ids[next(calls) % 2 :])
        h = feature("sound")(lambda request, items: items.numbers("price"))
    """)
    with pytest.raises(TandemError) as failed:
        plugins.check(site.settings, users=1)
    causes = ["other items when", "float 17850.0", "other values", "depends on the other", "shape (1,)"]
    causes += ["line 10. KeyError: 'margin'", "another list"]
    for line, cause in zip(str(failed.value).splitlines(), causes, strict=True):
        assert cause in line


def test_the_check_tries_a_feature_on_what_the_sources_propose(plugged):
    site = plugged("""
        a = source("new")(lambda request: ["lamp15"])
        b = feature("is new")(lambda request, items: [each == "lamp15" for each in items])
    """)
    assert plugins.check(site.settings, users=1) is None


@pytest.mark.parametrize("text", ["a = source('a')(lambda request: None)", "a = reranker(lambda request, items: None)"])
def test_a_plugin_that_returns_nothing_is_told_so(plugged, text):
    with pytest.raises(TandemError, match="it returned None, and not ids"):
        plugins.check(plugged(text).settings, users=1)


def test_the_check_notices_misspelt_ids_and_attributes(plugged):
    site = plugged("""
        a = source("ids")(lambda request: {"Tent1": 1.0})
        b = feature("margin")(lambda request, items: items.numbers("margn"))
    """)
    with pytest.raises(TandemError, match=r"source 'ids' never gave.*\n.*feature 'margin' was always 0"):
        plugins.check(site.settings, users=1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "declares no source"),
        ("import missing_library", "PYTHONPATH"),
        ("a = feature('price')(len)", "name is taken"),
        ("a = feature('score')(len)", "cannot be named"),
        ("a = feature(len)", "needs a name"),
    ],
)
def test_a_plugin_that_cannot_be_used_is_refused_with_its_cause(plugged, text, cause):
    result = plugged(text).cli("recommend", "ann")
    assert result.status == 2 and cause in result.err


def test_a_request_speaks_of_ids_and_attributes(plugged):
    site = plugged("""
        requests = []
        keep = reranker(lambda request, items: requests.append(request) or items)
    """)
    site.recommender.recommend("ann", filters=Filters(item="stove1", type="BUY", exclude="lamp1"))
    (request,) = sys.modules[site.settings.ranking.plugins[0]].requests
    assert (request.kind, request.user_id, request.type) == ("recommendations", "ann", "buy")
    assert (request.page.ids, list(request.history)) == (["stove1"], ["stove1", "lamp0", "tent0"])
    assert request.history[1:].values("department") == [["lamp"], ["tent"]]
    assert request.events()[1] == ("tent0", "buy", 5, datetime.fromtimestamp(START + 12 * DAY, UTC))
    assert request.items(["tent1", "typo"]).numbers("price") == pytest.approx([11, float("nan")], nan_ok=True)
    best_lamps = site.recommender.trending(3, filters=Filters(where="department:lamp", type="buy", exclude="lamp1"))
    assert request.trending(3, "department:lamp").ids == ids(best_lamps)


def test_a_feature_can_be_looked_at_before_it_is_learned(plugged):
    site = plugged("a = feature('doubled')(lambda request, items: 2 * items.numbers('price'))")
    frame = site.recommender.rank("ann", ["tent1"], explain=True).to_frame()
    assert frame["doubled"].tolist() == [22]


def test_what_a_reranker_drops_is_in_no_list_and_the_scores_keep_falling(plugged, monkeypatch):
    monkeypatch.setattr(rerankers, "LOOKAHEAD", 1)
    monkeypatch.setattr(rerankers, "PICKS_PER_LOOKUP", 2)
    reader = plugged("""
        @reranker
        def backwards_without_lamps(request, items):
            return [each for each in items.ids[::-1] if not each.startswith("lamp")]
    """).recommender
    lists = [reader.recommend("ann", 50), reader.trending(50), reader.similar("tent0", 50)]
    for answer in lists:
        assert all(one.score >= other.score for one, other in itertools.pairwise(answer.items))
    for answer in (*lists, reader.trending(filters=Filters(max_per="department:1"))):
        assert set(map(department_of, ids(answer))) == {"tent", "stove"}


def test_a_plugin_that_waits_holds_up_no_other_request(plugged):
    site = plugged("""
        import threading
        both = threading.Barrier(2)

        @reranker
        def waiting(request, items):
            both.wait(60)
            return items
    """)
    with client_of(site.settings) as client, ThreadPoolExecutor(2) as threads:
        assert [each.status_code for each in threads.map(client.get, ["/v1/trending"] * 2)] == [200, 200]
