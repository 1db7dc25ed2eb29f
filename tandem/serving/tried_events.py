"""A user's list as it would be after some more events. Nothing is stored, and the list is not measured."""

import time
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from tandem.cooccurrence.vectors import UserVectors
from tandem.errors import InputError
from tandem.model.histories import History
from tandem.model.snapshot import Snapshot
from tandem.ranking.answers import Recommendations, Similar
from tandem.ranking.query import Query
from tandem.schemas.events import MAX_RATING
from tandem.schemas.times import SECOND
from tandem.schemas.user_layout import ENTRY, NO_TYPE
from tandem.serving.reader import Reader, Viewer, shown

MOST_EVENTS = 50


class TriedEvent(Struct, forbid_unknown_fields=True):
    item_id: str
    type: str | None = None
    rating: Annotated[float, Meta(ge=-MAX_RATING, le=MAX_RATING)] = 1  # of an event without a type


class TriedEvents(Struct, forbid_unknown_fields=True):
    user_id: Annotated[str, Meta(min_length=1)]
    events: list[TriedEvent]  # the latest last
    placement: str | None = None


def list_after(reader: Reader, tried: TriedEvents) -> Recommendations | Similar:
    if len(tried.events) > MOST_EVENTS:
        raise InputError(f"At most {MOST_EVENTS} events can be tried at once.")
    query = Query("recommendations", user_id=tried.user_id, has_n=False)
    history = reader.follower.read(
        lambda snapshot: with_events(snapshot, Viewer(snapshot, tried.user_id).history, tried.events)
    )
    answer = reader.answer(query, tried.placement, label=query.kind, record=False, history=history)
    return shown(answer, query)


def with_events(snapshot: Snapshot, history: History, events: Sequence[TriedEvent]) -> History:
    """The history that the stream would store if the events came now, a second apart."""
    items = snapshot.index.find([each.item_id for each in events])
    weights = {name: (code, weight) for code, (name, weight) in enumerate(snapshot.generation.parameters.weights, 1)}
    old, new = np.zeros(len(history.events.items), ENTRY), np.zeros(len(events), ENTRY)
    old["item"], old["time"], old["rating"], old["type"] = history.events
    first = max(time.time_ns() // 1000 - SECOND * len(events), int(old["time"].max(initial=0)))
    new["item"], new["time"] = items, first + SECOND * np.arange(1, len(events) + 1)
    for at, (event, is_known) in enumerate(zip(events, snapshot.are_known(items), strict=True)):
        if not is_known:
            raise InputError(f"The item {event.item_id[:100]} is not known, so no event on it can be tried.")
        if event.type is not None and event.type not in weights:
            raise InputError(f"The type {event.type[:100]} has no weight in the setting events.weights.")
        new["type"][at], new["rating"][at] = (NO_TYPE, event.rating) if event.type is None else weights[event.type]
    entries = np.concatenate([new[::-1], old])
    vectors = UserVectors([""], np.zeros(1, np.int64), np.array([0, len(entries)]), entries)
    return History.of(vectors, np.arange(entries["item"].max(initial=0) + 1))
