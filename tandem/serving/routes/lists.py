"""The routes that give lists. All of them take the same parameters."""

from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec
from fastapi import FastAPI, Request, Response

from tandem.errors import InputError
from tandem.ranking.answers import Page, Recommendations, Similar
from tandem.ranking.query import MAX_LIST, Kind, Query
from tandem.schemas.rules import NO_FILTERS, RULES, Filters, as_texts
from tandem.serving.access import caller_of, user_of_list
from tandem.serving.guards import read_body
from tandem.serving.openapi import add_described, documented
from tandem.serving.pages import make_page, make_preview
from tandem.serving.placements import placement_of
from tandem.serving.reader import Reader, shown
from tandem.serving.routes.bodies import JSON, decode
from tandem.serving.routes.parameters import PageParameters, PreviewParameters, parameters_of
from tandem.serving.status.requests import record_list
from tandem.serving.tasks import Tasks

COMMON = frozenset({*RULES, "n", "offset", "placement", "measure", "explain", "user_id"})


class _Route(NamedTuple):
    kind: Kind  # which is also the placement of a list that names none
    path: str
    accepted: frozenset[str]
    summary: str


ROUTES = [
    _Route(
        "recommendations",
        "/v1/users/{user_id:id}/recommendations",
        COMMON | {"scoring"},
        "What the user is likely to take next. An unknown user gets what is trending.",
    ),
    _Route("guest", "/v1/recommendations", COMMON | {"scoring", "items"}, "For a guest who has looked at some items."),
    _Route(
        "rank",
        "/v1/rank",
        COMMON | {"scoring", "items"},
        "Orders the caller's own candidates, and returns them all. Those that the rules leave out come last.",
    ),
    _Route("similar", "/v1/items/{item_id:id}/similar", COMMON | {"by"}, "The items most like an item."),
    _Route("trending", "/v1/trending", COMMON, "The items that are most in demand now."),
]


OF_PAGE = frozenset({*RULES, "n", "measure", "explain", "user_id", "items", "placements"}) - {"cursor"}
OF_PREVIEW = OF_PAGE - {"placements", "measure"} | {"draft"}


def add_lists(app: FastAPI, reader: Reader, deadline_seconds: float) -> None:
    tasks = Tasks(deadline_seconds)

    async def respond(make: Callable[[], Recommendations | Similar | Page], warnings: list[str]) -> Response:
        answer = await tasks.run(make)
        answer.warnings += warnings
        return Response(msgspec.json.encode(answer), media_type=JSON)

    def add(route: _Route) -> None:
        has_body = "items" in route.accepted

        async def endpoint(request: Request) -> Response:
            body = decode(await read_body(request), dict[str, Any]) if has_body else {}
            given, warnings = parameters_of(request, body, route.accepted)
            query = _of_list(request, route, given)
            placement, record = given.get("placement") or None, given.get("measure", True)

            def make() -> Recommendations | Similar:
                return _counted(reader.answer(query, placement, label=route.kind, record=record), query)

            return await respond(make, warnings)

        answer = Similar if route.kind == "similar" else Recommendations
        add_described(app, route.path, endpoint, route.summary, answer, route.accepted)

    for each in ROUTES:
        add(each)

    @app.post("/v1/page", **documented(Page, PageParameters))
    async def page(request: Request) -> Response:
        """A list for each of some placements, with no item twice."""
        body = decode(await read_body(request), dict[str, Any])
        given, warnings = parameters_of(request, body, OF_PAGE, PageParameters)
        query, names, record = _of_page(request, given), given.get("placements", []), given.get("measure", True)

        def make() -> Page:
            return Page([_counted(answer, own) for own, answer in make_page(reader, query, names, record=record)])

        return await respond(make, warnings)

    @app.post("/v1/preview", **documented(Recommendations, PreviewParameters))
    async def preview(request: Request) -> Response:
        """The row that a placement would give if it were saved. It is neither measured nor in an experiment."""
        body = decode(await read_body(request), dict[str, Any])
        given, warnings = parameters_of(request, body, OF_PREVIEW, PreviewParameters)
        query, draft = _of_page(request, given), placement_of(given.get("draft", {}))
        return await respond(lambda: shown(make_preview(reader, query, draft), query), warnings)


def _of_list(request: Request, route: _Route, given: dict[str, Any]) -> Query:
    path = request.path_params
    user_id = path.get("user_id", given.get("user_id"))
    if str(given.get("user_id", user_id)) != str(user_id):
        raise InputError("user_id names another user than the path does.")
    if "items" in route.accepted and "items" not in given:
        raise InputError('The body needs the ids, as in {"items": ["101", "102"]}.')
    ids = tuple(map(str, given.get("items", ()))) + ((path["item_id"],) if "item_id" in path else ())
    return _query(request, route.kind, given, user_id, tuple(dict.fromkeys(ids)) if route.kind == "rank" else ids)


def _of_page(request: Request, given: dict[str, Any]) -> Query:
    given["item"] = (*given.get("items", ()), *as_texts(given.get("item", ()), "item"))
    return _query(request, "recommendations", given, given.get("user_id"), ())


def _query(
    request: Request, kind: Kind, given: dict[str, Any], user_id: str | int | None, ids: tuple[str, ...]
) -> Query:
    rules = {name: given[name] for name in given.keys() & RULES}
    return Query(
        kind,
        given.get("n", MAX_LIST if kind == "rank" else 10),
        given.get("offset", 0),
        Filters(**rules) if rules else NO_FILTERS,
        user_of_list(caller := caller_of(request), user_id, given),
        ids,
        given.get("scoring"),
        by=given.get("by"),
        explain=given.get("explain", False),
        has_n="n" in given,
        is_for_browser=caller.is_browser,
    )


def _counted(answer: Recommendations | Similar, query: Query) -> Recommendations | Similar:
    record_list(query.kind, empty=not answer.items, fallback=answer.fallback, stages=answer.stages or {})
    return shown(answer, query)
