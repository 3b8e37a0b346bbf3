"""Turns steps with places into stays: chooses modes, and fits real travel times into the plan."""

import math
from typing import NamedTuple

import numpy as np

from copb.kernels.arrays import Float32s, Floats, Int8s, Int32s, Int64s
from copb.kernels.compiling import kernel, step, subroutine
from copb.kernels.geometry import distance_km
from copb.kernels.grounding_steps import (
    AT_HOME,
    AT_WORK,
    BIKE,
    CAR,
    NO_TRIP,
    NOWHERE,
    PT,
    WALK,
    Steps,
    step_key,
    travel_s,
)
from copb.kernels.randomness import uniform

DAY_S = 86_400
BANDS_PER_ROOT_KM = 16
SHORTEST_STAY_S = 60
_EPOCH_ORDINAL = 719_163
_PROTECTED_STAY_S = 1800
"""Late arrival shortens a stay to half its planned length, or to this, before it delays the departure."""
_EARLIER_S = 1800
_LINGER_S = 3 * 3600
"""A resident who is out at midnight, with no planned time to leave, leaves within this long."""


class Travel(NamedTuple):
    seconds: Floats
    cumulative_share: Floats
    """A row for each band of distance, and a column a mode."""


class Stays(NamedTuple):
    """Room for one stay a step and one more a plan."""

    resident: Int32s
    start: Int64s
    """Seconds since 1970, on the local clock."""
    end: Int64s
    intention: Int8s
    site: Int32s
    lon: Floats
    lat: Floats
    mode: Int8s
    trip_km: Float32s


@step
def _band(travel: Travel, km: float) -> int:
    return min(int(math.sqrt(km) * BANDS_PER_ROOT_KM), len(travel.cumulative_share) - 1)


@step
def _leg_km(steps: Steps, a: int, b: int) -> float:
    return distance_km(steps.lon[a], steps.lat[a], steps.lon[b], steps.lat[b])


@subroutine
def _longest_leg_km(steps: Steps, here: int, at: int, end: int, first_km: float) -> tuple[float, bool]:
    """The longest leg from step `here` until home or that site again, and whether it was that site."""
    longest_km, previous, legs = first_km, at, 1
    for later in range(at + 1, end):
        site = steps.site[later]
        if site == NOWHERE or site == steps.site[previous]:
            continue
        if legs > 1 or site != steps.site[here]:
            longest_km = max(longest_km, _leg_km(steps, previous, later))
        if site == AT_HOME or site == steps.site[here]:
            return longest_km, site == steps.site[here]
        previous, legs = later, legs + 1
    return longest_km, False


@step
def _leg_mode(travel: Travel, tour_mode: int, km: float, chance: float) -> int:
    """A vehicle stays with its rider. Without one, a leg is walked or taken by public transport."""
    if tour_mode in (BIKE, CAR):
        return tour_mode
    band = _band(travel, km)
    walk = travel.cumulative_share[band, WALK]
    if tour_mode == WALK:
        return WALK if walk > 0 else PT
    return WALK if chance < walk else PT


@step
def _choose_modes(
    steps: Steps,
    travel: Travel,
    resident: int,
    here: int,
    at: int,
    km: float,
    modes: tuple[int, bool],
    key: np.uint64,
) -> tuple[int, int, bool]:
    """The mode of this leg and of its tour, and whether the tour's vehicle is left at work."""
    tour_mode, parked = modes
    chance, key = uniform(key)
    days = len(steps.ordinals)
    home, end = steps.offsets[resident * days], steps.offsets[(resident + 1) * days]
    # By coordinates, since some work where they live.
    if steps.lon[here] == steps.lon[home] and steps.lat[here] == steps.lat[home]:
        band = _band(travel, _longest_leg_km(steps, here, at, end, km)[0])
        tour_mode, parked = WALK, False
        while tour_mode < PT and chance >= travel.cumulative_share[band, tour_mode]:
            tour_mode += 1
        chance = uniform(key)[0]
    elif steps.site[here] == AT_WORK:
        parked = False
        if steps.site[at] != AT_HOME:
            longest_km, comes_back = _longest_leg_km(steps, here, at, end, km)
            parked = comes_back and chance < travel.cumulative_share[_band(travel, longest_km), WALK]
    return _leg_mode(travel, WALK if parked else tour_mode, km, chance), tour_mode, parked


@step
def _open_stay(
    stays: Stays, row: int, steps: Steps, resident: int, at: int, start: int, mode: int, km: float
) -> None:
    stays.resident[row], stays.start[row] = resident, start
    stays.intention[row], stays.site[row] = steps.intention[at], steps.site[at]
    stays.lon[row], stays.lat[row] = steps.lon[at], steps.lat[at]
    stays.mode[row], stays.trip_km[row] = mode, km


@subroutine
def _fill_resident(steps: Steps, travel: Travel, stays: Stays, resident: int, row: int) -> tuple[int, int]:
    """Write one resident's stays from `row` on. Returns the next free row and the steps out of reach."""
    days = len(steps.ordinals)
    here = steps.offsets[resident * days]
    tour_mode, parked, unreached, overhang_s = WALK, False, 0, 0
    for day in range(days):
        plan = resident * days + day
        first, last = steps.offsets[plan], steps.offsets[plan + 1] - 1
        midnight = (steps.ordinals[day] - _EPOCH_ORDINAL) * DAY_S
        if steps.site[here] == AT_HOME:
            here, overhang_s = first, 0
        elif overhang_s < SHORTEST_STAY_S:
            overhang_s = SHORTEST_STAY_S + int(
                _LINGER_S * uniform(step_key(steps, resident, plan, first - 1))[0]
            )
        _open_stay(stays, row, steps, resident, here, midnight, NO_TRIP, 0.0)
        arrived_s, ready_s = 0, SHORTEST_STAY_S

        for at in range(max(first, here + 1), last + 1):
            site = steps.site[at]
            if site == NOWHERE or (at < last and steps.start_s[at] + steps.duration_s[at] <= overhang_s):
                continue
            if site == steps.site[here] and steps.intention[at] == steps.intention[here]:
                here = at
                continue
            km = 0.0 if site == steps.site[here] else _leg_km(steps, here, at)
            mode, trip_s, leave_s = NO_TRIP, 0, steps.start_s[at]
            next_tour_mode, next_parked, onward_s = tour_mode, parked, 0
            protected_s = max(SHORTEST_STAY_S, min(steps.duration_s[at] // 2, _PROTECTED_STAY_S))
            if km > 0:
                key = ~step_key(steps, resident, plan, at)
                modes = _choose_modes(steps, travel, resident, here, at, km, (tour_mode, parked), key)
                mode, next_tour_mode, next_parked = modes
                trip_s = travel_s(travel.seconds, mode, km)
                leave_s = 0 if at == first else steps.start_s[at - 1] + steps.duration_s[at - 1]
                if site != AT_HOME and steps.site[last] == AT_HOME:
                    home_km = _leg_km(steps, at, last)
                    home_mode = _leg_mode(travel, next_tour_mode, home_km, 1.0)
                    onward_s = protected_s + travel_s(travel.seconds, home_mode, home_km)
            latest_s = DAY_S - SHORTEST_STAY_S - trip_s - onward_s
            leave_s = max(leave_s, ready_s, overhang_s)
            if leave_s > latest_s:
                # Leave in time to finish before midnight. Only getting home is worth leaving much earlier.
                earliest_s = max(ready_s, leave_s - _EARLIER_S)
                leave_s = latest_s if site == AT_HOME or earliest_s <= latest_s else -1
            if leave_s < arrived_s + SHORTEST_STAY_S:
                unreached += site != steps.site[here]
                continue
            stays.end[row] = midnight + leave_s
            row += 1
            here, arrived_s, tour_mode, parked = at, leave_s + trip_s, next_tour_mode, next_parked
            ready_s = arrived_s + protected_s
            _open_stay(stays, row, steps, resident, at, midnight + arrived_s, mode, km)

        stays.end[row] = midnight + DAY_S
        row += 1
        overhang_s = steps.start_s[last] + steps.duration_s[last] - DAY_S
    return row, unreached


@kernel
def fill_stays(steps: Steps, travel: Travel, stays: Stays) -> tuple[int, int]:
    """Write every resident's stays. Returns their number, and the number of steps out of reach."""
    row, unreached = 0, 0
    for resident in range(len(steps.keys)):
        row, missed = _fill_resident(steps, travel, stays, resident, row)
        unreached += missed
    return row, unreached
