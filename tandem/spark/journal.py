"""The journal of rating events, from which all ratings state can be made again.

An entry is the Parquet file `<name>_<name of the entry before>.parquet`, whose metadata holds the log's position.
A large entry's events are in a folder of part files beside it, written first. Following the names back from a
committed entry gives exactly the committed events; a file that was never claimed is on no such path.

One file can stand in for several. A merge has the name of the last and points to the entry before the first. A
compaction stands in for all entries up to its name.
"""

import time
import uuid
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
from msgspec.structs import replace
from pyspark.sql.pandas.types import from_arrow_schema

from tandem.errors import TandemError
from tandem.schemas.journal import RATINGS
from tandem.schemas.parameters import NO_HORIZON
from tandem.schemas.position import Position
from tandem.schemas.versions import FORMAT, check_format
from tandem.settings import Settings
from tandem.spark.batches import Batch, InProcess, OnExecutors
from tandem.spark.folders import open_folder, read_all, write_parquet
from tandem.spark.session import events_session

FIRST = "first"  # in place of the entry before: this one begins the journal, or is a compaction of all up to it
LABEL = b"tandem"
FEWEST_TO_MERGE, MOST_TO_MERGE = 32, 256
LARGEST_MERGE_BYTES = 8 << 20
# The journal is always read whole, so statistics are of no use. Times hardly repeat, so neither is their dictionary.
PARQUET_OPTIONS = {
    f"parquet.{name}": "false"
    for name in ("column.statistics.enabled", "size.statistics.enabled", "enable.dictionary#time")
}


class Entry(NamedTuple):
    name: str
    previous: str

    @staticmethod
    def after(previous: str, epoch: int) -> "Entry":
        return Entry(f"{epoch:013}-{uuid.uuid4().hex[:8]}", previous or FIRST)

    @staticmethod
    def compacting(name: str) -> "Entry":
        return Entry(name, f"{FIRST}-{time.time_ns()}")

    @property
    def epoch(self) -> int:
        return int(self.name.partition("-")[0])

    @property
    def is_compaction(self) -> bool:
        return self.previous.startswith(f"{FIRST}-")

    @property
    def file(self) -> str:
        return f"{self.name}_{self.previous}.parquet"

    @property
    def parts(self) -> str:
        return f"{self.name}_{self.previous}.parts"


class Label(msgspec.Struct, frozen=True):
    position: Position
    horizon: int = NO_HORIZON
    format: int = FORMAT


class Journal:
    def __init__(self, settings: Settings) -> None:
        self.folder = open_folder(settings, settings.location(settings.stream.journal, "journal"))
        self._settings = settings

    def write(self, entry: Entry, events: Batch, label: Label) -> Batch:
        """Returns the same events, now safe to read more than once."""
        if isinstance(events, OnExecutors):
            table, events = RATINGS.empty_table(), self.write_parts(entry, events)
        else:
            table = events.collect()
        self.publish(entry, table, label)
        return events

    def write_parts(self, entry: Entry, events: OnExecutors) -> OnExecutors:
        events.frame.write.mode("overwrite").options(**PARQUET_OPTIONS).parquet((self.folder / entry.parts).uri)
        return self._on_executors([entry.parts], events.rows)

    def publish(self, entry: Entry, events: pa.Table, label: Label) -> None:
        write_parquet(self.folder, entry.file, events.replace_schema_metadata({LABEL: msgspec.json.encode(label)}))

    def read(self, entries: Sequence[Entry], rows: int | None = None) -> Batch:
        """The events of some entries. If they are known to be few, they are read into this process."""
        if rows is not None and rows <= self._settings.stream.in_process_events and not self._parts(entries):
            return InProcess(self._read_here(entries))
        return self.read_on_executors(entries, rows)

    def read_on_executors(self, entries: Sequence[Entry], rows: int | None = None) -> OnExecutors:
        return self._on_executors([*self._parts(entries), *(entry.file for entry in entries)], rows)

    def newest_first(self, entries: Sequence[Entry]) -> Iterator[pa.Table]:
        """The events of some entries in this process, a file at a time, from the last entry to the first."""
        large = set(self._parts(entries))
        for entry in reversed(entries):
            yield self._read_here([entry])
            if entry.parts in large:
                parts = self.folder / entry.parts
                yield from (read_all(parts, [name], RATINGS) for name in parts.names())

    def label(self, entry: Entry) -> Label:
        label = pq.read_schema(pa.BufferReader(self.folder.read(entry.file))).metadata[LABEL]
        check_format(label, f"The journal {self.folder.uri}")
        return msgspec.json.decode(label, type=Label)

    def entries(self) -> dict[str, Entry]:
        """By name, oldest first. Of files with one name, the latest compaction counts, or else the widest merge."""
        stems = (name.removesuffix(".parquet") for name in self.folder.names() if name.endswith(".parquet"))
        found = sorted(Entry(*stem.split("_")) for stem in stems if stem.count("_") == 1)
        names = {entry.name for entry in found}
        entries: dict[str, Entry] = {}
        for entry in found:  # which, for one name, are in the order of the entry before, with `FIRST` last
            rival = entries.get(entry.name)
            if rival is None or entry.previous.startswith(FIRST) or rival.previous not in names:
                entries[entry.name] = entry
        return entries

    def ancestry(self, last: str, after: str = "") -> list[Entry]:
        """The entries that lead up to `last`, from the beginning or from just after another."""
        entries, ancestry = self.entries(), []
        while last not in (after, "") and not last.startswith(FIRST):
            if last not in entries:
                raise TandemError(
                    f"The journal {self.folder.uri} lacks entry {last}, which the store has committed. Point"
                    " TANDEM_STREAM__JOURNAL at the right folder, or if it is lost run `tandem rebuild --from-store`."
                )
            ancestry.append(entries[last])
            last = entries[last].previous
        return ancestry[::-1]

    def merge_small_files(self, last: str, after_epoch: int) -> list[Entry]:
        """Write the latest small entries again as one, if there are many. Returns the files that it stands in for.

        A file joins only if it is no larger than the later ones together, so an event is rewritten only a few times.
        """
        latest = self.ancestry(last)[-MOST_TO_MERGE:]
        large, sizes, count = set(self._parts(latest)), [0], 0
        for entry in reversed(latest):
            if entry.epoch <= after_epoch or entry.parts in large or entry.is_compaction:
                break
            size = self.folder.size(entry.file)
            if sizes[-1] + size > LARGEST_MERGE_BYTES:
                break
            count = len(sizes) if size <= sizes[-1] else count
            sizes.append(sizes[-1] + size)
        if count < FEWEST_TO_MERGE:
            return []
        merged = latest[-count:]
        self.publish(
            Entry(last, merged[0].previous), self._read_here(merged), replace(self.label(merged[-1]), format=FORMAT)
        )
        return merged

    def remove(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            self.folder.remove(entry.file)

    def remove_before(self, compaction: Entry) -> None:
        """Remove all that a published compaction stands in for, and what was never claimed before it.

        A compaction that was begun later stays, in case the rebuild that made this one had been paused meanwhile.
        """
        for name in self.folder.names(hidden=True):
            entry, _, previous = name.lstrip(".").partition(".")[0].partition("_")
            is_newer = Entry(entry, previous).is_compaction and previous >= compaction.previous
            if entry[:1].isdigit() and entry <= compaction.name and not is_newer:
                self.folder.remove(name)

    def _read_here(self, entries: Sequence[Entry]) -> pa.Table:
        return read_all(self.folder, (entry.file for entry in entries), RATINGS)

    def _parts(self, entries: Sequence[Entry]) -> list[str]:
        present = set(self.folder.names())
        return [entry.parts for entry in entries if entry.parts in present]

    def _on_executors(self, names: Sequence[str], rows: int | None) -> OnExecutors:
        spark, schema = events_session(self._settings), from_arrow_schema(RATINGS)
        paths = [f"{self.folder.uri}/{name}" for name in names]
        frame = spark.read.schema(schema).parquet(*paths) if paths else spark.createDataFrame([], schema)
        return OnExecutors(frame, frame.count() if rows is None else rows)
