"""The arrays that both grounding kernels share, and how they read them."""

import math
from typing import NamedTuple

import numpy as np

from copb.kernels.arrays import Floats, Int8s, Int32s, Int64s, Keys
from copb.kernels.compiling import step
from copb.kernels.randomness import child_key

# A step's site is a row of the city or one of these.
AT_HOME, AT_WORK, NOWHERE, UNCHOSEN = -1, -2, -3, -4
WALK, BIKE, CAR, PT = range(4)
NO_TRIP = -1
SHORTEST_TRIP_S = 60


class Steps(NamedTuple):
    """A batch's plans, and where each step takes place."""

    offsets: Int64s
    intention: Int8s
    start_s: Int32s
    duration_s: Int32s
    site: Int32s
    lon: Floats
    lat: Floats
    ordinals: Int64s
    """The number of each date of the run."""
    keys: Keys
    """One a resident."""


@step
def step_key(steps: Steps, resident: int, plan: int, at: int) -> np.uint64:
    """The key of step `at`, which belongs to `plan`."""
    ordinal = steps.ordinals[plan - resident * len(steps.ordinals)]
    return child_key(steps.keys[resident], ordinal * 65_536 + at - steps.offsets[plan])


@step
def travel_s(seconds: Floats, mode: int, km: float) -> int:
    """`seconds` has a row a mode: to start, for each root kilometre and for each kilometre."""
    taken_s = seconds[mode, 0] + seconds[mode, 1] * math.sqrt(km) + seconds[mode, 2] * km
    return max(SHORTEST_TRIP_S, int(taken_s) + 1)
