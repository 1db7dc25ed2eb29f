"""The rows of a file as events, checked by the stream's own rules."""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import UNSET

from tandem.errors import InputError
from tandem.schemas.events import (
    id_text,
)
from tandem.sources.files.dates import Dates
from tandem.sources.files.numbers import Numbers
from tandem.sources.files.rows import Row, Rows, Share
from tandem.sources.files.spool import pieces_of
from tandem.sources.files.values import AmbiguousError, are_integers_with_points, read_id

T = TypeVar("T")

EARLIEST_LIKELY_TIME = 10**8  # as a Unix time, in March 1973
NULL_WORDS = frozenset({"NULL", "null", "None", "NaN", "nan", "undefined", "(not set)"})
BAD_ROW = (ValueError, TypeError, OverflowError, RecursionError)

encode = msgspec.json.Encoder(decimal_format="number").encode


@dataclass(frozen=True)
class Spelling:
    """What the user has said about how a file writes its values. None leaves it to the file to show."""

    day_first: bool | None
    decimal_comma: bool | None
    splits: Mapping[str, str]


class RowReader(Generic[T]):
    """`_convert` takes a row's number and its fields. A ValueError gives the reason to refuse the row."""

    rows_per_piece = 200

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._is_delimited = rows.layout is not None
        ids = [at for at, name in enumerate(rows.columns.names) if name.endswith("_id") and name in rows.found]
        sample = list(rows.sample())
        self._with_points = [at for at in ids if are_integers_with_points(fields[at] for fields in sample)]

    def read(self, rows: Iterable[Row], refuse: Callable[[int, str], object]) -> Iterator[tuple[T, int]]:
        """What each row gives, with its number."""
        rows = map(self._without_points, rows) if self._with_points else rows
        for piece in pieces_of(rows, self.rows_per_piece):
            numbers, converted, refusals = [], [], []
            for number, fields in piece:
                try:
                    if isinstance(fields, str):
                        raise ValueError(fields)
                    if (result := self._convert(number, fields)) is not None:
                        numbers.append(number)
                        converted.append(result)
                except AmbiguousError as reason:
                    raise InputError(f"{self._rows.place(number)}: {reason}.") from None
                except BAD_ROW as reason:
                    refusals.append((number, str(reason)))
            results, failures = self._finish(converted)
            for refusal in sorted({*refusals, *((numbers[at], reason) for at, reason in failures.items())}):
                refuse(*refusal)
            good = zip(results, numbers, strict=True)
            yield from (each for at, each in enumerate(good) if at not in failures) if failures else good

    def _convert(self, number: int, fields: Sequence[Any]) -> Any:
        raise NotImplementedError

    def _finish(self, converted: list[Any]) -> tuple[Sequence[T], Mapping[int, str]]:
        """The work that is quicker for many rows at once, and by their places the rows that it refuses."""
        return converted, {}

    def _without_points(self, row: Row) -> Row:
        if isinstance(row[1], str):
            return row
        fields = list(row[1])
        for at in self._with_points:
            if are_integers_with_points([fields[at]]):
                fields[at] = fields[at].strip().removesuffix(".0")
        return row[0], fields

    def _id(self, number: int, field: str, cell: Any) -> Any:
        if (identifier := read_id(cell)) is None or identifier is UNSET:
            raise ValueError(f"{field} is missing")
        if type(identifier) is str and identifier in NULL_WORDS:
            self._rows.count(number, f"{field} is {identifier}, which is taken for an id like any other")
        return identifier

    def _check_time(self, number: int, given: Any) -> None:
        if given is None and "timestamp" in self._rows.found:
            self._rows.count(number, "the time is empty, so it is taken to be now")
        elif isinstance(given, int | float) and given < EARLIEST_LIKELY_TIME:
            self._rows.count(number, "the time is a small number, so as a Unix time it is in 1970 or soon after")


class UserReader(RowReader[str]):
    def _convert(self, number: int, fields: Sequence[Any]) -> str:
        if not isinstance(user := read_id(fields[0]), str | int):
            raise ValueError("user_id is missing")
        return id_text(user)


def number_reader(rows: Rows, field: str, decimal_comma: bool | None = None) -> Callable[[Any], Any]:
    """The ratings and the values of a file show its decimal mark together."""
    places = [at for at, name in enumerate(rows.columns.names) if name in ("rating", "value")]

    def cells() -> Iterator[Any]:
        found = itertools.chain.from_iterable([fields[at] for at in places] for fields in rows.look_ahead())
        return (cell.total if isinstance(cell, Share) else cell for cell in found)

    semicolons = rows.layout is not None and rows.layout.separator == ";" and not rows.columns.fixed_order
    numbers = Numbers(cells, decimal_comma, semicolons)

    def read(value: Any) -> Any:
        number = numbers(value, money=field if field == "value" else "")
        if isinstance(number, float) and not math.isfinite(number):
            raise ValueError(f"the {field} is {number}")
        return number

    remembered = functools.lru_cache(4096, typed=True)(read)
    return lambda value: read(value) if isinstance(value, dict | list) else remembered(value)


def date_reader(rows: Rows, field: str, spelling: Spelling) -> Dates:
    return Dates(functools.partial(rows.values, field), rows.found.get(field, field), spelling.day_first)


def read_op(value: Any) -> Any:
    return value.strip().lower() or None if isinstance(value, str) else value
