import pytest

from tandem.cooccurrence.item_statistics import ItemStatistics
from tandem.cooccurrence.row_compaction import BYTES_PER_OVERDUE_ROW, overdue
from tandem.schemas.item_layout import DELTAS, USERS, WAITING_SINCE

NOW = 1_000_000
QUIET, BUSY = 0, 1


def waiting(quiet_ms, busy_ms):
    """The third item has no deltas."""
    item_stats = ItemStatistics()
    item_stats.add_items(["1", "2", "3"])
    item_stats.table[USERS], item_stats.table[DELTAS] = [100, 10_000, 50_000], [1, 1, 0]
    item_stats.table[WAITING_SINCE] = [NOW - quiet_ms, NOW - busy_ms, 0]
    return item_stats


@pytest.mark.parametrize(
    ("quiet_ms", "busy_ms", "first"),
    [(6000, 3001, BUSY), (6000, 3000, QUIET), (39_000, 4000, BUSY), (41_000, 4000, QUIET)],
)
def test_a_busy_row_goes_first_but_a_quiet_one_gets_its_turn(quiet_ms, busy_ms, first):
    assert overdue(waiting(quiet_ms, busy_ms), NOW, BYTES_PER_OVERDUE_ROW, least_wait_ms=3000).tolist() == [first]


def test_with_room_and_no_least_wait_every_row_with_deltas_is_due():
    assert overdue(waiting(1, 1), NOW, 10 * BYTES_PER_OVERDUE_ROW).tolist() == [QUIET, BUSY]
