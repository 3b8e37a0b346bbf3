"""A batch of residents as columns."""

from dataclasses import dataclass
from enum import IntEnum

import pyarrow as pa

from copb.kernels.arrays import Floats, Int8s, Int32s, Int64s


class Employment(IntEnum):
    UNKNOWN = 0
    EMPLOYED = 1
    STUDENT = 2
    RETIRED = 3
    NOT_EMPLOYED = 4


@dataclass(frozen=True)
class Residents:
    """Consecutive residents of a run, with one entry each in every array."""

    numbers: range
    """Their positions in the whole run, which key their randomness."""
    table: pa.Table
    """`person_id`, `household_id` if there is one, and the profile columns."""
    profile_row: Int64s
    """Each one's row in `Population.profiles`."""
    employment: Int8s
    home_place: Int32s
    """A row of the city, or -1 for a home that is only a coordinate."""
    home_lon: Floats
    home_lat: Floats
    work_lon: Floats
    """NaN unless the population gives the workplace."""
    work_lat: Floats
