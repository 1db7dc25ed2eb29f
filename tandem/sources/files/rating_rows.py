"""The rows of a file as rating events."""

import functools
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from tandem.schemas.events import (
    Rating,
    RatingEvent,
    Record,
    request_id_text,
    type_name,
)
from tandem.schemas.ratings import parse_ratings
from tandem.sources.files.export import unguarded
from tandem.sources.files.row_readers import (
    EARLIEST_LIKELY_TIME,
    RowReader,
    Spelling,
    date_reader,
    encode,
    number_reader,
    read_op,
)
from tandem.sources.files.rows import Rows, Share
from tandem.sources.files.values import AmbiguousError, label, read_id, read_text


class RatingReader(RowReader[tuple[Record, Rating]]):
    rows_per_piece = 500  # Larger pieces measure a tenth slower, for the garbage collector has more to visit.

    def __init__(
        self, rows: Rows, spelling: Spelling, stand_in_times: Iterator[int], weighed_types: Collection[str] | None
    ) -> None:
        super().__init__(rows)
        self._read_time = date_reader(rows, "timestamp", spelling)
        self._read_rating = number_reader(rows, "rating", spelling.decimal_comma)
        self._read_value = number_reader(rows, "value", spelling.decimal_comma)
        self._stand_in_time = functools.lru_cache(1)(lambda _: next(stand_in_times))  # A record's events share one.
        self._weighed_types = weighed_types
        if rows.found and "timestamp" not in rows.found:
            rows.tell("there is no column of times, so the events are dated now")
        if "value" in rows.found and not {"rating", "type"} & rows.found.keys() and "value" not in rows.columns.given:
            name = rows.found["value"]
            rows.tell(f"the column {name} is taken for money. If it holds ratings, give --columns rating={name}")
        if "type" in rows.found and weighed_types is not None and not weighed_types:
            rows.tell(f"the types in {rows.found['type']} count only once the setting events.weights gives their worth")

    def _convert(self, number: int, fields: Sequence[Any]) -> bytes | None:
        user, item, rating, when, op, kind, request, amount, other = fields
        op, is_weighed = None if op is None else read_op(op), False
        if kind is not None:
            kind = _type_name(kind) if isinstance(kind, str) else _type_name(read_text(kind, False, "type") or "")
            is_weighed = bool(kind and self._weighed_types)
            if is_weighed and kind not in (self._weighed_types or ()) and op != "link":
                self._rows.count(number, f"the type {kind} has no weight in events.weights, so it is skipped")
                if read_id(user) is None or read_id(item) is None:
                    return None
        rating, when = None if rating is None else self._read_rating(rating), self._read_time(when)
        user = self._id(number, "user_id", user)
        item = read_id(item) if op in ("forget", "link") else self._id(number, "item_id", item)
        other = self._id(number, "other_id", other) if op == "link" else None
        request = request_id_text(request.strip()) if isinstance(request, str) else None
        amount = None if amount is None else self._amount(amount)
        if type(when) is not int or when < EARLIEST_LIKELY_TIME:
            self._check_time(number, when)
            when = self._stand_in_time(number) if when is None else when
        if rating is None and "rating" in self._rows.found and op in (None, "rate") and not is_weighed:
            self._rows.count(number, "the rating is empty, so it is taken to be 1")
        return encode(RatingEvent(user, item, rating, when, op, kind, request, amount, other))

    def _finish(self, converted: list[bytes]) -> tuple[list[tuple[Record, Rating]], Mapping[int, str]]:
        if not converted:
            return [], {}
        parsed = parse_ratings(converted, [time.time_ns() // 1000] * len(converted))
        pairs = zip(converted, parsed.rows(), strict=True)
        return [(((each.owner or each.user or "").encode(), value), each) for value, each in pairs], parsed.failures

    def _amount(self, cell: Any) -> Any:
        if isinstance(cell, Share):
            total = self._amount(cell.total)
            return None if total is None else total / cell.parts
        try:
            return self._read_value(cell) if cell == cell else None
        except AmbiguousError:
            raise
        except ValueError as reason:
            raise ValueError(f"value: {reason}. If that column is not money, leave it out: --columns value=") from None


@functools.lru_cache(1024)
def _type_name(cell: str) -> str | None:
    return type_name(label(unguarded(cell) or cell))
