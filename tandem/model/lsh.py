"""Nearest neighbours by locality-sensitive hashing: 512 sign bits of each centred vector pick candidates by Hamming
distance, and exact distances rank those."""

from typing import NamedTuple

import faiss
import numpy as np

from tandem.model.arrays import Array
from tandem.model.compiled import compiled, reordered

BITS = 512
QUERIES_PER_SEARCH = 256
SAMPLE = 500
FIRST_CANDIDATES_PER_NEIGHBOUR = 4
WIDENING = 1.5
EXACT_SHARE = 0.25  # a search that would re-rank this much of the corpus may as well rank all of it


class Nearest(NamedTuple):
    """For each query its neighbours, nearest first. A short list is padded with -1, at an infinite distance."""

    rows: Array
    distances: Array


class LshIndex:
    """Rows stay dense: removing one moves the last into its place."""

    def __init__(self, vectors: Array, centre: Array, seed: int) -> None:
        size = len(centre)
        random = np.random.default_rng(seed)
        # Blocks of orthogonal planes tell more per bit than independent ones.
        blocks = [np.linalg.qr(random.standard_normal((size, size)))[0] for _ in range(-(-BITS // size))]
        self._planes = np.hstack(blocks)[:, :BITS].astype(np.float32)
        self._centre = centre
        self._vectors = np.require(vectors, np.float32, ["C", "W"])
        pieces = np.split(self._vectors, range(10_000, len(vectors), 10_000))
        self._codes = np.concatenate([self._hash(piece) for piece in pieces])
        self._size = len(vectors)

    def __len__(self) -> int:
        return self._size

    @property
    def vectors(self) -> Array:
        return self._vectors[: self._size]

    def add(self, vector: Array) -> None:
        if self._size == len(self._vectors):
            room = ((0, 16 + self._size // 4), (0, 0))
            self._vectors, self._codes = np.pad(self._vectors, room), np.pad(self._codes, room)
        self._vectors[self._size], self._codes[self._size] = vector, self._hash(vector)
        self._size += 1

    def remove(self, row: int) -> None:
        self._size -= 1
        self._vectors[row], self._codes[row] = self._vectors[self._size], self._codes[self._size]

    def search(self, rows: Array, k: int, candidates: int, also: Array | None = None) -> Nearest:
        """The `k` nearest to each of `rows`, besides itself. The rows `also` are candidates for all."""
        found = Nearest(np.full((len(rows), k), -1, np.int64), np.full((len(rows), k), np.inf))
        for first in range(0, len(rows), QUERIES_PER_SEARCH):
            some = slice(first, first + QUERIES_PER_SEARCH)
            if candidates >= EXACT_SHARE * self._size:
                # With room to spare, since faiss's float32 can misplace near ties.
                near = faiss.knn(self._vectors[rows[some]], self.vectors, min(self._size, k + 1 + k // 4))[1]
            else:
                near = faiss.knn_hamming(self._codes[rows[some]], self._codes[: self._size], candidates + 1, "mc")[1]
                if also is not None:
                    near = np.hstack([near, np.broadcast_to(also, (len(near), len(also)))])
            _rank(self._vectors, rows[some].astype(np.int64), near, found.rows[some], found.distances[some])
        return found

    def calibrate(self, k: int, recall: float, seed: int) -> tuple[int, float]:
        """Widen the search until it finds this share of a sample's true neighbours. Returns its width and recall."""
        sample = np.random.default_rng(seed).permutation(self._size)[:SAMPLE]
        exact = self.search(sample, k, self._size)
        limits = np.where(exact.rows >= 0, exact.distances, 0).max(axis=1, keepdims=True)
        candidates = FIRST_CANDIDATES_PER_NEIGHBOUR * k
        while candidates < EXACT_SHARE * self._size:
            found = (self.search(sample, k, candidates).distances <= limits).sum() / (exact.rows >= 0).sum()
            if found >= recall:
                return candidates, float(found)
            candidates = int(candidates * WIDENING)
        # So small a channel says little about the width it will need when it has grown, so leave plenty.
        return 4 * candidates, 1.0

    def _hash(self, vectors: Array) -> Array:
        return np.packbits((vectors - self._centre) @ self._planes > 0, axis=-1)


@compiled
def _rank(vectors: Array, queries: Array, candidates: Array, rows: Array, distances: Array) -> None:
    k = rows.shape[1]
    for at, query in enumerate(queries):
        best, squares = rows[at], distances[at]
        for other in candidates[at]:
            if other < 0 or other == query:
                continue
            square = squared_distance(vectors[query], vectors[other])
            if square < squares[k - 1]:
                place = np.searchsorted(squares, square, side="right")
                twin = place - 1
                while twin >= 0 and squares[twin] == square and best[twin] != other:
                    twin -= 1
                if twin < 0 or best[twin] != other:
                    for later in range(k - 1, place, -1):
                        best[later], squares[later] = best[later - 1], squares[later - 1]
                    best[place], squares[place] = other, square
        squares[:] = np.sqrt(squares)


@compiled
def within_reach(vectors: Array, radii: Array, points: Array) -> Array:
    """The rows that have one of the points within their radius."""
    reached = np.zeros(len(vectors), np.bool_)
    for row in range(len(vectors)):
        limit = (radii[row] * (1 + 1e-5)) ** 2
        for point in points:
            if squared_distance(vectors[row], point) <= limit:
                reached[row] = True
                break
    return np.flatnonzero(reached)


@reordered
def squared_distance(a: Array, b: Array) -> np.float32:
    total = np.float32(0)
    for at in range(len(a)):
        total += (a[at] - b[at]) * (a[at] - b[at])
    return total
