"""Keeping the largest of many numbers, in compiled code."""

import numpy as np

from tandem.model.arrays import Array
from tandem.model.compiled import inlined


@inlined
def replace_least(heap: Array, score: float | np.int64) -> None:
    """`heap` has its least first."""
    hole, child = 0, 1
    while child < len(heap):
        child += child + 1 < len(heap) and heap[child + 1] < heap[child]
        if heap[child] >= score:
            break
        heap[hole] = heap[child]
        hole, child = child, 2 * child + 1
    heap[hole] = score
