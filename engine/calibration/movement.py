"""The parameters that turn a plan into places, modes and times."""

from importlib.resources import files
from typing import Annotated

import msgspec
import numpy as np

from copb.calibration.surface import Surface
from copb.intentions import BUILT_IN, HOME, SCHOOL, SLEEP, WORK
from copb.kernels.arrays import Floats
from copb.places.gravity import Gravity

MODES = ("walk", "bike", "car", "pt")
COMMUTES = (BUILT_IN[WORK].name, SCHOOL)
OUTINGS = tuple(intention.name for code, intention in enumerate(BUILT_IN) if code not in (WORK, HOME, SLEEP))
NEARBY_KM = 1
UNMAPPED_VENUE = "unmapped"
DETOUR_FACTOR = 1.3
"""The assumed length of a route over that of the straight line."""
LEAST_MIN_PER_KM = 0.5
"""120 km/h in a straight line."""

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Minutes = Annotated[float, msgspec.Meta(ge=0, le=1440)]
Utility = Annotated[float, msgspec.Meta(ge=-50, le=50)]


class Reach(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How a place is chosen for one kind of outing or commute."""

    gravity: Gravity
    near_anchor: Share = 0.0
    """The share of draws made round the next anchor (home or work), not round the current place."""
    nearby: Share = 0.0
    """The share of draws that look within NEARBY_KM first, and go further only if nothing is there."""
    nearby_there_and_back: Share = 0.0
    """The same for an outing that leaves home or work and goes straight back."""
    venues: dict[str, Share] = {}
    """Shares of visits by kind of place. Empty means the intention's own kind alone."""


class Returns(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How often an outing goes to a place that the resident has used for the same intention."""

    same_day: Share
    """The chance of going back to a place from earlier today, where there is one."""
    explore: Share
    """Otherwise, after n visits on earlier days, a fresh draw has chance `explore * n ** -explore_decay`."""
    explore_decay: Annotated[float, msgspec.Meta(ge=0, le=5)]


class Mode(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How long a mode takes over a straight-line distance, and how likely it is."""

    start_min: Minutes
    min_per_root_km: Minutes
    """Streets near either end are slower than the roads between."""
    min_per_km: Annotated[float, msgspec.Meta(ge=LEAST_MIN_PER_KM, le=1440)]
    utility: Utility
    utility_per_log_km: Utility
    longest_km: Annotated[float, msgspec.Meta(gt=0)] | None = None

    def minutes(self, km: Floats) -> Floats:
        return self.start_min + self.min_per_root_km * np.sqrt(km) + self.min_per_km * km


class Movement(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    reaches: dict[str, Reach]
    modes: dict[str, Mode]
    returns: Returns
    detour_slack_min: Minutes | None
    """How far a detour may overrun the time planned before the next anchor. None allows any detour."""
    visits: Surface | None = None
    """Multiplies the weights of the places that people go to."""

    def __post_init__(self) -> None:
        for field, names in (("reaches", COMMUTES + OUTINGS), ("modes", MODES)):
            if set(getattr(self, field)) != set(names):
                raise ValueError(f"{field} must name exactly {', '.join(names)}")
        if self.modes["pt"].longest_km or self.modes["car"].longest_km:
            raise ValueError("car and pt cannot have a longest_km")


def mode_shares(modes: dict[str, Mode], km: Floats) -> Floats:
    """For each distance, the chance of each of MODES: a logit on the logarithm of distance."""
    log_km = np.log(km + 0.1)
    utility = np.column_stack(
        [
            np.where(
                km > (mode.longest_km or np.inf), -np.inf, mode.utility + mode.utility_per_log_km * log_km
            )
            for mode in (modes[name] for name in MODES)
        ]
    )
    odds = np.exp(utility - utility.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def built_in_movement() -> Movement:
    """Fitted on the 2022 US National Household Travel Survey by `python -m bench.fit_movement`."""
    text = files("copb.calibration").joinpath("built_in_movement.json").read_bytes()
    return msgspec.json.decode(text, type=Movement)


def paper_movement() -> Movement:
    """The paper's plain rule: every place is a fresh draw round the current one, under one gravity."""
    return Movement(
        reaches=dict.fromkeys(COMMUTES + OUTINGS, Reach(Gravity.PAPER)),
        modes=built_in_movement().modes,
        returns=Returns(same_day=0, explore=1, explore_decay=0),
        detour_slack_min=None,
    )
