"""The compact planner's parameters, as a calibration file stores them."""

import math
from functools import cache
from pathlib import Path

import msgspec
import numpy as np

from copb.calibration.habits_model import ALL_LOG_ODDS, LogOdds
from copb.kernels.arrays import Floats

BUILT_IN_PATH = Path(__file__).with_name("habits.json")
LARGEST_PARAMETER = 20.0


class Habits(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Smoothed totals over a sample. They describe no one person."""

    intentions_per_day: list[float]
    """The shares of days with 1, 2, 3... plan steps, counting sleep."""
    parameters: dict[str, list[float]]
    """For each table of `copb.calibration.habits_model`, by name."""

    def __post_init__(self) -> None:
        shares = self.intentions_per_day
        if not (math.isclose(sum(shares), 1, abs_tol=0.01) and min(shares) >= 0):
            raise ValueError("intentions_per_day must be shares that add up to 1")
        for odds in ALL_LOG_ODDS:
            values, count = self.parameters.get(odds.name, []), len(odds.spreads)
            if len(values) != count or not np.all(np.abs(values) <= LARGEST_PARAMETER):
                limit = f"{LARGEST_PARAMETER:g}"
                raise ValueError(f"habits need {count} {odds.name!r} parameters from -{limit} to {limit}")

    def of(self, odds: LogOdds) -> Floats:
        return np.array(self.parameters[odds.name])


@cache
def built_in_habits() -> Habits:
    """Fitted on the 2022 US National Household Travel Survey."""
    return msgspec.json.decode(BUILT_IN_PATH.read_bytes(), type=Habits)
