"""The HTTP API: its routes put together, and how a failure is answered. Its JSON is the same as the commands print."""

import contextlib
import gc
import sys
import threading
from collections.abc import AsyncIterator, Mapping
from typing import cast

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.requests import ClientDisconnect

from tandem.errors import InputError, TandemError
from tandem.model.follower import POLL_SECONDS
from tandem.numeric.tiered import compile_loops
from tandem.serving.access import caller_of
from tandem.serving.experiments import Experiments
from tandem.serving.guards import add_guards
from tandem.serving.openapi import COMPONENTS
from tandem.serving.placements import PlacementEditor
from tandem.serving.reader import Reader
from tandem.serving.routes.dashboard import add_dashboard
from tandem.serving.routes.lists import add_lists
from tandem.serving.routes.lookups import add_lookups
from tandem.serving.routes.operations import add_operations
from tandem.serving.routes.placements import add_placements
from tandem.serving.routes.results import add_results
from tandem.serving.routes.writes import add_writes
from tandem.serving.status.requests import watch_snapshot
from tandem.serving.timely_store import TimelyStore
from tandem.settings import Settings
from tandem.sources import Kind
from tandem.sources.base import Source
from tandem.store import open_store
from tandem.store.base import Store

SWITCH_SECONDS = 0.0005  # how soon the follower lets a request have the interpreter. Python's default is 5 ms


class _AnyId(PathConvertor):
    """Routes see the path decoded, so an id may hold a slash or a line break."""

    regex = r"[\s\S]+"


register_url_convertor("id", _AnyId())


def create_app(settings: Settings, sources: Mapping[Kind, Source]) -> FastAPI:
    store = open_store(settings)
    reader = Reader(settings, POLL_SECONDS, cast(Store, TimelyStore(store)) if settings.hbase.host else store)

    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        sys.setswitchinterval(SWITCH_SECONDS)
        gc.freeze()  # or each full collection would stop all requests to go through every library's objects
        watch_snapshot(lambda: reader.follower.age)
        stop = threading.Event()
        (compiling := threading.Thread(target=compile_loops, args=[stop], name="compiler")).start()
        with reader.serving():
            yield
        stop.set()
        compiling.join()

    app = FastAPI(title="Tandem", version="1", docs_url=None, redoc_url=None, lifespan=lifespan)
    add_lists(app, reader, settings.api.deadline_seconds)
    add_placements(app, PlacementEditor(settings, reader))
    add_lookups(app, reader.follower)
    add_results(app, settings, sources, Experiments(settings, reader.components))
    add_writes(app, settings, sources)
    add_operations(app, settings, sources)
    add_dashboard(app, store, reader)
    add_guards(app, settings.api)

    @app.exception_handler(TandemError)
    async def explain(request: Request, error: TandemError) -> Response:
        if isinstance(error, InputError):
            return JSONResponse({"detail": str(error)}, 422)
        # The cause names the site's servers and files.
        detail = "The service cannot answer now. Try again." if caller_of(request).is_browser else str(error)
        return JSONResponse({"detail": detail}, 503, {"Retry-After": "1"})

    @app.exception_handler(RequestValidationError)
    async def explain_parameters(_: Request, error: RequestValidationError) -> Response:
        return JSONResponse({"detail": " ".join(f"{each['loc'][-1]}: {each['msg']}." for each in error.errors())}, 422)

    @app.exception_handler(ClientDisconnect)
    async def pass_over(_: Request, __: ClientDisconnect) -> Response:
        """Nothing of a half-sent body was used, and nobody is left to tell."""
        return Response(status_code=400)

    app.openapi()["components"] = COMPONENTS
    return app
