"""`tandem export impressions`: the served lists as a Parquet file."""

import itertools
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from tandem.errors import InputError
from tandem.model.follower import Follower
from tandem.schemas.measuring import (
    EVENTS,
    REFUNDS,
    VALUE,
    user_key,
)
from tandem.serving.exports.impressions import rows_of
from tandem.settings import Settings
from tandem.spark.journal_events import read_kept_events
from tandem.store.measures import MeasuresTable

LISTS_PER_GROUP = 50_000
_OUTCOME = pa.struct({"item_id": pa.string(), "position": pa.int32(), EVENTS: pa.int64(), VALUE: pa.float64()})
IMPRESSIONS = pa.schema(
    {
        "request_id": pa.string(),
        "time": pa.timestamp("us", "UTC"),
        "user_id": pa.string(),
        "user_key": pa.string(),
        "experiment": pa.string(),
        "variant": pa.string(),
        "placement": pa.string(),
        "items": pa.list_(pa.string()),
        "clicked": pa.bool_(),
        "named_click": pa.bool_(),
        "orders": pa.int64(),
        VALUE: pa.float64(),
        REFUNDS: pa.float64(),
        "types": pa.map_(pa.string(), pa.int64()),
        "outcomes": pa.list_(_OUTCOME),
    }
)


def export_impressions(settings: Settings, folder: Path) -> int:
    """A row for each list that is kept. Returns their number."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder.")
    follower = Follower(settings)
    table = MeasuresTable(follower.store)
    if not (settings.measure.enabled or table.totals()):
        raise InputError("No list has been recorded. To begin, put `enabled = true` under `[measure]` in tandem.toml.")
    with read_kept_events(settings, follower.store) as tables:
        ids = (each for events in tables for each in events["user"].unique().to_pylist())
        users = {user_key(each): each for each in ids}
    rows, count = rows_of(table, follower.follow().snapshot.index, table.all_lists(), users), 0
    folder.mkdir(parents=True, exist_ok=True)
    unfinished = folder / "_impressions.parquet"  # Readers of a folder pass over such a name.
    with pq.ParquetWriter(unfinished, IMPRESSIONS) as writer:
        while some := list(itertools.islice(rows, LISTS_PER_GROUP)):
            writer.write_table(pa.Table.from_pylist(some, IMPRESSIONS))
            count += len(some)
    unfinished.rename(folder / "impressions.parquet")
    return count
