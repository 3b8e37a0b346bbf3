"""Adds days of visits to weighted histograms, in one pass. A day of weight zero is left out."""

import math
from typing import NamedTuple

import numpy as np

from copb.kernels.arrays import Floats, Int32s, Int64s, Keys
from copb.kernels.compiling import kernel, step
from copb.kernels.days import CLOSE_S, OPEN_S, UNLABELLED, Visits, first_slot_from

KM_PER_DEGREE = 111.195
RADIUS_BIN_KM = 0.5
ZONE_CELLS = 5
"""A zone's side, in cells of 1 km."""
CELL_BITS = 16
"""A cell's key holds its column, then its row, each counted from the middle of this many bits."""
_HOUR_S = 3600
_HOUR_TURNS_S = 900
"""Hour bins turn at a quarter to, since diaries heap on the hour and the half hour."""


class Schedules(NamedTuple):
    """A histogram's last bin takes everything beyond it."""

    visits_a_day: Floats
    duration_h: Floats
    departure_h: Floats
    seconds_by_intention: Floats
    slot_changes: Floats
    """Groups x (SLOTS + 1) x (intentions + 1): the weight that joins at each slot, less what leaves.
    The extra intention is for unlabelled visits."""


class Ranges(NamedTuple):
    radius: Floats
    jump_km: Floats
    places_a_day: Floats


class Plane(NamedTuple):
    """A flat map of one city, in km from latitude and longitude zero."""

    lon: float
    """Any longitude in the city, so that one on the date line stays in one piece."""
    km_per_lon: float


class Footprints(NamedTuple):
    """One entry a visit. The weight is zero where there is nothing to count."""

    cell: Keys
    cell_weight: Floats
    move: Keys
    """The key of the zone left, then of the zone reached."""
    move_weight: Floats


@step
def _add(histogram: Floats, position: float, weight: float) -> None:
    histogram[int(max(0.0, min(position, len(histogram) - 1.0)))] += weight


@kernel
def tally_schedules(offsets: Int64s, visits: Visits, weight: Floats, group: Int32s, out: Schedules) -> None:
    """`weight` and `group` have one entry a day."""
    for day in range(len(weight)):
        if weight[day] == 0:
            continue
        first, stop = offsets[day], offsets[day + 1]
        _add(out.visits_a_day, stop - first, weight[day])
        left_s, free_slot = OPEN_S, 0
        for visit in range(first, stop):
            start_s, end_s, intention = visits.start_s[visit], visits.end_s[visit], visits.intention[visit]
            # From departure to departure, since the gaps in phone traces are mostly unobserved time.
            leaves_s = end_s if visit + 1 < stop else CLOSE_S
            _add(out.duration_h, (leaves_s - left_s + _HOUR_TURNS_S) // _HOUR_S, weight[day])
            if visit + 1 < stop:
                _add(out.departure_h, (end_s + _HOUR_TURNS_S) // _HOUR_S, weight[day])
            left_s = leaves_s
            if intention != UNLABELLED:
                out.seconds_by_intention[intention] += (end_s - start_s) * weight[day]
            joins, leaves = max(first_slot_from(start_s), free_slot), first_slot_from(end_s)
            if joins < leaves:
                out.slot_changes[group[day], joins, intention] += weight[day]
                out.slot_changes[group[day], leaves, intention] -= weight[day]
                free_slot = leaves


@step
def _cell_key(column: int, row: int) -> np.uint64:
    middle = 1 << (CELL_BITS - 1)
    return np.uint64((column + middle) << CELL_BITS | (row + middle))


@step
def _is_new_place(visits: Visits, first: int, visit: int) -> bool:
    for earlier in range(first, visit):
        if visits.lon[earlier] == visits.lon[visit] and visits.lat[earlier] == visits.lat[visit]:
            return False
    return True


@kernel
def tally_ranges(
    offsets: Int64s, visits: Visits, weight: Floats, plane: Plane, out: Ranges, footprints: Footprints
) -> None:
    """Skips visits without coordinates. The weights in `footprints` must start at zero."""
    for day in range(len(weight)):
        count, places, follows = 0, 0, False
        mean_x, mean_y, spread, last_x, last_y, last_zone = 0.0, 0.0, 0.0, 0.0, 0.0, np.uint64(0)
        for visit in range(offsets[day], offsets[day + 1]):
            lon = visits.lon[visit]
            if weight[day] == 0 or math.isnan(lon):
                follows = False
                continue
            if abs(lon - plane.lon) > 180:
                lon += math.copysign(360, plane.lon)
            x, y = lon * plane.km_per_lon, visits.lat[visit] * KM_PER_DEGREE
            column, row = math.floor(x), math.floor(y)
            zone = _cell_key(column // ZONE_CELLS, row // ZONE_CELLS)
            footprints.cell[visit], footprints.cell_weight[visit] = _cell_key(column, row), weight[day]
            if follows:
                _add(out.jump_km, math.sqrt((x - last_x) ** 2 + (y - last_y) ** 2), weight[day])
                footprints.move[visit] = last_zone << np.uint64(2 * CELL_BITS) | zone
                footprints.move_weight[visit] = weight[day]
            if places < len(out.places_a_day):
                places += _is_new_place(visits, offsets[day], visit)
            count += 1
            east, north = x - mean_x, y - mean_y
            mean_x, mean_y = mean_x + east / count, mean_y + north / count
            spread += east * (x - mean_x) + north * (y - mean_y)
            follows, last_x, last_y, last_zone = True, x, y, zone
        if count:
            _add(out.radius, math.sqrt(spread / count) / RADIUS_BIN_KM, weight[day])
            _add(out.places_a_day, places, weight[day])


@kernel
def add_to_table(keys: Keys, weights: Floats, room: int, table_keys: Keys, totals: Floats) -> tuple[int, int]:
    """Sums weights by key in an open hash table, until `room` new keys have gone in.

    The table's length is a power of two, and a total of zero marks a free slot. Returns how many of
    `keys` were read, and how many were new.
    """
    mask, added = np.uint64(len(totals) - 1), 0
    for i in range(len(keys)):
        if weights[i] == 0:
            continue
        mixed = (keys[i] ^ keys[i] >> np.uint64(29)) * np.uint64(0x9E3779B97F4A7C15)
        slot = mixed >> np.uint64(40) & mask
        while totals[slot] != 0 and table_keys[slot] != keys[i]:
            slot = (slot + np.uint64(1)) & mask
        if totals[slot] == 0:
            if added == room:
                return i, added
            table_keys[slot] = keys[i]
            added += 1
        totals[slot] += weights[i]
    return len(keys), added
