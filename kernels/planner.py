"""Draws plans from the compact planner's tables.

A day is drawn as: whether it includes work, how many trips it has, and then for each trip when it
leaves and what it is for. Each draw knows the `situation`: the kind of day, the person's group, where
they are, how many trips are left and whether work is still to come.
"""

from typing import NamedTuple

import numpy as np

from copb.kernels.arrays import Bools, Float32s, Int8s, Int32s, Int64s
from copb.kernels.compiling import kernel, step, subroutine
from copb.kernels.randomness import child_key, uniform

HOUR_S = 3600
OPEN_S, MIDNIGHT_S = 4 * HOUR_S, 24 * HOUR_S
SLOT_S, OVERNIGHT_SLOT_S = 900, 1800
SLOTS, HOURS, OVERNIGHT_SLOTS = (MIDNIGHT_S - OPEN_S) // SLOT_S, (MIDNIGHT_S - OPEN_S) // HOUR_S, 28
MOST_TRIPS = 15
MOST_STEPS = MOST_TRIPS + 4

# Codes of copb.intentions. As the place that a trip leaves, SLEEP is home before the day's first trip.
WORK, HOME, SLEEP, INTENTIONS = 0, 1, 7, 10
CHILDREN, GROUPS = 2, 6
TRIPS_LEFT_CLASSES = 5
DAY_OFF, WORK_AHEAD, WORK_DONE, DUTIES = range(4)

TRAVEL_ALLOWANCE_S = 900
SHORTEST_SPAN_S = 300
LAST_TRIP_S = 23 * HOUR_S
"""A trip that leaves later is the day's last: more would pile up before midnight."""

# How often a draw repeats the person's own habit. A one-day survey cannot measure these.
WORKS_AS_USUAL, TRAVELS_AS_USUAL, KEEPS_USUAL_HOURS = 0.7, 0.35, 0.9
HABIT_WOBBLE = 0.04

BEDTIME_S, WAKING_S = 23 * HOUR_S, 7 * HOUR_S
CHILD_EARLIER_S, WEEKEND_LATER_S = 5400, 2700
PERSONAL_SHIFT_S, NIGHTLY_SHIFT_S = 4500, 1800
SHORTEST_ROUTINE_S, LONGEST_ROUTINE_S = 1500, 4500

# Numbers of the keys under a person's. Dates are far larger, and trips left are 1 to MOST_TRIPS.
_WORKS_KEY, _TRAVELS_KEY, _LEAVES_KEY = 20, 22, 24


class Tables(NamedTuple):
    """Names that end in `_up_to` hold cumulative shares along the last axis."""

    work_share: Float32s
    """By weekend, group and age band."""
    trips_up_to: Float32s
    """By weekend, group, age band and whether the day includes work."""
    clock_odds: Float32s
    """By situation and slot of the day."""
    span_odds: Float32s
    """By situation and slots since the last departure."""
    odds_total: Float32s
    """By situation and slot of the last departure: the sum of clock odds times span odds."""
    next_up_to: Float32s
    """By situation and hour of the departure."""
    overnight_up_to: Float32s
    """By intention: the slot after midnight in which a stay away ends."""
    variant_up_to: Float32s
    """By intention: the share that goes to each of the user's own."""


class Steps(NamedTuple):
    offsets: Int64s
    intention: Int8s
    start_s: Int32s
    duration_s: Int32s


@step
def _pick(up_to: Float32s, draw: float) -> int:
    passed = 0
    for i in range(len(up_to)):
        passed += up_to[i] <= draw
    return passed


@subroutine
def _habitual(person_key: np.uint64, habit: int, loyalty: float, fresh: float) -> float:
    """A uniform number that, with probability `loyalty`, lies near the person's own for this habit.

    The wobble is reflected at 0 and 1, so the number stays uniform and no one-day share changes.
    """
    if fresh >= loyalty:
        return (fresh - loyalty) / (1.0 - loyalty)
    usual = uniform(child_key(person_key, habit))[0]
    draw = abs(usual + HABIT_WOBBLE * (2.0 * fresh / loyalty - 1.0))
    return min(draw, 2.0 - draw)


@step
def _departure_s(tables: Tables, situation: int, since_s: int, draw: float) -> int:
    first = (since_s - OPEN_S) // SLOT_S
    rest = draw * tables.odds_total[situation, first]
    slot, odds = first, 1.0
    for slot in range(first, SLOTS):
        odds = tables.clock_odds[situation, slot] * tables.span_odds[situation, slot - first]
        if rest < odds:
            break
        rest -= odds
    earliest_s = max(OPEN_S + slot * SLOT_S, since_s + SHORTEST_SPAN_S)
    latest_s = max(OPEN_S + (slot + 1) * SLOT_S, earliest_s + SHORTEST_SPAN_S)
    return min(earliest_s + int((latest_s - earliest_s) * min(rest / odds, 1.0)), MIDNIGHT_S - 2)


@subroutine
def _sleep_shift_s(personal: float, night_key: np.uint64, before_weekend: bool) -> int:
    nightly = 2.0 * uniform(night_key)[0] - 1.0
    return int(personal * PERSONAL_SHIFT_S + nightly * NIGHTLY_SHIFT_S) + before_weekend * WEEKEND_LATER_S


@step
def _add(steps: Steps, count: int, intention: int, start_s: int, end_s: int) -> int:
    steps.intention[count] = intention
    steps.start_s[count] = start_s
    steps.duration_s[count] = end_s - start_s
    return count + (end_s > start_s)


@kernel
def fill_plans(
    tables: Tables,
    key: np.uint64,
    first_number: int,
    group: Int8s,
    age_band: Int8s,
    first_ordinal: int,
    is_weekend: Bools,
    steps: Steps,
) -> None:
    """Plans consecutive days for consecutive residents. `is_weekend` runs one day past the last.

    `steps` needs room for MOST_STEPS a plan, and one more.
    """
    days = len(is_weekend) - 1
    count = steps.offsets[0] = 0
    for person in range(len(group)):
        person_key = child_key(key, first_number + person)
        draw, sleep_key = uniform(child_key(person_key, _LEAVES_KEY))
        personal = 2.0 * draw - 1.0  # those who leave early also sleep early
        usual_bed_s = BEDTIME_S - (group[person] == CHILDREN) * CHILD_EARLIER_S
        shift_s = _sleep_shift_s(personal, child_key(sleep_key, first_ordinal), is_weekend[0])
        bed_s, back_s = usual_bed_s + shift_s, 0

        for day in range(days):
            weekend = int(is_weekend[day])
            draw, day_key = uniform(child_key(person_key, first_ordinal + day))
            draw = _habitual(person_key, _WORKS_KEY + weekend, WORKS_AS_USUAL, draw)
            works = int(draw < tables.work_share[weekend, group[person], age_band[person]])
            draw, day_key = uniform(day_key)
            draw = _habitual(person_key, _TRAVELS_KEY + weekend, TRAVELS_AS_USUAL, draw)
            left = _pick(tables.trips_up_to[weekend, group[person], age_band[person], works], draw)
            draw, day_key = uniform(day_key)
            routine_s = SHORTEST_ROUTINE_S + int(draw * (LONGEST_ROUTINE_S - SHORTEST_ROUTINE_S))

            here, shown, duty = SLEEP, HOME, works * WORK_AHEAD
            since_s = max(OPEN_S, back_s)
            while True:
                situation = ((weekend * GROUPS + group[person]) * INTENTIONS + here) * DUTIES + duty
                situation = situation * TRIPS_LEFT_CLASSES + min(left, TRIPS_LEFT_CLASSES) - 1
                leave_s = MIDNIGHT_S
                draw, day_key = uniform(day_key)
                if left:
                    if here == WORK or (here == SLEEP and works):
                        habit = left if here == WORK else _LEAVES_KEY
                        draw = _habitual(person_key, habit, KEEPS_USUAL_HOURS, draw)
                    leave_s = _departure_s(tables, situation, since_s, draw)
                elif here != HOME and here != SLEEP:
                    slot = _pick(tables.overnight_up_to[here], draw)
                    draw, day_key = uniform(day_key)
                    leave_s += int((slot + draw) * OVERNIGHT_SLOT_S)

                start_s = since_s + min(TRAVEL_ALLOWANCE_S, (min(leave_s, MIDNIGHT_S) - since_s) // 2)
                if here == SLEEP:
                    asleep_s = max(0, bed_s - MIDNIGHT_S)
                    start_s = min(WAKING_S + shift_s, leave_s - routine_s)
                    if start_s - asleep_s < HOUR_S:
                        asleep_s = start_s = 0
                    count = _add(steps, count, HOME, 0, asleep_s)
                    count = _add(steps, count, SLEEP, asleep_s, start_s)
                if not left:
                    break
                count = _add(steps, count, shown, start_s, leave_s)

                if left > 1 and leave_s > LAST_TRIP_S:
                    situation -= min(left, TRIPS_LEFT_CLASSES) - 1
                    left = 1
                draw, day_key = uniform(day_key)
                here = shown = _pick(tables.next_up_to[situation, (leave_s - OPEN_S) // HOUR_S], draw)
                if tables.variant_up_to.shape[1]:
                    variant = _pick(tables.variant_up_to[here], uniform(child_key(day_key, 0))[0])
                    shown = INTENTIONS + variant if variant < tables.variant_up_to.shape[1] else here
                duty = WORK_DONE if here == WORK else duty
                since_s, left = leave_s, left - 1

            shift_s = _sleep_shift_s(
                personal, child_key(sleep_key, first_ordinal + day + 1), is_weekend[day + 1]
            )
            if shown == HOME:
                bed_s, back_s = max(usual_bed_s + shift_s, start_s + routine_s), 0
                count = _add(steps, count, HOME, start_s, min(bed_s, MIDNIGHT_S))
                count = _add(steps, count, SLEEP, bed_s, MIDNIGHT_S)
            else:
                back_s = leave_s - MIDNIGHT_S + TRAVEL_ALLOWANCE_S
                bed_s = MIDNIGHT_S + back_s + routine_s
                count = _add(steps, count, shown, start_s, leave_s)
            steps.offsets[person * days + day + 1] = count
