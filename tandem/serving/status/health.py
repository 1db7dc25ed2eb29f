"""The one state of health that the status, the metrics and the dashboard show. It needs nothing but the store."""

from typing import Any, get_args

from msgspec import Struct

from tandem.errors import UnreachableError
from tandem.schemas.times import format_time
from tandem.sources import KINDS
from tandem.store.base import Store
from tandem.store.commits import STREAM_RECORDS
from tandem.store.heartbeats import Heartbeat, read_heartbeats
from tandem.store.lease import CommitRecord
from tandem.store.owners import STREAMING_JOBS, Condition, StreamHealth

STATES: tuple[StreamHealth, ...] = get_args(StreamHealth)
STATE_WITHOUT_STORE: StreamHealth = "stalled"  # whatever the stream is doing then, it commits nothing


class Health(Struct, omit_defaults=True):
    state: StreamHealth
    cause: str | None
    since: str | None
    streams: "dict[str, Health]" = {}


def read_health(store: Store) -> Health:
    """That of the worst stream. The ratings must be streamed, and the others count only while they are."""
    found = zip(STREAM_RECORDS, read_heartbeats([record(store) for record in STREAM_RECORDS.values()]), strict=True)
    conditions = {kind: _condition(record, beat) for kind, (record, beat) in found if kind in KINDS or record.beat}
    streams = {
        kind: Health(each.state, each.cause or None, format_time(each.since) if each.since else None)
        for kind, each in conditions.items()
    }
    counted = [each for kind, each in streams.items() if kind == "ratings" or each.state != "stopped"]
    worst = max(counted, key=lambda each: STATES.index(each.state))
    return Health(worst.state, worst.cause, worst.since, streams)


def current_health(store: Store) -> Health:
    """The same, but with an answer even if the store gives none."""
    try:
        return read_health(store)
    except UnreachableError as error:
        return without_store(error)


def without_store(error: UnreachableError) -> Health:
    return Health(STATE_WITHOUT_STORE, str(error), None)


def _condition(record: CommitRecord[Any], heartbeat: Heartbeat) -> Condition:
    owner, last_beat = record.owner, 1000 * record.beat
    if owner is None or not (record.condition or owner.job in STREAMING_JOBS):  # a job may borrow a stream's lease
        if (last := record.outcome) is None:
            return Condition("stopped")
        is_mended = last.found_store_lost and getattr(record.state, "generation", True)
        return Condition("stopped", "" if is_mended else last.failure, last.ended)
    if heartbeat is Heartbeat.BEATING:
        return record.condition or Condition("live")  # a stream of format 1 does not say
    if heartbeat is Heartbeat.DEAD:
        return Condition("stopped", f"{owner}, was killed or crashed.", last_beat)
    if owner.is_here():
        return Condition("stalled", f"{owner}, is silent. It is frozen, or cannot reach the store.", last_beat)
    return Condition("stopped", f"{owner}, is silent. It was killed, is frozen, or cannot reach the store.", last_beat)
