"""The rows of a file as articles or items."""

import contextlib
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import msgspec
from msgspec import UNSET

from tandem.errors import InputError
from tandem.schemas.events import (
    NO_CONTENT,
    ArticleEvent,
    Record,
    parse_article,
)
from tandem.schemas.items import ItemEvent, parse_item
from tandem.sources.files.attributes import Attributes
from tandem.sources.files.columns import as_option
from tandem.sources.files.layout import numbering_hint
from tandem.sources.files.row_readers import (
    RowReader,
    Spelling,
    date_reader,
    encode,
    read_op,
)
from tandem.sources.files.rows import Row, Rows
from tandem.sources.files.values import label, read_id, read_text, read_title
from tandem.sources.formats.conversions import as_availability

T = TypeVar("T")


class CatalogueReader(RowReader[T]):
    """What articles and items share: an id that may come again. `seen` has those of the file or folder so far."""

    def __init__(self, rows: Rows, spelling: Spelling, seen: set[str]) -> None:
        super().__init__(rows)
        self._read_attributes = Attributes(rows, spelling.splits, spelling.decimal_comma)
        self._seen = seen
        self._lines = self._repeats = 0

    def read(self, rows: Iterable[Row], refuse: Callable[[int, str], object]) -> Iterator[tuple[T, int]]:
        self._lines = self._repeats = 0
        yield from super().read(rows, refuse)
        columns, layout = self._rows.columns, self._rows.layout
        is_guessed = layout and not layout.header and columns.required[0] not in columns.given
        if is_guessed and self._repeats > max(1, self._lines / 10):
            raise InputError(
                f"{self._rows.source.name} has no header, and in {self._repeats:,} of {self._lines:,} lines its first"
                f" column repeats, so that is unlikely to be {columns.required[0]}. {numbering_hint(columns)}."
            )

    def _is_repeat(self, number: int, identifier: Any, op: str | None) -> bool:
        self._lines += 1
        if op == "delete":
            self._seen.discard(str(identifier))
        elif (text := str(identifier)) not in self._seen:
            self._seen.add(text)
        else:
            self._repeats += 1
            remedy = "If that column is not the id, choose another with --columns"
            self._rows.count(number, f"the id repeats, so its filled cells replace the earlier ones. {remedy}")
            return True
        return False


class ArticleReader(CatalogueReader[tuple[Record, ArticleEvent]]):
    def __init__(self, rows: Rows, spelling: Spelling, seen: set[str]) -> None:
        super().__init__(rows, spelling, seen)
        self._read_time = date_reader(rows, "timestamp", spelling)

    def _convert(self, number: int, fields: Sequence[Any]) -> tuple[Record, ArticleEvent]:
        article, channel, title, text, words, keywords, when, op, attributes, vector, others = fields
        named = {name: each for name, each in self._read_attributes(number, others).items() if each is not None}
        event = ArticleEvent(
            article_id=self._id(number, "article_id", article),
            channel_id=read_id(label(channel) if isinstance(channel, str) else channel),
            title=read_title(title, self._is_delimited),
            text=read_text(text, self._is_delimited, "text"),
            words=_words(words),
            keywords=_keywords(keywords),
            timestamp=self._read_time(when),
            op=read_op(op),
            attributes=(_object(attributes) or {}) | named if named else _object(attributes),
            vector=_vector(vector),
        )
        if event.op != "delete" and not (event.has_content or event.attributes):
            raise ValueError(NO_CONTENT)
        # An empty cell, like a column that the file lacks, changes nothing.
        value = encode({name: each for name, each in msgspec.structs.asdict(event).items() if each is not None})
        parsed = parse_article(value, time.time_ns() // 1000)
        if not self._is_repeat(number, parsed.article_id, parsed.op) and parsed.op != "delete":
            self._check_time(number, event.timestamp)
        return (str(parsed.article_id).encode(), value), parsed


class ItemReader(CatalogueReader[tuple[Record, ItemEvent]]):
    """An empty cell removes what the item had there, unless the file has given the item before."""

    def __init__(self, rows: Rows, spelling: Spelling, seen: set[str]) -> None:
        super().__init__(rows, spelling, seen)
        self._read_start = date_reader(rows, "available_from", spelling)
        self._read_end = date_reader(rows, "available_until", spelling)
        self._is_json = rows.format_name.startswith("JSON")
        if rows.found and "title" not in rows.found and "title" not in rows.columns.given:
            rows.tell("there is no column of titles, so titles stay as they are. --columns title=NAME names one")

    def _convert(self, number: int, fields: Sequence[Any]) -> tuple[Record, ItemEvent]:
        item, title, available, since, until, op, attributes, others = fields
        event = ItemEvent(self._id(number, "item_id", item), op=None if op is UNSET else read_op(op))
        is_own_event = self._is_json and not others and not self._rows.columns.given  # whose nulls are meant
        if event.op != "delete":
            event.title = title if title is UNSET else read_title(title, self._is_delimited)
            if event.title is None and self._is_delimited and _is_total(event.item_id):
                raise ValueError("it looks like a spreadsheet's row of totals")
            event.available = self._availability(available)
            event.available_from, event.available_until = self._read_start(since), self._read_end(until)
            if attributes:
                others = others | ({"attributes": attributes} if (nested := _object(attributes)) is None else nested)
            event.attributes = self._read_attributes(number, others) or (None if attributes is None else UNSET)
        if self._is_repeat(number, event.item_id, event.op) and not is_own_event:
            event = _without_nulls(event)
        elif event.title is None and self._is_delimited:
            self._rows.count(number, "the title is empty, so the item loses any that it had")
        try:
            parsed = parse_item(value := encode(event), 0)
        except ValueError as reason:
            raise ValueError(f"{reason}{_blame(event, str(reason))}") from None
        return (str(parsed.item_id).encode(), value), parsed

    def _availability(self, value: Any) -> Any:
        if value is UNSET or read_text(value, True, "available") is None:
            return value if value is UNSET else None
        try:
            return as_availability(value.strip().removeprefix("'") if isinstance(value, str) else value)
        except ValueError as wanted:
            raise ValueError(
                f"available is {str(value)[:40]!r}, which is not {wanted}. To keep the column"
                f" {self._rows.found['available']} as an attribute, give --columns available="
            ) from None


def _is_total(identifier: Any) -> bool:
    return str(identifier).casefold() in ("total", "totals", "grand total", "sum")


def _without_nulls(event: ItemEvent) -> ItemEvent:
    fields = {name: each for name, each in msgspec.structs.asdict(event).items() if each is not None}
    if isinstance(event.attributes, dict):
        fields["attributes"] = {name: each for name, each in event.attributes.items() if each is not None} or UNSET
    return ItemEvent(**fields)


def _blame(event: ItemEvent, reason: str) -> str:
    """The parser does not say which attribute passes a limit."""
    if not isinstance(event.attributes, dict) or not reason.startswith(("attributes", "the record")):
        return ""
    for name, value in sorted(event.attributes.items(), key=lambda each: -len(str(each[1]))):
        with contextlib.suppress(ValueError):
            if "too large" not in reason and parse_item(encode(ItemEvent(1, attributes={name: value})), 0):
                continue
        return f". Leave out the column {name} with {as_option({name: ''})}"
    return ""


def _object(value: Any) -> dict[str, Any] | None:
    """A cell of a delimited file may hold a JSON object."""
    with contextlib.suppress(msgspec.DecodeError):
        value = msgspec.json.decode(value) if isinstance(value, str) else value
    return value if isinstance(value, dict) else None


def _words(value: Any) -> Any:
    if isinstance(value, str):
        return msgspec.json.decode(value) if value.lstrip().startswith("[") else value.split() or None
    return value


def _vector(value: Any) -> Any:
    """A cell may hold it as JSON, NumPy or PostgreSQL print it. What is no list of numbers is the stream's to judge."""
    with contextlib.suppress(ValueError):
        if isinstance(value, str):
            commas_are_decimal = re.search(r"\d[\s;|]+-?\d", value)  # since something else parts the numbers
            numbers = re.findall(r"[^\s,;|\[\]{}()]+", value.replace(",", ".") if commas_are_decimal else value)
            return list(map(float, numbers)) or None
    return value


def _keywords(value: Any) -> Any:
    """Keywords without weights, as content systems export them, weigh the same."""
    if isinstance(value, str):
        value = msgspec.json.decode(value) if value.lstrip().startswith(("{", "[")) else re.split("[,;|]", value)
    if isinstance(value, list):
        words = dict.fromkeys(word.lower() for each in value if (word := read_title(each, False, "a keyword")))
        return dict.fromkeys(words, len(words) ** -0.5) if words else None
    if isinstance(value, dict):
        return {word: float(each) if isinstance(each, str) else each for word, each in value.items()}
    return value
