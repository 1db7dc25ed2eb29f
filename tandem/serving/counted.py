"""How far the results have been counted. While a stream is stopped or behind, lists would look unclicked."""

import contextlib
from collections.abc import Mapping

from tandem.errors import TandemError
from tandem.serving.status.health import read_health
from tandem.settings import Settings
from tandem.sources import Kind, open_source
from tandem.sources.base import Source
from tandem.store.base import Store
from tandem.store.commits import STREAM_RECORDS

KINDS: tuple[Kind, ...] = ("ratings", "lists")


def current_streams(settings: Settings, store: Store, sources: Mapping[Kind, Source] = {}) -> dict[Kind, str]:
    """Of the ratings and the lists, the state of each stream that has nothing waiting, or that is live."""
    states = {kind: each.state for kind, each in read_health(store).streams.items()}
    current: dict[Kind, str] = {}
    for kind in KINDS:
        state = states.get(kind, "stopped")
        if state == "live" or (state in ("stopped", "starting") and _has_read_all(settings, store, kind, sources)):
            current[kind] = state
    return current


def _has_read_all(settings: Settings, store: Store, kind: Kind, sources: Mapping[Kind, Source]) -> bool:
    with contextlib.suppress(TandemError), contextlib.ExitStack() as stack:
        source = sources.get(kind) or stack.enter_context(contextlib.closing(open_source(settings, kind)))
        return not source.offset_range().lag(STREAM_RECORDS[kind](store).read().state.position)
    return False
