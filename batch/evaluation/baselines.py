"""The lists that need no model: the most rated items, and the most rated lately."""

import itertools
import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tandem.batch.evaluation.splits import Question
from tandem.schemas.times import HOUR

HALF_LIVES_HOURS = (1 / 12, 1 / 6, 1 / 3, 1, 6, 24, 168, 720, 8760)


class Baselines:
    def __init__(self, events: pa.Table) -> None:
        items = events["item"].combine_chunks().dictionary_encode()
        self._ids = items.dictionary.to_pylist()
        self._items, self._times = items.indices.fill_null(0).to_numpy(), events["time"].to_numpy()
        self._rated = pc.equal(events["op"], "rate").to_numpy()
        self._counts = {half_life: np.zeros(len(self._ids)) for half_life in (math.inf, *HALF_LIVES_HOURS)}
        self._known = 0

    def advance(self, known: int) -> None:
        new, now = slice(self._known, known), self._times[max(0, known - 1)]
        for half_life, counts in self._counts.items():
            counts *= np.exp2((self._times[max(0, self._known - 1)] - now) / (half_life * HOUR))
            np.add.at(
                counts, self._items[new], self._rated[new] * np.exp2((self._times[new] - now) / (half_life * HOUR))
            )
        self._known = known

    def lists(self, questions: list[Question], n: int) -> dict[float, list[list[str]]]:
        """By half-life, where an infinite one is plain popularity."""
        depth = min(len(self._ids), n + max(len(question.history) for question in questions))
        lists = {}
        for half_life, counts in self._counts.items():
            seen = np.flatnonzero(self._counts[math.inf])
            top = seen[np.argpartition(-counts[seen], depth)[:depth]] if depth < len(seen) else seen
            ids = [self._ids[item] for item in top[np.argsort(-counts[top], kind="stable")].tolist()]
            lists[half_life] = [
                list(itertools.islice(itertools.filterfalse(each.history.__contains__, ids), n)) for each in questions
            ]
        return lists
