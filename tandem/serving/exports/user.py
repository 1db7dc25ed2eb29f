"""All that the store holds on one user, for somebody who asks for their data."""

from typing import Any

from msgspec import Struct

from tandem.cooccurrence.vectors import UserVectors
from tandem.errors import MovedError
from tandem.model.index import UNKNOWN
from tandem.model.snapshot import Snapshot
from tandem.schemas.times import format_time
from tandem.schemas.user_layout import FORGET, TOMBSTONE
from tandem.serving.exports.impressions import impressions_of_user
from tandem.store.base import Store


class StoredEvent(Struct, omit_defaults=True):
    """As `POST /v1/ratings` takes it. An event with a type has no rating."""

    user_id: str
    timestamp: str
    op: str | None = None
    item_id: str | None = None
    type: str | None = None
    rating: float | None = None


class StoredLink(Struct):
    user_id: str
    other_id: str
    timestamp: str


class UserExport(Struct, omit_defaults=True):
    user_id: str
    events: list[StoredEvent]  # of the user and of their other ids, each id's newest first
    links: list[StoredLink]
    linked_since: str | None = None  # if this id belongs to a user. Who that is, is no business of the next visitor's
    impressions: list[dict[str, Any]] = []  # the measured lists, as `tandem export impressions` has them


def export_user(store: Store, user_id: str, snapshot: Snapshot) -> UserExport:
    links, ids, since = [], [user_id], None
    if snapshot.links:
        for other_id, time in snapshot.links.linked(ids).get(user_id, {}).items():
            links.append(StoredLink(user_id, other_id, format_time(time)))
            ids.append(other_id)
        if (own := snapshot.links.owners([user_id]).get(user_id)) and own.owner:
            since = format_time(own.time)
    rows = snapshot.users.read_each(ids) if snapshot.users else []
    events = [event for row in rows for event in _events(row, snapshot)]
    return UserExport(user_id, events, links, since, impressions_of_user(store, snapshot.index, ids))


def _events(row: UserVectors, snapshot: Snapshot) -> list[StoredEvent]:
    entries, types = row.standing().entries, dict(enumerate(snapshot.generation.parameters.types, 1))
    items = snapshot.statistics.item_of.take(entries["item"], mode="clip")
    if ((items == UNKNOWN) & (entries["item"] != FORGET)).any():
        raise MovedError("The user's latest events are still being stored. Try again.")
    events = []
    for item, (stored_as, time, rating, code) in zip(
        snapshot.index.names(items), entries[["item", "time", "rating", "type"]].tolist(), strict=True
    ):
        if stored_as == FORGET:
            events.append(StoredEvent(row.ids[0], format_time(time), "forget"))
        elif rating == TOMBSTONE:
            events.append(StoredEvent(row.ids[0], format_time(time), "delete", item, types.get(code)))
        else:
            events.append(
                StoredEvent(row.ids[0], format_time(time), None, item, types.get(code), None if code else rating)
            )
    return events
