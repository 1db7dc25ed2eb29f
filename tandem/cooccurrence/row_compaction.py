"""When an item's deltas are compacted into its base, which also chooses its neighbours anew.

Rewriting every touched row would make a batch cost what is stored. So a small row is compacted at once. A large
one, whose neighbours move slowly, is compacted when its deltas have grown or aged.
"""

import numpy as np

from tandem.cooccurrence.item_statistics import ItemStatistics
from tandem.numeric.arrays import Array
from tandem.schemas.item_layout import BASE_BYTES, DELTA_BYTES, DELTAS, WAITING_SINCE

SMALL_ROW_BYTES = 400
SHARE_OF_BASE = 0.1
MOST_DELTAS = 32
LONGEST_WAIT_MS = 3_000
BYTES_PER_OVERDUE_ROW = 2_000  # the fixed cost of reading and writing a row, counted as bytes


def is_due(item_stats: ItemStatistics, items: Array, delta_bytes: Array) -> Array:
    """Which rows are compacted, rather than take one more delta of the given size."""
    base, waiting, deltas = (item_stats.table[column, items] for column in (BASE_BYTES, DELTA_BYTES, DELTAS))
    return np.asarray(
        (base <= SMALL_ROW_BYTES) | (waiting + delta_bytes >= SHARE_OF_BASE * base) | (deltas >= MOST_DELTAS)
    )


def overdue(item_stats: ItemStatistics, before: int, budget: int) -> Array:
    """The rows that have waited since before an epoch, longest first, as far as a budget of bytes goes."""
    table = item_stats.table
    items = np.flatnonzero(table[DELTAS])
    items = items[table[WAITING_SINCE, items] < before]
    items = items[np.argsort(table[WAITING_SINCE, items], kind="stable")]
    costs = table[BASE_BYTES, items] + BYTES_PER_OVERDUE_ROW
    return np.sort(items[np.cumsum(costs) - costs < budget])
