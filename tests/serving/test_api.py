import contextlib
import json
import logging
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import httpx
import jsonschema
import pytest

from tandem.errors import UnreachableError
from tandem.serving.reader import Reader
from tandem.serving.server import serving
from tandem.sources import open_source
from tandem.store.catalogue import StoredCatalogue
from tests.support.catalogue import commit_items, item
from tests.support.site import example_events
from tests.support.waiting import free_port

ODD_IDS = ["a/b/recommendations", "用户 1", "50%?#", "-7", "line\nbreak"]


@pytest.fixture
def api(site):
    site.set(api__port=free_port()).commit(
        example_events() + [{"user_id": each, "item_id": item} for each in ODD_IDS for item in (each, 101)]
    )
    with serving(site.settings) as address, httpx.Client(base_url=address) as client:
        yield client


@pytest.mark.parametrize("name", ["1", *ODD_IDS])
def test_any_id_gets_the_same_json_as_the_commands_print(api, site, name):
    for route, command in (("users/{}/recommendations", "recommend"), ("items/{}/similar", "similar")):
        answer = api.get("/v1/" + route.format(quote(name, safe="")), params={"n": 3}).json()
        assert answer == json.loads(site.cli(command, name, "-n", 3, "--json").out)
        assert answer["items"] or (name, command) == ("1", "similar")


def test_trending_guests_filters_and_mahouts_scoring(api):
    assert api.get("/v1/trending?n=1").json()["items"][0]["item_id"] == "101"
    guest = api.post("/v1/recommendations?n=2&exclude=105", json={"items": [107, "unknown"]}).json()["items"]
    assert [(each["item_id"], each["because"][0]["item_id"]) for each in guest] == [("104", "107"), ("101", "107")]
    assert api.get("/v1/users/5/recommendations?scoring=mahout&n=1").json()["items"][0]["item_id"] == "107"


def test_writes_are_in_the_log_when_they_are_acknowledged_and_take_effect(api, site, spark, metastore):
    assert api.post("/v1/ratings", json={"user_id": "new", "item_id": 101}).json() == {"accepted": 1}
    assert api.delete("/v1/users/" + quote(ODD_IDS[0], safe="")).status_code == 202
    assert api.get("/v1/status").json()["ratings"]["lag"] == 2
    site.environment |= metastore
    site.set().drain()
    assert {"new", ODD_IDS[0]} & {row[0] for row in site.export("ratings")} == {"new"}
    assert api.post("/v1/articles", json=[{"article_id": 1, "title": "One"}]).status_code == 202
    assert site.status()["articles"]["lag"] == 1


def test_a_posted_items_other_fields_become_attributes_or_are_refused(api, site):
    for fields in {"size": {"cm": 3}}, {"price": 5, "attributes": {"price": 6}}, {"price": 5, "attributes": None}:
        refused = api.post("/v1/items", json={"item_id": "tent", **fields})
        assert refused.status_code == 422 and next(iter(fields)) in refused.text
    assert api.post("/v1/items", json={"item_id": "tent", "price": 5, "attributes": {"a": 1}}).status_code == 202
    site.drain()
    assert StoredCatalogue(site.store).read(["tent"])["tent"].attributes == {"price": 5, "a": 1}


def test_a_bad_request_names_its_cause_and_sends_nothing(api, site):
    mixed = api.post("/v1/ratings", json=[{"user_id": 1, "item_id": 1}, {"user_id": 1}])
    assert mixed.status_code == 422 and "Event 2: item_id is missing" in mixed.text
    for body in (b"{", b"[" * 100_000, b"\xff", b""):
        assert {
            api.post(route, content=body).status_code
            for route in ("/v1/ratings", "/v1/articles", "/v1/items", "/v1/recommendations", "/v1/rank")
        } == {422}
    assert api.post("/v1/articles", content=bytes(3 << 20)).status_code == 413
    assert api.post("/v1/articles", content=(bytes(1 << 20) for _ in range(3))).status_code == 413
    assert api.post("/v1/ratings", json=[{"user_id": 1, "item_id": 1}] * 1001).status_code == 413
    assert {
        api.get(f"/v1/trending?{query}").status_code
        for query in ("n=0", "n=1001", "n=x", "offset=-1", "offset=10001", "where=a", "seen=2", "max_age_hours=nan")
    } == {422}
    assert site.status()["lag"] == 0


def test_every_list_takes_the_rules_and_names_a_parameter_that_it_ignored(api, site):
    commit_items(site, [item(each, f"Film {each}", channel=f"c{each}", year=each) for each in range(101, 109)])
    rules = "channel=c104&channel=c105&channel=c106&where=year>104&boost=year:106^1000&max_per=year:1&seen=true"
    time.sleep(0.06)
    for method, route in (
        ("GET", "users/2/recommendations"),
        ("POST", "recommendations"),
        ("GET", "trending"),
        ("GET", "items/101/similar"),
    ):
        answer = api.request(method, f"/v1/{route}?{rules}&genre=Comedy", json={"items": [101]}).json()
        assert [each["title"] for each in answer["items"]] == ["Film 106", "Film 105"]
        assert len(answer["warnings"]) == 1 and "where=genre:" in answer["warnings"][0]
    ranked = api.post("/v1/rank?pin=108&where=year>101", json={"user_id": 1, "items": [101, 107, "104", 108]}).json()
    assert [each["item_id"] for each in ranked["items"]] == ["108", "104", "107", "101"] and "warnings" not in ranked
    assert api.get("/v1/items?q=film+108").json() == {"items": [{"item_id": "108", "title": "Film 108"}]}
    assert api.get("/v1/items/108/facts").json()["attributes"] == {"channel": "c108", "year": 108}
    assert api.get("/v1/users/1/ratings").json()["items"][0]["title"].startswith("Film")


def test_a_mistyped_forget_is_refused_and_sends_nothing(api, site):
    paths = ("1/ratings", "1/", "/1", "caf%e9", "")
    assert [api.delete(f"/v1/users/{each}").status_code for each in paths] == [404, 404, 404, 422, 404]
    assert api.get("/v1/users/caf%e9/recommendations").status_code == 422
    assert site.status()["lag"] == 0


def test_while_kafka_is_down_each_write_gets_its_503_in_time_and_reads_are_answered(site, monkeypatch):
    """Every call to Kafka hangs until the test lets it go, so what is answered before that has not waited for it."""
    waiting, let_go = threading.Semaphore(0), threading.Event()

    def hang(*_):
        waiting.release()
        let_go.wait(120)
        raise UnreachableError("Cannot reach Kafka.")

    site.commit(example_events())
    site.set(api__port=free_port(), kafka__bootstrap_servers=f"127.0.0.1:{free_port()}", kafka__timeout_seconds=0.2)
    for call in ("append", "offset_range"):
        monkeypatch.setattr(type(open_source(site.settings, "ratings")), call, hang)
    with (
        serving(site.settings) as address,
        httpx.Client(base_url=address, timeout=60, limits=httpx.Limits(max_connections=None)) as api,
        ThreadPoolExecutor(80) as threads,
        contextlib.ExitStack() as outage,
    ):
        outage.callback(let_go.set)
        polls = [threads.submit(api.get, "/v1/status") for _ in range(30)]
        assert all(waiting.acquire(timeout=60) for _ in polls)
        writes = [threads.submit(api.post, "/v1/ratings", json={"user_id": 1, "item_id": 1}) for _ in range(50)]
        assert {(each.result().status_code, "Kafka" in each.result().text) for each in writes} == {(503, True)}
        assert [api.get(path).status_code for path in ("/healthz", "/v1/trending")] == [200, 200]
        assert not any(each.done() for each in polls)
        let_go.set()
        assert {each.result().json()["lag"] for each in polls} == {None}


def test_a_new_server_answers_its_health_check_only_once_it_has_loaded_its_model(site, monkeypatch):
    site.set(api__port=free_port()).commit(example_events())
    loaded, prepare = threading.Event(), Reader._prepare
    monkeypatch.setattr(Reader, "_prepare", lambda *given: loaded.wait(60) and prepare(*given))
    with serving(site.settings) as address:
        try:
            with pytest.raises(httpx.ReadTimeout):
                httpx.get(f"{address}/healthz", timeout=1)
        finally:
            loaded.set()
        assert httpx.get(f"{address}/healthz", timeout=60).json() == {"status": "ok"}


def test_a_health_check_may_use_head_and_a_client_may_hang_up(api, site, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("uvicorn"), "propagate", True)
    with socket.create_connection((api.base_url.host, api.base_url.port)) as client:
        client.sendall(b"POST /v1/ratings HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{")
    assert [api.head("/healthz").status_code for _ in range(3)] == [200] * 3
    assert [each for each in caplog.records if each.levelno >= logging.WARNING] == [] and site.status()["lag"] == 0


def test_answers_and_refusals_are_as_openapi_describes_them(api):
    described = api.get("/openapi.json").json()
    for path, operations in described["paths"].items():
        for method, operation in operations.items():
            schemes = {name for each in operation.get("security", ()) for name in each}
            assert schemes == (set() if path == "/healthz" else described["components"]["securitySchemes"].keys())
            for query in ("q=a", "n=0", "where=a") if path.startswith("/v1/") else ():
                answer = api.request(
                    method,
                    f"{path.format(user_id=1, item_id=101, name='home', version=1)}?{query}",
                    json={"items": [104]},
                )
                schema = operation["responses"][str(answer.status_code)]["content"]["application/json"]["schema"]
                jsonschema.validate(answer.json(), schema | {"components": described["components"]})
    assert api.get("/v1/trending?n=0").json()["detail"].startswith("n: ")


def test_without_a_key_other_sites_pages_are_not_served(api):
    assert (
        api.post(
            "/v1/ratings", json={"user_id": 1, "item_id": 1}, headers={"Origin": "https://example.org"}
        ).status_code
        == 403
    )
    assert api.get("/v1/status", headers={"Host": "example.org"}).status_code == 403


def test_any_address_but_loopback_needs_a_key_and_a_key_guards_all_data(site):
    refused = site.cli("serve", "--host", "0.0.0.0")
    assert refused.status == 2 and "API key" in refused.err
    with (
        serving(site.set(api__key="s3cret", api__port=free_port()).settings) as address,
        httpx.Client(base_url=address) as api,
    ):
        assert [api.get(path).status_code for path in ("/v1/status", "/metrics", "/healthz", "/")] == [
            401,
            401,
            200,
            200,
        ]
        assert [
            api.get("/v1/trending", headers=each).status_code
            for each in ({"X-API-Key": "s3cret"}, {"Authorization": "Bearer s3cret"}, {"X-API-Key": "wrong"})
        ] == [200, 200, 401]
        assert "Cannot listen" in site.cli("serve").err


def test_openapi_describes_every_public_route_with_schemas_that_exist(api):
    described = api.get("/openapi.json").json()
    routes = {
        "/v1/users/{user_id}/recommendations",
        "/v1/items/{item_id}/similar",
        "/v1/trending",
        "/v1/recommendations",
        "/v1/ratings",
        "/v1/articles",
        "/v1/items",
        "/v1/rank",
        "/v1/users/{user_id}",
        "/v1/status",
        "/healthz",
        "/metrics",
    }
    assert routes <= described["paths"].keys()
    named = {part.partition('"')[0] for part in json.dumps(described).split("#/components/schemas/")[1:]}
    assert {"RatingEvent", "Recommendations"} <= named <= described["components"]["schemas"].keys()


def test_metrics_cover_lag_batch_time_rejects_staleness_and_drift(api, site, spark):
    site.commit([b"bad"])
    site.publish(example_events())
    site.cli("rebuild", "--check")
    lines = api.get("/metrics").text
    for expected in (
        'tandem_lag_events{log="ratings"} 21.0',
        'tandem_rejects_total{log="ratings"} 1.0',
        "tandem_drift 0.0",
        'tandem_batch_seconds{log="ratings"}',
        'tandem_staleness_seconds{log="ratings"}',
    ):
        assert expected in lines
