"""One number for every item that a reader knows, whether it has events, a description, or both."""

import itertools
import threading
from collections.abc import Collection, Iterable

import numpy as np

from tandem.numeric.arrays import Array

UNKNOWN = 0  # stands for every other id. It has no events and no attributes, and is in no list
NO_ITEMS = np.zeros(0, np.int64)
ONLY_UNKNOWN = np.array([UNKNOWN])
ITEMS_PER_PASS = 8192


def pieces(count: int) -> list[slice]:
    """A pass over many items goes in pieces, between which requests are answered. There is always one."""
    return [slice(first, first + ITEMS_PER_PASS) for first in range(0, count or 1, ITEMS_PER_PASS)]


def sorted_distinct(items: Array) -> Array:
    """`np.unique` takes many times as long."""
    items = np.sort(items)
    return items[np.diff(items, prepend=-1) > 0]


class ItemIndex:
    """It only grows, so all snapshots share it, across rebuilds too. Readers differ in it, so it is never stored."""

    def __init__(self) -> None:
        self.ids = [""]
        self._items: dict[str, int] = {}
        self._adding = threading.Lock()

    def __len__(self) -> int:
        return len(self.ids)

    def find(self, ids: Iterable[str]) -> Array:
        return np.array(list(map(self._items.get, ids, itertools.repeat(UNKNOWN))), np.int64)

    def known(self, ids: Collection[str]) -> Array:
        """Leaves out the unknown ones."""
        return (items := self.find(ids))[items != UNKNOWN] if ids else NO_ITEMS

    def names(self, items: Array) -> list[str]:
        return list(map(self.ids.__getitem__, items.tolist()))

    def add(self, ids: Collection[str]) -> Array:
        # A loop in Python, unlike one call that fills a dictionary, lets the threads that answer requests run.
        with self._adding:
            return np.fromiter((self._items.get(each) or self._add(each) for each in ids), np.int64, len(ids))

    def _add(self, item_id: str) -> int:
        self.ids.append(item_id)
        item = self._items[item_id] = len(self.ids) - 1
        return item
