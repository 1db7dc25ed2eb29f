"""Records that are JSON objects."""

from typing import Any

import msgspec

from tandem.sources.formats.mapping import FieldMapping
from tandem.sources.formats.usual_ratings import usual_rating_decoder

FRAME_BYTES = 5  # A registry's serialiser puts a zero byte and the schema's id of four bytes before each record.

_decode = msgspec.json.Decoder(dict).decode


class JsonDecoder:
    def __init__(self, mapping: FieldMapping) -> None:
        self._mapping = mapping
        self._usual = usual_rating_decoder(mapping.paths) if mapping.kind == "ratings" else lambda _: None

    def __reduce__(self) -> tuple[type["JsonDecoder"], tuple[FieldMapping]]:
        return JsonDecoder, (self._mapping,)

    def __call__(self, value: bytes) -> bytes:
        return self._usual(value) or self._mapping.event(self.record(value))

    def record(self, value: bytes) -> dict[str, Any]:
        framed = value[:1] == b"\0"
        try:
            return _decode(value[FRAME_BYTES:] if framed else value)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            remedy = f'. If it is Avro, set kafka.{self._mapping.kind}.format = "avro"' if framed else ""
            raise ValueError(f"the record is not a JSON object in UTF-8 ({error}){remedy}") from None
