"""How good some lists are."""

import math
from collections.abc import Collection, Sequence

from msgspec import Struct


class Metrics(Struct, frozen=True):
    hit_rate: float
    precision: float
    ndcg: float
    mrr: float
    coverage: float  # the share of all items that is in some list


class Scorecard:
    def __init__(self, n: int) -> None:
        self._gains = [1 / math.log2(rank + 2) for rank in range(n)]
        self._sums = [0.0] * 4
        self._lists = 0
        self._offered: set[str] = set()

    def add(self, offered: Sequence[str], answers: Collection[str]) -> None:
        self._lists += 1
        self._offered.update(offered)
        if ranks := [rank for rank, item in enumerate(offered) if item in answers]:
            ndcg = sum(self._gains[rank] for rank in ranks) / sum(self._gains[: len(answers)])
            for at, term in enumerate((1, len(ranks) / len(self._gains), ndcg, 1 / (1 + ranks[0]))):
                self._sums[at] += term

    def metrics(self, items: int) -> Metrics:
        return Metrics(
            *(round(share, 4) for share in (*(total / self._lists for total in self._sums), len(self._offered) / items))
        )
