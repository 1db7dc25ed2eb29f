"""The API and the dashboard, listening: on a thread of this process, or in uvicorn's worker processes."""

import contextlib
import functools
import logging
import multiprocessing
import os
import pickle
import shutil
import signal
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from multiprocessing import resource_tracker
from pathlib import Path
from typing import cast

import uvicorn
from starlette.types import ASGIApp
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors.multiprocess import SIGNALS, Multiprocess

from tandem.errors import InputError, TandemError
from tandem.serving.guards import is_loopback
from tandem.serving.status.requests import CountRequests, start_counting
from tandem.settings import Settings
from tandem.sources import open_source, streamed_kinds

log = logging.getLogger(__name__)

# A load balancer reuses a connection that has been idle for a minute, and some for ten. If the server closed it first,
# a request that was just being sent would fail.
KEEP_ALIVE_SECONDS = 620
STOP_SECONDS = 5  # for the requests that are under way
FROZEN_SECONDS = 60  # before a silent worker is replaced. A new one is silent while it loads, on a busy machine too.
FAILURE_FILE = "failure.pickle"


@contextlib.contextmanager
def serving(settings: Settings, stop: threading.Event | None = None) -> Iterator[str]:
    """Serve on a thread until the block ends, and yield the address. If the server fails, `stop` is set."""
    with _listen(settings) as listener, contextlib.ExitStack() as stack:
        stack.callback((ended := threading.Event()).set)
        start_counting(ended)
        app = _create_app(settings, stack)
        server = uvicorn.Server(_config(lambda: app, workers=1))
        address = _announce(settings, listener.getsockname()[1])
        (thread := _Serving(functools.partial(server.run, [listener]), stop or ended)).start()
        try:
            yield address
            thread.raise_if_ended()
        finally:
            server.should_exit = True
            thread.join()


@contextlib.contextmanager
def serving_in_workers(
    settings: Settings, count: int, stop: threading.Event, prepare: Callable[[], None]
) -> Iterator[str]:
    """The same in `count` processes, each of which first calls `prepare`. Only the main thread may call this.

    A worker that dies or freezes is replaced. One that cannot start sets `stop`, and its error is raised here.
    """
    os.environ["PYTHONSAFEPATH"] = "1"  # or a new interpreter would import the working folder's files
    with _listen(settings) as listener, tempfile.TemporaryDirectory(prefix="tandem-api-") as folder:
        address = listener.getsockname()[:2]
        if count > 1:
            listener.close()  # It has shown that no other server has the port, which the workers would have joined.
        handlers = {number: signal.getsignal(number) for number in SIGNALS}
        create_app = functools.partial(_start_worker, settings, Path(folder), prepare)
        sockets = [cast(socket.socket, _OwnSocket(address)) if count > 1 else listener]
        workers = Multiprocess(_config(create_app, count), sockets)
        for number, handler in handlers.items():  # uvicorn has taken the signals, but the stream needs them too
            signal.signal(number, handler)

        def supervise() -> None:
            # A terminal sends Ctrl-C to the workers too, and one that was loading would print a stack trace. They
            # inherit this thread's mask, which starting the resource tracker would clear again.
            resource_tracker.ensure_running()
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            workers.run()

        (thread := _Serving(supervise, stop)).start()
        try:
            while count > 1 and len(list(Path(folder).glob("*.listening"))) < count and not stop.wait(0.05):
                pass
            yield _announce(settings, address[1])
            if (failure := Path(folder, FAILURE_FILE)).exists():
                raise pickle.loads(failure.read_bytes())
            thread.raise_if_ended()
        finally:
            workers.should_exit.set()
            thread.join(2 * STOP_SECONDS)
            for worker in workers.processes:
                worker.kill()


class _OwnSocket:
    """Becomes a new socket in each worker that it is sent to, and the system deals the connections out among those.

    On one socket, the first worker to wake takes all of a load balancer's connections, and keeps them.
    """

    def __init__(self, address: tuple[str, int]) -> None:
        self._address = address

    def __reduce__(self) -> tuple[Callable[..., socket.socket], tuple[str, int, bool]]:
        return _bind, (*self._address, True)


def _start_worker(settings: Settings, folder: Path, prepare: Callable[[], None]) -> ASGIApp:
    """Runs in a new worker, whose sources stay open until it ends."""
    threading.Thread(target=_end_with_parent, args=[folder], daemon=True).start()
    try:
        (folder / f"{os.getpid()}.listening").touch()
        prepare()
        start_counting(threading.Event(), folder)
        return _create_app(settings, contextlib.ExitStack())
    except TandemError as error:
        (own := folder / str(os.getpid())).write_bytes(pickle.dumps(error))
        own.replace(folder / FAILURE_FILE)
    except Exception:
        log.exception("The API cannot start")
    # After any other status uvicorn would start it again and again. After a slow exit it would wait for a sign of life.
    os._exit(STARTUP_FAILURE)


def _end_with_parent(folder: Path) -> None:
    """uvicorn's workers would outlive a parent that is killed, and keep its port."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    shutil.rmtree(folder, ignore_errors=True)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(2 * STOP_SECONDS)
    os._exit(1)


def _create_app(settings: Settings, stack: contextlib.ExitStack) -> ASGIApp:
    from tandem.serving.api import create_app  # The workers' parent need not load it.

    kinds = streamed_kinds(settings)
    sources = {kind: stack.enter_context(contextlib.closing(open_source(settings, kind))) for kind in kinds}
    return CountRequests(create_app(settings, sources))


def _config(create_app: Callable[[], ASGIApp], workers: int) -> uvicorn.Config:
    return uvicorn.Config(
        create_app,
        factory=True,
        workers=workers,
        lifespan="on",
        log_level="warning",
        access_log=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=STOP_SECONDS,
        timeout_worker_healthcheck=FROZEN_SECONDS,
    )


class _Serving(threading.Thread):
    """Sets `stop` when it ends, so that nothing runs on beside a server that has failed."""

    def __init__(self, serve: Callable[[], None], stop: threading.Event) -> None:
        super().__init__(name="api", daemon=True)
        self._serve, self._stopping, self._has_ended = serve, stop, False

    def run(self) -> None:
        try:
            self._serve()
        finally:
            self._has_ended = True
            self._stopping.set()

    def raise_if_ended(self) -> None:
        if self._has_ended:
            raise TandemError("The API has failed. The lines above say why.")


def _listen(settings: Settings) -> socket.socket:
    host, port = settings.api.host, settings.api.port
    if not is_loopback(host) and not settings.api.has_keys:
        raise InputError(f"Listening on {host} needs an API key. Set TANDEM_API__KEY.")
    return _bind(host, port)


def _bind(host: str, port: int, shared: bool = False) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, reuse_port=shared)
    except OSError as error:
        cause = str(error.strerror or error).partition(" (")[0]
        raise TandemError(f"Cannot listen on {host}:{port}: {cause}.") from None


def _announce(settings: Settings, port: int) -> str:
    host = settings.api.host
    address = f"http://{f'[{host}]' if ':' in host else host}:{port}"
    log.info("The dashboard and the API are at %s", address)
    return address
