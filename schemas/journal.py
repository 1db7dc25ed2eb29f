"""The Arrow schemas of what a batch is made from, and of what the journal keeps."""

import pyarrow as pa

RECORDS = pa.schema(
    [("partition", pa.int32()), ("offset", pa.int64()), ("arrival", pa.int64()), ("value", pa.binary())]
)

# `op` is rate, delete or forget. A rejected record leaves a row with `op` alone, so that it can be counted.
RATINGS = pa.schema(
    [
        ("op", pa.string()),
        ("user", pa.string()),
        ("item", pa.string()),
        ("rating", pa.float64()),
        ("time", pa.int64()),
        ("arrival", pa.int64()),
    ]
)
REJECTED = "rejected"
