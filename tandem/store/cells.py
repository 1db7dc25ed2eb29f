"""Values that carry their epoch, and that may be longer than HBase allows a cell to be."""

import struct

from tandem.errors import DamagedError
from tandem.store.base import Row

PIECE_BYTES = 900_000  # a piece fits a framed Thrift request
_HEADER = struct.Struct("<qH")  # epoch, number of pieces


def stamp(column: bytes, epoch: int, value: bytes) -> Row:
    """The cells `column`, `column+1`, ... that hold a value. Pieces left over from a longer one do no harm."""
    if len(value) <= PIECE_BYTES:
        return {column: _HEADER.pack(epoch, 1) + value}
    pieces = [value[start : start + PIECE_BYTES] for start in range(0, len(value), PIECE_BYTES)]
    pieces[0] = _HEADER.pack(epoch, len(pieces)) + pieces[0]
    return {b"%b+%d" % (column, number) if number else column: piece for number, piece in enumerate(pieces)}


def unstamp(row: Row, column: bytes) -> tuple[int, bytes]:
    """The epoch and the value. An absent value is empty, and of epoch 0."""
    first = row.get(column)
    if first is None:
        return 0, b""
    try:
        epoch, pieces = _HEADER.unpack_from(first)
        value = first[_HEADER.size :]
        if pieces > 1:
            value = b"".join([value, *(row[b"%b+%d" % (column, number)] for number in range(1, pieces))])
    except (struct.error, KeyError):
        raise DamagedError(f"A stored cell {column.decode()} is damaged. Run `tandem rebuild`.") from None
    return epoch, value
