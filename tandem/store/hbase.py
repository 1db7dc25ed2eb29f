"""The store on HBase: the names of its tables, and requests of a size that the Thrift server accepts."""

import contextlib
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, TypeVar

from tandem.errors import TandemError
from tandem.schemas.tables import META, Table
from tandem.settings.services import NO_KERBEROS, HBase, Kerberos
from tandem.store.base import Row
from tandem.store.hbase_thrift import NoTableError, ThriftClient

T = TypeVar("T")

LONGEST_KEY = 32_000
ROWS_PER_GET = 1000
ROWS_PER_PAGE = 500
CELLS_PER_DELETE = 500  # of one row; with the longest ids, these are about half a megabyte
BYTES_PER_REQUEST = {"buffered": 4 << 20, "http": 4 << 20, "framed": 1 << 20}
FIELD_BYTES = 32  # more than Thrift adds to a key or a cell
REQUEST_BYTES = 1024  # more than the rest of a request: the names of the method and the table, and the timestamp


class HBaseStore:
    def __init__(
        self, settings: HBase, kerberos: Kerberos = NO_KERBEROS, patience: int = 1, stem: str | None = None
    ) -> None:
        self.settings = settings
        self._kerberos = kerberos
        self._patience = patience
        self._stem = stem  # what the name of every table begins with, once it is known
        self._client = ThriftClient(settings, patience * settings.timeout_seconds, kerberos)

    def __reduce__(self) -> tuple[Any, ...]:
        return HBaseStore, (self.settings, self._kerberos, self._patience, self._stem)

    def tables(self) -> set[str]:
        """The tables under the prefix, named without it."""
        stem = self._name("")
        return {name.removeprefix(stem) for name in self._client.tables() if name.startswith(stem)}

    def create(self, tables: Iterable[Table]) -> None:
        existing = self.tables()
        for table in tables:
            name = self._name(table.name)
            if table.name not in existing:
                self._client.create_table(name, table.families)
            else:
                self._require_families(name, table.families)

    def require_usable(self, table: Table) -> None:
        """Raise what reading and writing a table that exists would, but change nothing."""
        name = self._name(table.name)
        self._client.require_enabled(name)
        self.get(table, [b"?"])
        self.swap(table, b"?", f"{table.families[0]}:?".encode(), b"a value that no cell has", b"")
        self._require_families(name, table.families)

    def drop(self, table: Table) -> None:
        self._client.drop_table(self._name(table.name))

    def get(self, table: Table, keys: Collection[bytes], family: str | None = None) -> dict[bytes, Row]:
        rows: dict[bytes, Row] = {}
        least = BYTES_PER_REQUEST[self.settings.transport] // ROWS_PER_GET
        possible = [key for key in keys if 0 < len(key) <= LONGEST_KEY]  # HBase would refuse the whole request.
        with contextlib.suppress(NoTableError):
            for some in self._requests(possible, lambda key: max(least, len(key) + FIELD_BYTES)):
                rows |= self._client.get_rows(self._name(table.name), some, family)
        return rows

    def scan(
        self, table: Table, start: bytes = b"", stop: bytes | None = None, *, values: bool = True
    ) -> Iterator[tuple[bytes, Row]]:
        # Each page is a scanner of its own, so none can expire under a slow reader.
        name = self._name(table.name)
        try:
            page = self._client.scan(name, start, stop, ROWS_PER_PAGE, values=values)
        except NoTableError:
            return
        yield from page
        while len(page) == ROWS_PER_PAGE:
            page = self._client.scan(name, page[-1][0] + b"\0", stop, ROWS_PER_PAGE, values=values)
            yield from page

    def put(self, table: Table, rows: Mapping[bytes, Row], epoch: int) -> None:
        filled = [(key, row) for key, row in rows.items() if row]
        if self.settings.transport == "framed":
            self._require_room(table, max(map(_size, filled), default=0))
        for some in self._requests(filled, _size):
            self._client.mutate_rows(self._name(table.name), some, epoch, delete=False)

    def delete(self, table: Table, keys: Collection[bytes], epoch: int) -> None:
        self.delete_cells(table, dict.fromkeys(keys, tuple(map(str.encode, table.families))), epoch)

    def delete_cells(self, table: Table, columns: Mapping[bytes, Collection[bytes]], epoch: int) -> None:
        def parts() -> Iterator[tuple[bytes, Row]]:
            for key, names in columns.items():
                remaining = iter(names)
                while part := dict.fromkeys(itertools.islice(remaining, CELLS_PER_DELETE), b""):
                    yield key, part

        for some in self._requests(parts(), _size):
            self._client.mutate_rows(self._name(table.name), some, epoch, delete=True)

    def swap(self, table: Table, key: bytes, column: bytes, expected: bytes | None, value: bytes) -> bool:
        return self._client.check_and_put(self._name(table.name), key, column, expected, value)

    def reclaim(self) -> None:
        """HBase's own compactions do this."""

    def _require_families(self, name: str, wanted: Iterable[str]) -> None:
        families = self._client.families(name)
        for family in wanted:
            if family not in families:
                raise TandemError(f"HBase table {name} lacks the column family {family}.")
            if seconds := families[family]:
                raise TandemError(
                    f"HBase table {name} has a TTL of {seconds:,} s, so rows that stay unchanged would be lost."
                    f" In HBase's shell, run: alter '{name}', NAME => '{family}', TTL => 'FOREVER'"
                )

    def _name(self, table: str) -> str:
        if self._stem is None:
            self._stem = self._find_stem()
        return self._stem + table

    def _find_stem(self) -> str:
        """The prefix `site` gives `site_<table>`, and the prefix `ns:` gives `ns:<table>`.

        Version 0.1 put an underscore after a namespace too. A store that it made keeps those names.
        """
        prefix = self.settings.table_prefix
        is_bare = not prefix or prefix.endswith(":")
        stem = prefix.removeprefix("default:")  # HBase lists the tables of this namespace without it
        if not prefix or (is_bare and f"{stem}_{META.name}" not in self._client.tables()):
            return stem
        return f"{stem}_"

    def _requests(self, parts: Iterable[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
        """The parts in order, grouped into requests. A part that is larger than a request goes alone."""
        request: list[T] = []
        size, limit = 0, BYTES_PER_REQUEST[self.settings.transport] - REQUEST_BYTES
        for part in parts:
            part_size = size_of(part)
            if request and size + part_size > limit:
                yield request
                request, size = [], 0
            request.append(part)
            size += part_size
        if request:
            yield request

    def _require_room(self, table: Table, row_bytes: int) -> None:
        """A row is written atomically only within one request, and the server hangs up on a frame that is too long."""
        needed = (row_bytes + REQUEST_BYTES >> 20) + 1
        if needed > self.settings.max_frame_mb:
            raise TandemError(
                f"A row of {self._name(table.name)} needs a Thrift frame of {needed} MB. Raise the server's"
                " hbase.regionserver.thrift.framed.max_frame_size_in_mb, and the setting hbase.max_frame_mb with it."
            )


def _size(keyed_row: tuple[bytes, Row]) -> int:
    key, row = keyed_row
    return len(key) + sum(map(len, row)) + sum(map(len, row.values())) + FIELD_BYTES * (1 + len(row))
