"""The routes for whoever runs Tandem: status, health and metrics."""

import asyncio
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from fastapi import FastAPI, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from tandem.serving.openapi import KEYED, documented
from tandem.serving.routes.bodies import as_json
from tandem.serving.status.metrics import PipelineMetrics
from tandem.serving.status.pipeline import read_status
from tandem.serving.status.requests import RequestMetrics, recent_requests
from tandem.settings import Settings
from tandem.sources import Kind
from tandem.sources.base import Source
from tandem.store import open_store
from tandem.store.lost import refuse_lost_store

STATUS_THREADS = 32


def add_operations(app: FastAPI, settings: Settings, sources: Mapping[Kind, Source]) -> None:
    store, registry = open_store(settings), CollectorRegistry()
    registry.register(PipelineMetrics(settings, sources))
    registry.register(RequestMetrics())
    # The status and the metrics ask Kafka for the lag. While it is down, they must not take the threads of the lists.
    watchers = ThreadPoolExecutor(STATUS_THREADS, "status")

    @app.get("/v1/status", **documented(dict[str, Any]))
    async def status() -> Response:
        """The same as `tandem status --json`."""
        return as_json(await asyncio.wrap_future(watchers.submit(read_status, settings, sources)))

    @app.get("/metrics", response_class=Response, openapi_extra=KEYED)
    async def metrics() -> Response:
        """For Prometheus."""
        text = await asyncio.wrap_future(watchers.submit(generate_latest, registry))
        return Response(text, media_type=CONTENT_TYPE_LATEST)

    @app.get("/v1/dashboard/requests", include_in_schema=False)
    def requests() -> Response:
        return as_json(recent_requests())

    @app.head("/healthz", include_in_schema=False)
    @app.get("/healthz")
    def health() -> Response:
        """Whether the store answers, and is not lost."""
        refuse_lost_store(settings, store)
        return JSONResponse({"status": "ok"})
