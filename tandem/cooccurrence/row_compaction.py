"""When an item's deltas are compacted into its base, which also chooses its neighbours anew.

Rewriting every touched row would make a batch cost what is stored. So a small row is compacted at once. A large
one, whose neighbours move slowly, is compacted when its deltas have grown or aged.
"""

import numpy as np

from tandem.cooccurrence.item_statistics import ItemStatistics
from tandem.numeric.arrays import Array
from tandem.schemas.item_layout import BASE_BYTES, DELTA_BYTES, DELTAS, USERS, WAITING_SINCE

SMALL_ROW_BYTES = 400
SHARE_OF_BASE = 0.1
MOST_DELTAS = 32
OVERDUE_AFTER_MS = 3_000
BYTES_PER_OVERDUE_ROW = 2_000  # the fixed cost of reading and writing a row, counted as bytes


def is_due(item_stats: ItemStatistics, items: Array, delta_bytes: Array) -> Array:
    """Which rows are compacted, rather than take one more delta of the given size."""
    base, waiting, deltas = (item_stats.table[column, items] for column in (BASE_BYTES, DELTA_BYTES, DELTAS))
    return np.asarray(
        (base <= SMALL_ROW_BYTES) | (waiting + delta_bytes >= SHARE_OF_BASE * base) | (deltas >= MOST_DELTAS)
    )


def overdue(item_stats: ItemStatistics, epoch: int, budget: int, least_wait_ms: int = 0) -> Array:
    """Rows that have waited longer than that, as far as a budget of bytes goes.

    Waiting counts for more in a row that has many users for its cost, since its list is read more often. With the
    square root of that share, the lists that are read are least out of date on average, and every row gets its turn.
    """
    table = item_stats.table
    items = np.flatnonzero(table[DELTAS])
    items = items[epoch - table[WAITING_SINCE, items] > least_wait_ms]
    costs = table[BASE_BYTES, items] + BYTES_PER_OVERDUE_ROW
    urgency = (epoch - table[WAITING_SINCE, items]) * np.sqrt(np.maximum(table[USERS, items], 1) / costs)
    order = np.argsort(-urgency, kind="stable")
    return np.sort(items[order][np.cumsum(costs[order]) - costs[order] < budget])
