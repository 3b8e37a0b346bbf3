"""Gives each observed stay an intention: the file's own if it has one, else an inferred one."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from copb import intentions as codes
from copb.calibration.habits_model import NEVER_WORK
from copb.intentions import BUILT_IN, Intentions
from copb.kernels.arrays import Bools, Floats, Int8s, Int32s, Int64s
from copb.kernels.geometry import EARTH_RADIUS_KM, distances_km
from copb.kernels.planner import HOUR_S
from copb.places.city import City
from copb.planning.plans import DAY_S

UNLABELLED = -1
SAME_PLACE_KM = 0.15
NEAREST_PLACE_KM = 0.25
SHORTEST_WORKDAY_HOURS = 3.0
LEAST_SHARE_OF_DAYS_AT_WORK = 0.25

# Other surveys' words for the built-in intentions.
_SYNONYMS = {
    codes.WORK: "working workplace job office business school education study university college",
    codes.HOME: "sleeping at_home residence residential",
    codes.EAT: "eating eat_out eatout meal meals dining food restaurant",
    codes.SHOP: "shopping grocery groceries",
    codes.SPORTS: "sport exercise gym",
    codes.EXCURSION: "sightseeing tourism park",
    codes.LEISURE: "social visit recreation entertainment",
    codes.MEDICAL: "health healthcare doctor hospital",
    codes.ERRANDS: "errand escort personal_business service services",
}


class Visits(NamedTuple):
    """Stays in order of person and time, one entry each. Times are seconds since 1970, local."""

    person: Int64s
    start_s: Floats
    end_s: Floats
    place: Int64s
    """Equal for one person's stays at one place."""
    has_place: Bools
    """False for a stay with no poi_id and no coordinates, which is a place of its own."""
    lon: Floats
    lat: Floats


def _built_in_codes(intentions: Intentions) -> dict[str, int]:
    """By name. A user's intention has the code of the one that it is like."""
    code_of = {intention.name: code for code, intention in enumerate(BUILT_IN)}
    return code_of | {own.name: code_of[own.like] for own in intentions.all if own.like}


def given_intentions(labels: pa.ChunkedArray, intentions: Intentions) -> tuple[Int8s, list[str]]:
    """The built-in code of each label, or UNLABELLED, and the words that were not understood."""
    code_of = {word: code for code, words in _SYNONYMS.items() for word in words.split()}
    code_of |= _built_in_codes(intentions) | {"sleep": codes.HOME}
    coded = labels.cast(pa.string()).fill_null("").combine_chunks().dictionary_encode()
    words = coded.dictionary.to_pylist()
    known = np.array([code_of.get(word, UNLABELLED) for word in words], np.int8)
    return known[coded.indices.to_numpy()], [word for word in words if word and word not in code_of]


def near(lon_a: Floats, lat_a: Floats, lon_b: Floats, lat_b: Floats) -> Bools:
    """Whether two fixes could be one place. False if either is missing."""
    return np.isfinite(lon_a + lon_b) & (distances_km(lon_a, lat_a, lon_b, lat_b) <= SAME_PLACE_KM)


def nearest_rows(city: City, lon: Floats, lat: Floats) -> Int32s:
    """The city's nearest place to each point, or -1 if none is within NEAREST_PLACE_KM."""
    from scipy.spatial import cKDTree

    tree = cKDTree(_in_space_km(city.places.lon, city.places.lat), balanced_tree=False, compact_nodes=False)
    rows, located = np.full(len(lon), -1, np.int32), np.isfinite(lon)
    km, found = tree.query(_in_space_km(lon[located], lat[located]), distance_upper_bound=NEAREST_PLACE_KM)
    rows[located] = np.where(np.isfinite(km), found, -1)
    return rows


def _in_space_km(lon: Floats, lat: Floats) -> Floats:
    east, north = np.radians(lon), np.radians(lat)
    axes = (np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north))
    return np.column_stack([EARTH_RADIUS_KM * axis for axis in axes])


def inferred(
    intention: Int8s, visits: Visits, at_given_home: Bools, employment: Int8s, by_place: Int8s
) -> Int8s:
    """Fills in what is UNLABELLED. Work is inferred only where the file's labels are few."""
    is_labelled = mostly_labelled(intention)
    intention = _with_homes(intention, visits, at_given_home)
    if not is_labelled:
        intention = _with_workplaces(intention, visits, employment)
    for guess in (by_place, _outings_by_time(visits)):
        intention = np.where(intention == UNLABELLED, guess, intention)
    # These people get no workplace, so a class or a voluntary shift becomes an outing.
    intention[(intention == codes.WORK) & np.isin(employment, NEVER_WORK)] = codes.LEISURE
    return intention


def mostly_labelled(intention: Int8s) -> bool:
    return bool(np.count_nonzero(intention != UNLABELLED) * 2 > len(intention))


def _with_homes(intention: Int8s, visits: Visits, at_given_home: Bools) -> Int8s:
    """Labels the home of each person who has none: the given one, else where they spend the night."""
    small_hours = _hours_between(visits, 0, 6)
    is_home = at_given_home
    if not np.any(intention == codes.HOME):
        is_home = is_home | (~visits.has_place & (small_hours + _hours_between(visits, 23, 24) > 0.5))
    intention = np.where((intention == UNLABELLED) & is_home, codes.HOME, intention).astype(np.int8)
    hours = small_hours + 0.1 * _hours_between(visits, 21, 24)
    return _with_anchor(intention, codes.HOME, visits, hours, np.full(len(hours), 1e-6))


def _with_workplaces(intention: Int8s, visits: Visits, employment: Int8s) -> Int8s:
    """Labels work: the place where someone who may work spends most working hours, if they are enough."""
    day = visits.start_s // DAY_S
    is_new_day = (np.diff(day, prepend=-1) != 0) | (np.diff(visits.person, prepend=-1) != 0)
    days_seen = np.bincount(visits.person, is_new_day)[visits.person]
    needed = SHORTEST_WORKDAY_HOURS * np.maximum(1, LEAST_SHARE_OF_DAYS_AT_WORK * days_seen)
    is_weekend = (day + 3) % 7 >= 5  # 1970 began on a Thursday
    hours = _hours_between(visits, 7, 19) * np.where(is_weekend, 0.5, 1) * ~np.isin(employment, NEVER_WORK)
    return _with_anchor(intention, codes.WORK, visits, hours, needed)


def _with_anchor(intention: Int8s, anchor: int, visits: Visits, hours: Floats, needed: Floats) -> Int8s:
    """Labels open stays at each person's anchor: the place so labelled, else the top one in `hours`."""
    is_open, place = intention == UNLABELLED, visits.place
    at_place = np.bincount(place, hours * is_open)[place]
    merit = np.where(intention == anchor, np.inf, at_place * is_open)
    order = np.lexsort((-merit, visits.person))
    best = order[np.searchsorted(visits.person, visits.person)]
    is_there = (place == place[best]) & (merit[best] >= needed)
    return np.where(is_open & is_there, anchor, intention).astype(np.int8)


def _hours_between(visits: Visits, from_hour: int, to_hour: int) -> Floats:
    """How much of each stay falls between two hours of the clock, on any number of days."""

    def since_1970(time_s: Floats) -> Floats:
        days, hour = np.divmod(time_s / HOUR_S, 24)
        hours: Floats = days * (to_hour - from_hour) + np.clip(hour - from_hour, 0, to_hour - from_hour)
        return hours

    return since_1970(visits.end_s) - since_1970(visits.start_s)


def outings_by_place(city: City, rows: Int32s) -> Int8s:
    """What a stay at each place is for, when it is not the person's own home or workplace."""
    code_of = _built_in_codes(city.intentions)
    other_use = {codes.HOME: codes.LEISURE, codes.SLEEP: codes.LEISURE, codes.WORK: codes.ERRANDS}
    # Schools count as workplaces, and so does UNMAPPED, whose code of -1 picks the last entry.
    served = [code_of.get(kind, codes.WORK) for kind in (*city.intentions.place_kinds, "unmapped")]
    outing = np.array([other_use.get(code, code) for code in served], np.int8)
    return np.where(rows < 0, UNLABELLED, outing[city.places.kind[rows]]).astype(np.int8)


def _outings_by_time(visits: Visits) -> Int8s:
    """A guess from the hour and the length alone, for stays that nothing else explains."""
    minutes, hour = (visits.end_s - visits.start_s) / 60, visits.start_s % DAY_S / HOUR_S
    is_mealtime = ((hour >= 11.5) & (hour < 14)) | ((hour >= 18) & (hour < 21))
    cases = [minutes < 20, is_mealtime & (minutes < 100), minutes < 75]
    return np.select(cases, [codes.ERRANDS, codes.EAT, codes.SHOP], codes.LEISURE).astype(np.int8)
