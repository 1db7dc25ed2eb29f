"""Files and folders as events."""

import itertools
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from tandem.errors import InputError
from tandem.schemas.events import ArticleEvent, Rating, Record
from tandem.schemas.items import ItemEvent
from tandem.sources.files import columns
from tandem.sources.files.attributes import parse_splits
from tandem.sources.files.catalogue_rows import ArticleReader, ItemReader
from tandem.sources.files.folders import input_files
from tandem.sources.files.guesses import check_columns, check_order
from tandem.sources.files.layout import SEPARATORS
from tandem.sources.files.notices import Notices, Refusals
from tandem.sources.files.order_lines import Repeats, with_values_added
from tandem.sources.files.rating_rows import RatingReader
from tandem.sources.files.row_readers import RowReader, Spelling, UserReader
from tandem.sources.files.rows import Rows
from tandem.sources.files.splitting import HIVE, SAMPLE_LINES
from tandem.sources.files.text import InputFile
from tandem.sources.formats.conversions import as_attributes

T = TypeVar("T")
Lines = Iterator[tuple[T, int]]  # what each row of a file or folder gives, and a number that only its record has


def _without_numbers(_: list[Rows], lines: Lines[T]) -> Iterator[T]:
    return (each for each, _ in lines)


@dataclass
class EventFiles:
    """The start of every file is checked before the first event comes. A later line can still raise an InputError."""

    paths: Sequence[Path | list[InputFile]]
    mapping: str = ""
    encoding: str = "utf-8"
    day_first: bool | None = None
    refusals: Refusals = field(default_factory=Refusals)
    splits: Sequence[str] = ()
    weighed_types: Collection[str] | None = None  # None where the site's settings play no part
    decimal_comma: bool | None = None
    repeats: Repeats | None = None
    _inputs: list[list[Rows]] = field(default_factory=list, init=False)  # the files of each path
    _notices: Notices = field(default_factory=Notices, init=False)

    @property
    def files(self) -> list[Rows]:
        return [rows for each in self._inputs for rows in each]

    def ratings(self) -> Iterator[tuple[Record, Rating]]:
        # Reading a line takes longer than a microsecond, so these times never pass now.
        times, spelling = itertools.count(time.time_ns() // 1000), self._spelling()
        self._open(columns.RATINGS)

        def added(files: list[Rows], lines: Lines[tuple[Record, Rating]]) -> Iterator[tuple[Record, Rating]]:
            # Of Tandem's own events it is known that equal ones are one.
            are_own = all(not rows.others and list(rows.found) == list(rows.found.values()) for rows in files)
            return with_values_added(lines, self.repeats, "once" if are_own else None)

        return self._read(lambda rows, _: RatingReader(rows, spelling, times, self.weighed_types), added)

    def articles(self) -> Iterator[tuple[Record, ArticleEvent]]:
        spelling = self._spelling()
        self._open(columns.ARTICLES)
        return self._read(lambda rows, seen: ArticleReader(rows, spelling, seen))

    def items(self) -> Iterator[tuple[Record, ItemEvent]]:
        spelling = self._spelling()
        self._open(columns.ITEMS)
        for name in spelling.splits:
            if not any(_has_attribute(rows, name) for rows in self.files) and any(any(rows) for rows in self.files):
                raise InputError(f"--split names {name}, but no attribute in {self.files[0].source.name} is called so.")
        return self._read(lambda rows, seen: ItemReader(rows, spelling, seen))

    def users(self) -> Iterator[str]:
        """The ids of a list of users. They may contain the rarer separators, as `auth0|7` does."""
        self._open(columns.USERS, (HIVE, "\t", ";", ","))
        return self._read(lambda rows, _: UserReader(rows))

    def _spelling(self) -> Spelling:
        return Spelling(self.day_first, self.decimal_comma, parse_splits(self.splits))

    def _open(self, known: columns.Columns, separators: Sequence[str] = SEPARATORS) -> None:
        known = known.mapped(self.mapping)
        sources = [path if isinstance(path, list) else input_files(path, self.encoding) for path in self.paths]
        self._inputs = [[Rows(source, known, self._notices, separators) for source in each] for each in sources]
        lacking = [name for name in known.lacking({}) if not any(rows.has(name) for rows in self.files)]
        if lacking == ["item_id"] and known.required[0] != "item_id" and any(rows.has("op") for rows in self.files):
            lacking = []  # A file of users to forget or to link needs no items.
        for rows in self.files:
            if lacking and (paths := rows.paths()):
                raise InputError(f"{rows.source.name} has {known.complaint(lacking, paths)}.")
            if not known.fixed_order:
                check_columns(rows)

    def _read(
        self,
        make_reader: Callable[[Rows, set[str]], RowReader[T]],
        finish: Callable[[list[Rows], Lines[T]], Iterator[T]] = _without_numbers,
    ) -> Iterator[T]:
        readers = []
        for files in self._inputs:
            seen: set[str] = set()
            readers.append([make_reader(rows, seen) for rows in files])
            for rows, reader in zip(files, readers[-1], strict=True):
                check_order(rows, reader)
            seen.clear()
        self._notices.forget_counts()  # So far only samples have been read.

        def events() -> Iterator[T]:
            for files, each in zip(self._inputs, readers, strict=True):
                yield from finish(
                    files, itertools.chain.from_iterable(map(self._lines, files, each, itertools.count()))
                )
            self._notices.tell_counts()

        return events()

    def _lines(self, rows: Rows, reader: RowReader[T], part: int) -> Lines[T]:
        lines = reader.read(rows, lambda number, reason: self.refusals.add(rows.place(number), reason))
        return ((each, part << 40 | number) for each, number in lines) if part else lines


def _has_attribute(rows: Rows, name: str) -> bool:
    for _, fields in itertools.islice(rows, SAMPLE_LINES if rows.layout else None):
        if isinstance(fields, tuple):
            nested, others = fields[-2], fields[-1]
            names = as_attributes(others | nested if isinstance(nested, dict) else others)
            if columns.plain(name) in map(columns.plain, names):
                return True
    return False
