"""Real days, retold as the decisions that the compact planner makes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from copb.calibration.days import ObservedDays
from copb.calibration.habits_model import groups_and_age_bands
from copb.intentions import HOME, SLEEP, WORK
from copb.kernels import planner
from copb.kernels.arrays import Floats, Int8s, Int64s
from copb.kernels.planner import MIDNIGHT_S, OPEN_S, OVERNIGHT_SLOT_S, TRAVEL_ALLOWANCE_S


class Cases(NamedTuple):
    """One entry a case in every array."""

    levels: dict[str, NDArray[Any]]
    """By the name of an axis of `copb.calibration.habits_model`."""
    weight: Floats


class Decisions(NamedTuple):
    patterns: Cases
    trips: Cases
    """Its `since` is the slot of the previous departure."""
    nights_away: Cases


def decisions_in(days: ObservedDays) -> Decisions:
    """Weights add up to the effective number of days, so that a sample of uneven weights counts for less."""
    weight = days.weight * days.weight.sum() / np.square(days.weight).sum()
    group, age_band = groups_and_age_bands(days.employment, days.age_years)
    weekend = days.is_weekend.astype(np.int8)
    day, goal, leave_s = _trips(days)

    trip_count = np.bincount(day, minlength=days.day_count)
    first_trip = (np.cumsum(trip_count) - trip_count)[day]
    done = np.arange(len(day)) - first_trip
    works = np.bincount(day, goal == WORK, days.day_count) > 0
    shifts_before = np.cumsum(goal == WORK) - (goal == WORK)
    has_worked = shifts_before > shifts_before[first_trip]
    slot = (leave_s - OPEN_S).astype(np.int64) // planner.SLOT_S
    patterns = {
        "weekend": weekend,
        "group": group,
        "age": age_band,
        "works": works.astype(np.int8),
        "trips": np.minimum(trip_count, planner.MOST_TRIPS),
    }
    trips = {
        "weekend": weekend[day],
        "group": group[day],
        "here": np.where(done, np.roll(goal, 1), SLEEP),
        "duty": np.where(has_worked, planner.WORK_DONE, works[day] * planner.WORK_AHEAD),
        "left": np.minimum(trip_count[day] - done, planner.TRIPS_LEFT_CLASSES) - 1,
        "since": np.where(done, np.roll(slot, 1), 0),
        "slot": slot,
        "hour": slot * planner.SLOT_S // planner.HOUR_S,
        "next": goal,
    }
    ends_away = (done == trip_count[day] - 1) & (goal != HOME)
    away = np.bincount(goal[ends_away], weight[day][ends_away], planner.INTENTIONS).astype(float)
    return Decisions(Cases(patterns, weight), Cases(trips, weight[day]), _nights_away(days, weight, away))


def _trips(days: ObservedDays) -> tuple[Int64s, Int8s, Floats]:
    """The day, goal and departure of each trip before midnight, in days that all open at home."""
    day, first, last = days.day, days.offsets[:-1], days.offsets[1:] - 1
    opening = days.intention[first]
    # Someone who moved there in the small hours is spending the night there: it takes home's role.
    moved = ((opening != HOME) & (days.set_out_s[first] > 0))[day]
    goal = np.where(moved & (days.intention == HOME), opening[day], days.intention)
    goal[moved & (days.place == days.place[first][day])] = HOME

    # A record that begins away from home in the daytime has left out the trips from and to home.
    unseen = (goal[first] != HOME) & (days.start_s[first] > OPEN_S) & np.isnan(days.set_out_s[first])
    leave_s = days.set_out_s.copy()
    leave_s[first] = np.where(unseen, np.maximum(OPEN_S, days.start_s[first] - TRAVEL_ALLOWANCE_S), np.nan)
    after = last[unseen] + 1
    day, goal = np.insert(day, after, day[after - 1]), np.insert(goal, after, HOME)
    leave_s = np.insert(leave_s, after, days.end_s[after - 1])

    is_trip = leave_s < MIDNIGHT_S
    day, goal, leave_s = day[is_trip], goal[is_trip], leave_s[is_trip]
    from_home = (np.diff(day, prepend=-1) > 0) | (np.roll(goal, 1) == HOME)
    moves = ~(from_home & (goal == HOME))
    return day[moves], goal[moves], leave_s[moves]


def _nights_away(days: ObservedDays, weight: Floats, away_at_midnight: Floats) -> Cases:
    """When stays away from home that cover midnight end. Those never seen to end do so before 04:00."""
    day = days.day
    is_first = np.diff(day, prepend=-1) > 0
    is_followed = np.append(~is_first[1:], False)
    is_night = np.where(
        is_first,
        ~(days.set_out_s > 0) & (days.start_s <= OPEN_S),
        (days.set_out_s < MIDNIGHT_S) & (days.end_s >= MIDNIGHT_S),
    )
    slot = (days.end_s % MIDNIGHT_S // OVERNIGHT_SLOT_S).astype(np.int64)
    seen = is_night & is_followed & (days.intention != HOME) & (slot < planner.OVERNIGHT_SLOTS)
    counts = np.zeros((planner.INTENTIONS, planner.OVERNIGHT_SLOTS))
    np.add.at(counts, (days.intention[seen], slot[seen]), weight[day][seen])

    unseen = away_at_midnight * max(0.0, 1 - counts.sum() / max(away_at_midnight.sum(), 1e-9))
    spread = np.minimum(
        np.arange(OPEN_S // OVERNIGHT_SLOT_S) + 0.5, 2
    )  # rises gently, so midnight has no peak
    counts[:, : len(spread)] += np.outer(unseen, spread / spread.sum())
    here, overnight = np.indices(counts.shape).reshape(2, -1)
    return Cases({"here": here, "overnight": overnight}, counts.ravel())
