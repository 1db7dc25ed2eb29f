"""How far a log has been read."""

from msgspec import Struct


class Position(Struct, frozen=True):
    log: str = ""  # the log's identity; empty before the first read
    offsets: dict[int, int] = {}  # by partition, the next offset to read
