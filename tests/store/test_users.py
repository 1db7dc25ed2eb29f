"""A reader finds a user in the trie, though it has not met the forks above them."""

import numpy as np
import pytest

from tandem.batch.replay.memory import MemoryRows
from tandem.cooccurrence.vectors import UserVectors
from tandem.schemas.user_layout import ENTRY
from tandem.store import users
from tandem.store.users import ROOTS, UserTable, user_hashes

EVERYONE = [f"u{number}" for number in range(60_000)]


class CountedRows(MemoryRows):
    trips = 0

    def get(self, table, keys, family=None):
        self.trips += 1
        return super().get(table, keys, family)


def write(store, numbers):
    """Each user has one entry, on the item with their number."""
    entries = np.zeros(len(numbers), ENTRY)
    entries["item"] = numbers
    ids = [EVERYONE[each] for each in numbers]
    UserTable(store, "g").write(UserVectors(ids, np.ones(len(ids), np.int64), np.arange(len(ids) + 1), entries), 1)


def items_of(table, *ids):
    return [each.entries["item"].tolist() for each in table.read_each(ids)]


@pytest.fixture(autouse=True)
def small_leaves(monkeypatch):
    monkeypatch.setattr(users, "LEAF_BYTES", 400)


def test_a_new_reader_of_a_deep_trie_needs_about_one_trip_for_each_user():
    write(store := CountedRows(), range(len(EVERYONE)))
    reader, some = UserTable(store, "g"), range(0, len(EVERYONE), 300)
    assert items_of(reader, "u1") == [[1]] and store.trips == 3
    assert [items_of(reader, EVERYONE[each]) for each in some] == [[[each]] for each in some]
    assert store.trips < 1.2 * len(some)
    assert items_of(UserTable(store, "g"), "nobody", "u7", "u8", "u7") == [[], [7], [8], [7]]


def test_a_user_whose_leaf_forks_during_the_read_is_found():
    roots = user_hashes(EVERYONE) % ROOTS
    deep, growing = np.flatnonzero(roots == 0), np.flatnonzero(roots == 1)
    write(store := CountedRows(), [*deep, growing[0]])
    reader = UserTable(store, "g")
    assert items_of(reader, EVERYONE[deep[0]]) == [[deep[0]]]

    def children_before_the_fork(table, keys, family):
        del store.get
        before = store.get(table, keys, family)
        write(store, growing)
        assert len(keys) > len(before)
        return store.get(table, before, family)

    store.get = children_before_the_fork
    assert items_of(reader, EVERYONE[growing[0]]) == [[growing[0]]]
