"""Pair counts straight from the store, including those of one type of event, which have no export."""

import numpy as np

from tandem.cooccurrence.packing import sum_packed
from tandem.numeric.arrays import owners_of
from tandem.store.item_rows import ItemTable
from tandem.store.item_statistics import StoredStatistics


def counts_in(store, generation):
    ids = np.array(StoredStatistics(store, generation.name).follow(generation).ids, object)
    cells = [row.up_to(generation.epoch) for row in ItemTable(store, generation).read_rows(range(len(ids)))]
    return {
        (a, b): count
        for rows in sum_packed(np.arange(len(ids)), cells, len(ids), 1)
        for a, b, count in zip(ids[rows.items[owners_of(rows.starts)]], ids[rows.others], rows.users, strict=True)
    }
