"""The routes that look something up: a user's history, an item's facts, and items by title."""

import functools
from typing import Annotated

from fastapi import FastAPI, Query, Request, Response

from tandem.errors import InputError
from tandem.model.follower import Follower
from tandem.ranking.answers import Matches
from tandem.ranking.query import MAX_LIST
from tandem.schemas.rules import Filters
from tandem.serving.access import caller_of
from tandem.serving.exports.user import UserExport, export_user
from tandem.serving.lookups import History, ItemFacts, item_facts, user_history
from tandem.serving.openapi import add_described, documented
from tandem.serving.routes.bodies import answer
from tandem.serving.routes.parameters import parameters_of
from tandem.serving.search import SEARCH_RULES, search

Count = Annotated[int, Query(ge=1, le=MAX_LIST, description="How many.")]
Offset = Annotated[int, Query(ge=0, description="Skip this many, for paging.")]

OF_SEARCH = frozenset({"q", "n", "offset", *SEARCH_RULES})


def add_lookups(app: FastAPI, follower: Follower) -> None:
    @app.get("/v1/users/{user_id:id}/ratings", **documented(History))
    async def history(user_id: str, n: Count = 10, offset: Offset = 0) -> Response:
        """The user's latest ratings."""
        return await answer(follower.read, functools.partial(user_history, user_id, n, offset))

    @app.get("/v1/users/{user_id:id}/export", **documented(UserExport))
    async def export(user_id: str) -> Response:
        """All that the store holds on the user."""
        return await answer(follower.read, functools.partial(export_user, follower.store, user_id))

    @app.get("/v1/items/{item_id:id}/facts", **documented(ItemFacts))
    async def facts(item_id: str) -> Response:
        """All that is known of an item."""
        return await answer(follower.read, functools.partial(item_facts, item_id))

    async def by_title(request: Request) -> Response:
        given, warnings = parameters_of(request, {}, OF_SEARCH)
        words, n, offset = given.pop("q", None), given.pop("n", 10), given.pop("offset", 0)
        if words is None:
            raise InputError("q: Give some words of the title.")

        def find() -> Matches:
            found = follower.read(lambda snapshot: search(snapshot, words, n, offset, Filters(**given)))
            # A search's own warnings would tell a browser which values the items under embargo have.
            return Matches(found.items, warnings if caller_of(request).is_browser else found.warnings + warnings)

        return await answer(find)

    add_described(app, "/v1/items", by_title, "Finds items and articles by title.", Matches, OF_SEARCH)
