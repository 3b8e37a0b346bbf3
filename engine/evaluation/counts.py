"""Sums of weights by key, in bounded memory."""

import numpy as np

from copb.kernels.arrays import Floats, Keys
from copb.kernels.tallies import add_to_table


class SparseCounts:
    """Exact up to `limit` keys. Beyond that it forgets the lighter half, whose weight stays in `total`."""

    def __init__(self, limit: int = 1 << 21) -> None:
        self.total = 0.0
        self._limit = limit
        self._clear(min(limit, 1 << 12))

    def add(self, keys: Keys, weights: Floats) -> None:
        self.total += float(weights.sum())
        while (read := self._insert(keys, weights)) < len(keys):
            keys, weights = keys[read:], weights[read:]
            self._make_room()

    def items(self) -> tuple[Keys, Floats]:
        """The keys in ascending order, and their sums."""
        used = np.flatnonzero(self._sums)
        used = used[np.argsort(self._keys[used])]
        return self._keys[used], self._sums[used]

    def _clear(self, capacity: int) -> None:
        self._room = capacity
        self._keys = np.zeros(2 * capacity, np.uint64)
        self._sums = np.zeros(2 * capacity)

    def _insert(self, keys: Keys, weights: Floats) -> int:
        read, added = add_to_table(keys, weights, self._room, self._keys, self._sums)
        self._room -= added
        return read

    def _make_room(self) -> None:
        keys, sums = self.items()
        self._clear(min(self._limit, 2 * len(keys)))
        kept = np.argsort(-sums, kind="stable")[: self._room // 2]
        self._insert(keys[kept], sums[kept])


def aligned(first: SparseCounts, second: SparseCounts) -> tuple[Keys, Floats, Floats]:
    """The keys of either, and each one's sums for them."""
    sides = first.items(), second.items()
    keys = np.union1d(sides[0][0], sides[1][0])
    sums = np.zeros((2, len(keys)))
    for row, (own_keys, own_sums) in zip(sums, sides, strict=True):
        row[np.searchsorted(keys, own_keys)] = own_sums
    return keys, sums[0], sums[1]
