"""Keyed draws from fixed lists of weights, in about constant time a draw."""

import numpy as np

from copb.kernels.arrays import Floats, Int64s, read_only
from copb.kernels.compiling import kernel
from copb.kernels.randomness import child_key, uniform

_FEWEST_SLOTS = 2048  # with many slots to a weight, most draws need no search


@kernel
def _fill_choices(
    cumulative: Floats, guide: Int64s, key: np.uint64, numbers: Int64s, groups: Int64s, chosen: Int64s
) -> None:
    slots_per_group = (len(guide) - 2) / cumulative[-1]
    for i in range(len(chosen)):
        # Just short of 1, so that rounding cannot carry the target into the next group.
        target = groups[i] + uniform(child_key(key, numbers[i]))[0] * (1 - 1e-9)
        slot = int(target * slots_per_group)
        low, high = guide[slot], guide[slot + 1]
        while low < high:
            middle = (low + high) // 2
            if cumulative[middle] <= target:
                low = middle + 1
            else:
                high = middle
        chosen[i] = low


class Choices:
    """Draws positions in `weights`, each within one group of consecutive positions.

    Group g holds positions `offsets[g]` to `offsets[g + 1]`. Only a group with some weight may be drawn from.
    """

    def __init__(self, weights: Floats, offsets: Int64s | None = None) -> None:
        sizes = np.diff([0, len(weights)] if offsets is None else offsets)
        # Group g's running shares rise from g to g + 1.
        self._cumulative = np.repeat(np.arange(len(sizes), dtype=np.float64), sizes)
        for end, size in zip(np.cumsum(sizes), sizes, strict=True):
            running = np.cumsum(weights[end - size : end], dtype=np.float64)
            self._cumulative[end - size : end] += running / running[-1] if size and running[-1] else 1.0
        # The guide says where in the running shares each of equal slots begins.
        slot_count = max(len(weights), _FEWEST_SLOTS)
        slots = (self._cumulative * (slot_count / self._cumulative[-1])).astype(np.int64)
        self._guide = np.concatenate([[0], np.cumsum(np.bincount(slots, minlength=slot_count + 1))])

    def draw(self, key: np.uint64, numbers: Int64s, groups: Int64s | None = None) -> Int64s:
        """One position for each of `numbers`, which depends only on the key, the number and the group."""
        chosen = np.empty(len(numbers), np.int64)
        groups = np.zeros(len(numbers), np.int64) if groups is None else groups
        numbers, groups = read_only(np.asarray(numbers, np.int64)), read_only(np.asarray(groups, np.int64))
        _fill_choices(self._cumulative, self._guide, key, numbers, groups, chosen)
        return chosen
