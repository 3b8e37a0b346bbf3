"""Compares every day of one set with every day of another, half hour by half hour."""

from copb.kernels.arrays import Int32s, Int64s
from copb.kernels.compiling import kernel
from copb.kernels.days import SLOTS


@kernel
def count_overlaps(real: Int32s, generated: Int32s, matches: Int64s, closest: Int32s) -> None:
    """`real` and `generated` are days x SLOTS of codes.

    Adds to `matches[r, n]` the generated days that agree with real day r in n slots, and raises
    `closest[g]` to the most slots in which generated day g agrees with any real day.
    """
    for g in range(len(generated)):
        most = closest[g]
        for r in range(len(real)):
            same = 0
            for slot in range(SLOTS):
                same += real[r, slot] == generated[g, slot]
            matches[r, same] += 1
            most = max(most, same)
        closest[g] = most
