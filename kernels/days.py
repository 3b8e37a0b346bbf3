"""Cuts stays into days of visits: the form in which generated and real days are compared."""

import math
from typing import NamedTuple

from copb.kernels.arrays import Bools, Floats, Int32s, Int64s
from copb.kernels.compiling import kernel, step

OPEN_S = 4 * 3600
CLOSE_S = 24 * 3600
SLOT_S = 1800
SLOTS = (CLOSE_S - OPEN_S) // SLOT_S
SLOT_PROBE_S = 7 * 60
"""A slot is read this long after it opens, away from the round minutes that diarists favour."""
UNLABELLED = -1


class Stays(NamedTuple):
    """Sorted by person and start. Times are seconds since 1970; a missing coordinate is NaN."""

    opens_person: Bools
    start_s: Int64s
    end_s: Int64s
    intention: Int32s
    lon: Floats
    lat: Floats
    trip_km: Floats


class Visits(NamedTuple):
    """Stays cut to one day's hours. Times are seconds after that day's midnight."""

    start_s: Int32s
    end_s: Int32s
    intention: Int32s
    lon: Floats
    lat: Floats
    trip_km: Floats


@step
def first_slot_from(time_s: int) -> int:
    """The first slot that is read at or after a time within the day's hours."""
    return (time_s - OPEN_S - SLOT_PROBE_S + SLOT_S - 1) // SLOT_S


@step
def _is_same_place(stays: Stays, stay: int, visits: Visits, visit: int, home: int) -> bool:
    if math.isnan(stays.lon[stay]):
        return bool(stays.intention[stay] == home and visits.intention[visit] == home)
    return bool(stays.lon[stay] == visits.lon[visit] and stays.lat[stay] == visits.lat[visit])


@kernel
def cut_days(stays: Stays, home: int, offsets: Int64s, person: Int64s, date: Int64s, visits: Visits) -> int:
    """Fills `visits` and each day's first visit, person and date (days since 1970). Returns the day count.

    The outputs need room for one entry for each calendar day that each stay touches, and `offsets` one more.
    """
    days, count, who = 0, 0, -1
    for stay in range(len(stays.start_s)):
        who += stays.opens_person[stay]
        is_last = stay + 1 == len(stays.start_s) or stays.opens_person[stay + 1]
        first_date, last_date = stays.start_s[stay] // CLOSE_S, stays.end_s[stay] // CLOSE_S
        next_date = last_date + 1 if is_last else stays.start_s[stay + 1] // CLOSE_S
        for today in range(first_date, min(last_date, next_date) + 1):
            start_s = max(stays.start_s[stay] - today * CLOSE_S, OPEN_S)
            end_s = min(stays.end_s[stay] - today * CLOSE_S, CLOSE_S)
            if end_s <= OPEN_S:
                continue
            days_since = today - date[days - 1] if days and person[days - 1] == who else -1
            trails_off = next_date > today and end_s < CLOSE_S - SLOT_S
            if days_since == 1 and trails_off and (start_s == OPEN_S or is_last):
                continue  # The morning after a recorded day is not another day.
            if days_since != 0:
                offsets[days], person[days], date[days] = count, who, today
                days += 1
            elif _is_same_place(stays, stay, visits, count - 1, home):
                visits.end_s[count - 1] = max(visits.end_s[count - 1], end_s)
                continue
            visits.start_s[count], visits.end_s[count] = start_s, end_s
            visits.intention[count], visits.trip_km[count] = stays.intention[stay], stays.trip_km[stay]
            visits.lon[count], visits.lat[count] = stays.lon[stay], stays.lat[stay]
            count += 1
    offsets[days] = count
    return days


@kernel
def fill_slots(offsets: Int64s, visits: Visits, visit_at: Int32s) -> None:
    """Writes the visit under way in each slot to `visit_at` (days x SLOTS), and leaves the gaps alone."""
    for day in range(len(offsets) - 1):
        for visit in range(offsets[day + 1] - 1, offsets[day] - 1, -1):
            for slot in range(first_slot_from(visits.start_s[visit]), first_slot_from(visits.end_s[visit])):
                visit_at[day, slot] = visit
