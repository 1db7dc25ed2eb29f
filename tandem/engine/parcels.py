"""Python values as rows, to pass from one step to the next. They are never stored."""

import pickle
import secrets
from typing import Any

import numpy as np
import pyarrow as pa

from tandem.model.arrays import split_by

PIECE_BYTES = 4096
PARCELS = pa.schema([("parcel", pa.int64()), ("number", pa.int32()), ("piece", pa.binary())])


def parcel(content: object, *, name: int | None = None, piece_bytes: int = PIECE_BYTES) -> pa.Table:
    """A value in pieces, so that a number of rows is also a limit on their bytes. No two may share a name."""
    pickled = pa.py_buffer(pickle.dumps(content, protocol=5))
    bounds = np.append(np.arange(0, len(pickled), piece_bytes), len(pickled))
    count, name = len(bounds) - 1, secrets.randbits(63) if name is None else name
    pieces = pa.Array.from_buffers(pa.large_binary(), count, [None, pa.py_buffer(bounds), pickled])
    return pa.table([np.full(count, name), np.arange(count, dtype=np.int32), pieces], schema=PARCELS)


def unpack(parcels: pa.Table) -> list[Any]:
    """The values, in the order of their first rows. A shuffle may have mixed their pieces."""
    names, pieces = parcels["parcel"].combine_chunks().dictionary_encode(), parcels["piece"]
    which = names.indices.to_numpy()
    groups = split_by(which, len(names.dictionary), np.lexsort((parcels["number"].to_numpy(), which)))
    return [pickle.loads(b"".join([pieces[row].as_buffer() for row in rows.tolist()])) for rows in groups]
