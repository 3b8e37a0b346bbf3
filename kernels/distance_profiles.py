"""How much place weight lies at each distance from an origin: all that fitting a decay needs of a city."""

import math
from typing import NamedTuple

from copb.kernels.arrays import Floats, Int64s
from copb.kernels.compiling import kernel

TICKS_PER_KM = 200


class Scan(NamedTuple):
    """Places in a flat frame, of which origin i meets `first[i]` to `end[i]`."""

    x_km: Floats
    y_km: Floats
    weight: Floats
    first: Int64s
    end: Int64s


@kernel
def add_profiles(
    x_km: Floats,
    y_km: Floats,
    scan: Scan,
    beyond_km: float,
    within_km: float,
    bin_of_tick: Int64s,
    weight: Floats,
) -> None:
    """Add the places between two distances to `weight`, which has a row an origin and a column a bin."""
    for origin in range(len(x_km)):
        for place in range(scan.first[origin], scan.end[origin]):
            km2 = (scan.x_km[place] - x_km[origin]) ** 2 + (scan.y_km[place] - y_km[origin]) ** 2
            if beyond_km**2 < km2 <= within_km**2:
                weight[origin, bin_of_tick[int(math.sqrt(km2) * TICKS_PER_KM)]] += scan.weight[place]
