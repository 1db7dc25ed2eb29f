"""Who may call the API, and how much they may send."""

import functools
import ipaddress
from collections.abc import Sequence
from urllib.parse import unquote_to_bytes

from fastapi import FastAPI
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import BaseRoute, Match
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from tandem.serving.access import OPEN, check_route
from tandem.serving.credentials import ADMIN, Caller, Credentials
from tandem.settings.api import Api

MAX_BODY_BYTES = 2 << 20
PREFLIGHT_SECONDS = 7200  # the longest that Chromium keeps a preflight's answer


@functools.lru_cache(16)
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def add_guards(app: FastAPI, settings: Api) -> None:
    app.add_middleware(Guard, settings=settings, routes=app.routes)
    if settings.allowed_origins:  # It goes around the guard, so that a page can read a refusal too.
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.allowed_origins,
            allow_methods=["GET", "POST"],
            allow_headers=["Authorization", "X-API-Key"],
            expose_headers=["Retry-After"],
            max_age=PREFLIGHT_SECONDS,
        )


class Guard:
    """With keys, a route needs one that is good for it. Without any, only this machine's own pages are served."""

    def __init__(self, app: ASGIApp, settings: Api, routes: Sequence[BaseRoute]) -> None:
        self._app = app
        self._routes = routes
        self._credentials = Credentials(settings) if settings.has_keys else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http":
            try:
                scope["caller"] = self._admitted(scope, Headers(scope=scope))
                _check_spelling(scope["raw_path"])
            except HTTPException as refusal:
                app = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
        elif scope["type"] == "websocket":
            app = WebSocketClose()
        await app(scope, receive, send)

    def _admitted(self, scope: Scope, headers: Headers) -> Caller:
        if not self._credentials:
            _check_own_machine(headers)
            return ADMIN
        if (path := self._route_of(scope)) in OPEN:
            return Caller("public")
        given = headers.get("x-api-key") or headers.get("authorization", "").partition(" ")[2]
        if (caller := self._credentials.identify(given.encode("latin-1"))) is not ADMIN:
            check_route(caller, scope["method"], path)
        return caller

    def _route_of(self, scope: Scope) -> str:
        """The pattern of the route that will answer. An id may hold slashes, so the path itself cannot tell."""
        found = next((each for each in self._routes if each.matches(scope)[0] == Match.FULL), None)
        return getattr(found, "path", "")


def _check_own_machine(headers: Headers) -> None:
    host = headers.get("host", "localhost")
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    if not is_loopback(name) or headers.get("origin", f"//{host}").partition("//")[2] != host:
        raise HTTPException(403, "Without an API key, only requests from this machine's own pages are served.")


def _check_spelling(raw_path: bytes) -> None:
    """The server replaces bytes that are not UTF-8, which would turn an id into another one."""
    try:
        unquote_to_bytes(raw_path).decode()
    except UnicodeDecodeError:
        raise HTTPException(422, "The path is not UTF-8. Percent-encode an id's UTF-8, as in caf%C3%A9.") from None


async def read_body(request: Request) -> bytes:
    too_large = HTTPException(413, f"The body is over {MAX_BODY_BYTES:,} bytes.")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > MAX_BODY_BYTES:
            raise too_large
    return bytes(body)
