"""The dashboard's files, and the routes that only it calls. These are no part of the public interface."""

import functools
import time
from pathlib import Path
from typing import Annotated

from fastapi import FastAPI, Query, Request, Response
from fastapi.responses import FileResponse
from msgspec import Meta, Struct
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from tandem.serving.guards import read_body
from tandem.serving.reader import Reader
from tandem.serving.routes.bodies import MAX_ELEMENTS, answer, as_json, decode
from tandem.serving.site_outline import attribute_values, site_outline
from tandem.serving.status.health import current_health
from tandem.serving.tiles import tiles
from tandem.serving.tried_events import TriedEvents, list_after
from tandem.sources import Kind
from tandem.store.base import Store
from tandem.store.samples import recent_samples

FILES = Path(__file__).parents[1] / "dashboard"
HEADERS = {
    # Only the catalogue's pictures come from elsewhere, and their hosts are not told where the dashboard is.
    "Content-Security-Policy": "default-src 'self'; img-src * data:; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # so that after an upgrade no browser mixes old modules with new ones
}


class _Items(Struct):
    items: Annotated[list[str], Meta(max_length=MAX_ELEMENTS)]


class _Files(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(HEADERS)
        return response


def add_dashboard(app: FastAPI, store: Store, reader: Reader) -> None:
    follower = reader.follower

    @app.get("/v1/dashboard/health", include_in_schema=False)
    async def health() -> Response:
        """Unlike the whole status, this never waits for Kafka."""
        return await answer(current_health, store)

    @app.get("/v1/dashboard/activity", include_in_schema=False)
    def activity(
        stream: Kind = "ratings",
        minutes: Annotated[int, Query(ge=1, le=60)] = 60,
        after: Annotated[float, Query(allow_inf_nan=False)] = 0,
    ) -> Response:
        samples = recent_samples(store, stream, max(after, time.time() - 60 * minutes))
        return as_json({"now": time.time(), "samples": samples})

    @app.get("/v1/dashboard/site", include_in_schema=False)
    async def site() -> Response:
        return await answer(follower.read, site_outline)

    @app.get("/v1/dashboard/values", include_in_schema=False)
    async def values(attribute: str, q: str = "") -> Response:
        return await answer(follower.read, functools.partial(attribute_values, attribute, q))

    @app.post("/v1/dashboard/items", include_in_schema=False)
    async def items(request: Request) -> Response:
        ids = decode(await read_body(request), _Items).items
        return await answer(follower.read, functools.partial(tiles, ids))

    @app.post("/v1/dashboard/tried", include_in_schema=False)
    async def tried(request: Request) -> Response:
        return await answer(list_after, reader, decode(await read_body(request), TriedEvents))

    @app.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
    async def page() -> Response:
        return FileResponse(FILES / "index.html", headers=HEADERS)

    app.mount("/dashboard", _Files(directory=FILES, follow_symlink=True))
