"""Fits how often people go back to places that they know."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from copb.calibration.movement import Returns
from copb.calibration.trips import Trips
from copb.kernels.arrays import Floats
from copb.kernels.grounding_places import REMEMBERED_STEPS

_PRIOR_OUTINGS = 10
_PRIOR_SPREAD = 0.15


@dataclass(frozen=True)
class ReturnsFit:
    returns: Returns
    same_day_chances: int
    """Outings that could have gone back to a place from the same day."""
    earlier_day_chances: int


def fit_returns(trips: Trips, prior: Returns) -> ReturnsFit:
    days = trips.days
    # Where no outing shares a place with any other, places were not recorded, which is not exploring.
    outing = np.flatnonzero(~trips.is_anchor)
    if not trips.has_coordinates and len(np.unique(days.place[outing])) == len(outing):
        return ReturnsFit(prior, 0, 0)

    # Row 0 is about the same day and row 1 about earlier days, as the grounding kernel counts them.
    visits, went_back = np.zeros((2, len(outing)), np.int64), np.zeros((2, len(outing)), np.bool_)
    here = np.where(trips.follows, np.roll(days.place, 1), -1)[outing]
    for lag in range(1, min(REMEMBERED_STEPS, np.bincount(trips.person).max())):
        earlier = np.maximum(outing - lag, 0)
        known = (outing >= lag) & (trips.person[earlier] == trips.person[outing])
        known &= (days.intention[earlier] == days.intention[outing]) & (days.place[earlier] != here)
        today = days.day[earlier] == days.day[outing]
        known = known & np.array([today, ~today])
        visits += known
        went_back |= known & (days.place[earlier] == days.place[outing])

    weight = trips.weight[outing]
    could_today, could_earlier = visits[0] > 0, (visits[1] > 0) & ~went_back[0]
    same_day = (weight[went_back[0]].sum() + _PRIOR_OUTINGS * prior.same_day) / (
        weight[could_today].sum() + _PRIOR_OUTINGS
    )
    count, returned, weight = visits[1, could_earlier], went_back[1, could_earlier], weight[could_earlier]
    start = np.array([prior.explore, prior.explore_decay])

    def cost(values: Floats) -> float:
        explore = values[0] * count ** -values[1]
        misfit = -(weight * np.log(np.where(returned, 1 - explore, explore))).sum()
        return float(misfit + (((values - start) / _PRIOR_SPREAD) ** 2).sum() / 2)

    explore, decay = (
        minimize(cost, start, method="L-BFGS-B", bounds=[(0.01, 0.999), (0, 2)]).x.round(3).tolist()
    )
    returns = Returns(round(float(same_day), 3), explore, decay)
    return ReturnsFit(returns, int(could_today.sum()), int(could_earlier.sum()))
