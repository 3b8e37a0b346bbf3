"""Real days as flat arrays: a table of stays, labelled and cut into days for fitting."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from copb.calibration import labels
from copb.calibration.labels import UNLABELLED, Visits
from copb.errors import InputError
from copb.intentions import ERRANDS, HOME, WORK, Intentions
from copb.kernels.arrays import Bools, Floats, Int8s, Int32s, Int64s
from copb.kernels.planner import HOUR_S, OPEN_S
from copb.people.traits import read_traits
from copb.places.city import City
from copb.planning.plans import DAY_S

LONGEST_TRIP_S = HOUR_S
LONGEST_GAP_S = 12 * HOUR_S
SHORTEST_DAY_S = 8 * HOUR_S
LONGEST_STAY_DAYS = 90
_FIRST_ORDINAL = date(1970, 1, 1).toordinal()


@dataclass(frozen=True)
class ObservedDays:
    """Days from 04:00 to 04:00. Day d holds stays `offsets[d]` to `offsets[d + 1]`, and at least one.

    Intentions are built-in ones, with sleep as home. Within a day no two stays in a row are at one place.
    """

    offsets: Int64s
    person: Int64s
    """From here to `home_lat`, one entry a day. A person's days are consecutive entries."""
    ordinal: Int64s
    weight: Floats
    employment: Int8s
    age_years: Floats
    home_lon: Floats
    home_lat: Floats

    intention: Int8s
    """From here to `mode`, one entry a stay. Unknown numbers are NaN."""
    set_out_s: Floats
    """When the stay before it ended, in seconds after the day's midnight."""
    start_s: Floats
    end_s: Floats
    place: Int64s
    """Equal for one person's stays at one place, and -1 at home."""
    lon: Floats
    lat: Floats
    city_row: Int32s
    """The city's nearest place, or -1."""
    trip_km: Floats
    mode: pa.Array

    labelled: bool
    """Whether most intentions came with the file."""
    notes: list[str]

    @property
    def day_count(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def day(self) -> Int64s:
        """Each stay's day."""
        return np.repeat(np.arange(self.day_count), np.diff(self.offsets))

    @property
    def is_weekend(self) -> Bools:
        return (self.ordinal - 1) % 7 >= 5

    @property
    def gap_s(self) -> Floats:
        """The time since the stay before, which may be travel or unobserved. NaN for a day's first."""
        return np.where(np.diff(self.day, prepend=-1) > 0, np.nan, self.start_s - self.set_out_s)


class _People(NamedTuple):
    weight: Floats
    employment: Int8s
    age_years: Floats
    home_lon: Floats
    home_lat: Floats


def observed_days(
    stays: pa.Table, people: pa.Table | None, city: City | None, intentions: Intentions | None = None
) -> ObservedDays:
    """Takes the tables of `read_stays` and `read_people`. `intentions` are by default the city's."""
    source = (stays.schema.metadata or {}).get(b"source", b"the stays").decode()
    notes: list[str] = []
    person_ids = stays["person_id"].combine_chunks().dictionary_encode()
    person = person_ids.indices.to_numpy().astype(np.int64)
    who = _people(person_ids.dictionary, people, source, notes)
    start_s, end_s = (_seconds(stays[side]) for side in ("start", "end"))
    for row in np.flatnonzero(end_s - start_s > LONGEST_STAY_DAYS * DAY_S)[:1]:
        whose, start, end = (stays[name][row] for name in ("person_id", "start", "end"))
        raise InputError(
            f"{source}: person {whose} stays from {start} to {end}, over {LONGEST_STAY_DAYS} days"
        )
    start_s, end_s, set_out_s = _in_sequence(person, start_s, end_s)
    lon, lat = _numbers(stays, "lon"), _numbers(stays, "lat")
    place, has_place = _places(stays, person, lon, lat)
    # What a gap has beyond a plausible trip counts towards the stay that follows it.
    visits = Visits(person, np.fmin(start_s, set_out_s + LONGEST_TRIP_S), end_s, place, has_place, lon, lat)

    rows, by_place = np.full(len(lon), -1, np.int32), np.full(len(lon), UNLABELLED, np.int8)
    if city is not None:
        rows = labels.nearest_rows(city, lon, lat)
        by_place = labels.outings_by_place(city, rows)
    known = intentions or (Intentions() if city is None else city.intentions)
    given = _given_labels(stays, known, bool(has_place.any()), source, notes)
    at_given_home = labels.near(lon, lat, who.home_lon[person], who.home_lat[person])
    intention = labels.inferred(given, visits, at_given_home, who.employment[person], by_place)
    place = np.where(intention == HOME, -1, place)

    stay, day_number = _cut_into_days(person, start_s, end_s, set_out_s)
    if not len(stay):
        raise InputError(f"{source}: no stay falls between 04:00 and midnight")
    opens_day = _differs(person[stay]) | _differs(day_number)
    opens_visit = opens_day | _differs(place[stay])
    end_s = np.maximum.reduceat(end_s[stay], np.flatnonzero(opens_visit))
    stay, day_number, opens_day = stay[opens_visit], day_number[opens_visit], opens_day[opens_visit]
    owner, midnight_s = person[stay][opens_day], day_number * DAY_S
    home_lon, home_lat = _homes(who, visits, intention)
    return ObservedDays(
        offsets=np.append(np.flatnonzero(opens_day), len(stay)),
        person=owner,
        ordinal=day_number[opens_day] + _FIRST_ORDINAL,
        weight=_relative(who.weight[owner], source),
        employment=who.employment[owner],
        age_years=who.age_years[owner],
        home_lon=home_lon[owner],
        home_lat=home_lat[owner],
        intention=_one_workplace(intention[stay], opens_day, end_s - start_s[stay]),
        set_out_s=set_out_s[stay] - midnight_s,
        start_s=start_s[stay] - midnight_s,
        end_s=end_s - midnight_s,
        place=place[stay],
        lon=lon[stay],
        lat=lat[stay],
        city_row=rows[stay],
        trip_km=_numbers(stays, "trip_km")[stay],
        mode=stays["mode"].combine_chunks().cast(pa.string()).take(stay)
        if "mode" in stays.column_names
        else pa.nulls(len(stay), pa.string()),
        labelled=labels.mostly_labelled(given),
        notes=notes,
    )


def observed_from_plans(plans: pa.Table, people: pa.Table | None, intentions: Intentions) -> ObservedDays:
    """The days that a run's `plans` table describes, given its `people` table."""
    start_s = _seconds(plans["date"]) + _numbers(plans, "start_s")
    times = {"start": start_s, "end": start_s + _numbers(plans, "duration_s")}
    intention = plans["intention"].cast(pa.string())
    workplace = pc.if_else(pc.equal(intention, "work"), intention, None)
    stays = pa.table({"person_id": plans["person_id"], "intention": intention, "poi_id": workplace})
    for side, seconds in times.items():
        stays = stays.append_column(side, pa.array(seconds.astype("datetime64[s]")))
    stays = stays.sort_by([("person_id", "ascending"), ("start", "ascending")])
    return observed_days(stays.replace_schema_metadata({"source": "the plans"}), people, None, intentions)


def _numbers(table: pa.Table, name: str) -> Floats:
    if name not in table.column_names:
        return np.full(table.num_rows, np.nan)
    return np.array(table[name].cast(pa.float64()))


def _seconds(times: pa.ChunkedArray) -> Floats:
    return np.array(times.cast(pa.timestamp("s")).cast(pa.int64()), np.float64)


def _differs(values: Int64s) -> Bools:
    """Whether each value differs from the one before. The first does."""
    return np.append(True, values[1:] != values[:-1])


def _relative(weight: Floats, source: str) -> Floats:
    if not weight.sum() > 0:
        raise InputError(f"{source}: everyone in it has a weight of zero")
    return weight / float(weight.mean())


def _people(ids: pa.Array, people: pa.Table | None, source: str, notes: list[str]) -> _People:
    """What `people` says of each of `ids`. Those it lacks have unknown traits and the mean weight."""
    if not len(ids):
        raise InputError(f"{source} has no stays")
    if people is None:
        people = pa.table({"person_id": ids})
    if "person_id" not in people.column_names:
        raise InputError(f"the population needs a person_id column to be matched with {source}")
    rows = pc.index_in(ids.cast(pa.string()), people["person_id"].cast(pa.string()))
    if rows.null_count == len(ids):
        raise InputError(f"{source}: none of its person_id values, such as {ids[0]}, is in the population")
    if rows.null_count:
        notes.append(f"{rows.null_count:,} people are not in the population, so their profiles are unknown.")
    matched = people.take(rows)
    traits, weight = read_traits(matched), _numbers(matched, "weight")
    weight = np.nan_to_num(weight, nan=1.0 if np.isnan(weight).all() else float(np.nanmean(weight)))
    homes = (_numbers(matched, name) for name in ("home_lon", "home_lat"))
    return _People(weight, traits.employment, traits.age_years, *homes)


def _given_labels(
    stays: pa.Table, intentions: Intentions, has_places: bool, source: str, notes: list[str]
) -> Int8s:
    if "intention" not in stays.column_names:
        return np.full(stays.num_rows, UNLABELLED, np.int8)
    given, unknown = labels.given_intentions(stays["intention"], intentions)
    shown = ", ".join(map(repr, unknown[:5]))
    if unknown and not (has_places or np.any(given == HOME)):
        raise InputError(f"{source}: it has intentions such as {shown}; use {', '.join(intentions.names)}")
    if unknown:
        notes.append(f"Stays labelled {shown} were taken as unlabelled: they are not intentions.")
    return given


def _in_sequence(person: Int64s, start_s: Floats, end_s: Floats) -> tuple[Floats, Floats, Floats]:
    """Starts and ends with overlaps given to the earlier stay, and when the stay before each one ended."""
    end_s = np.maximum(start_s, end_s)
    apart_s = person * (end_s.max() - start_s.min() + 1)  # lets one running maximum serve everyone
    end_s = np.maximum.accumulate(end_s + apart_s) - apart_s
    before_s = np.where(_differs(person), np.nan, np.roll(end_s, 1))
    same_day = (before_s - OPEN_S) // DAY_S == (start_s - OPEN_S) // DAY_S
    follows = same_day | (start_s - before_s <= LONGEST_GAP_S)
    return np.fmax(start_s, before_s), end_s, np.where(follows, before_s, np.nan)


def _places(stays: pa.Table, person: Int64s, lon: Floats, lat: Floats) -> tuple[Int64s, Bools]:
    """Numbers each person's places, by poi_id or else by nearness, and tells which stays have either."""
    place = np.full(len(lon), -1)
    if "poi_id" in stays.column_names:
        poi = stays["poi_id"].combine_chunks().dictionary_encode().indices.fill_null(-1).to_numpy()
        place[poi >= 0] = np.unique(person * len(poi) + poi, return_inverse=True)[1][poi >= 0]
    # Each round, everyone's first unplaced fix gathers their other fixes near it.
    left = np.flatnonzero((place < 0) & np.isfinite(lon))
    while len(left):
        seed = left[np.searchsorted(person[left], person[left])]
        joins = labels.near(lon[left], lat[left], lon[seed], lat[seed])
        place[left[joins]] = len(place) + seed[joins]
        left = left[~joins]
    return np.where(place < 0, len(place) + np.arange(len(place)), place), place >= 0


def _homes(who: _People, visits: Visits, intention: Int8s) -> tuple[Floats, Floats]:
    """Each person's home: as given, else where their longest stay at home was."""
    lon, lat = who.home_lon.copy(), who.home_lat.copy()
    stays = np.flatnonzero((intention == HOME) & np.isfinite(visits.lon) & np.isnan(lon[visits.person]))
    stays = stays[np.argsort((visits.start_s - visits.end_s)[stays], kind="stable")]
    people, longest = np.unique(visits.person[stays], return_index=True)
    lon[people], lat[people] = visits.lon[stays[longest]], visits.lat[stays[longest]]
    return lon, lat


def _cut_into_days(
    person: Int64s, start_s: Floats, end_s: Floats, set_out_s: Floats
) -> tuple[Int64s, Int64s]:
    """Pairs of a stay and a day (since 1970) that it touches, in days that were observed for long enough."""
    from_s = np.fmin(start_s, set_out_s)
    first = ((from_s - OPEN_S) // DAY_S).astype(np.int64)
    day_counts = np.maximum((end_s - OPEN_S - 1) // DAY_S - first, 0).astype(np.int64) + 1
    stay = np.repeat(np.arange(len(first)), day_counts)
    day_number = first[stay] + np.arange(len(stay)) - (np.cumsum(day_counts) - day_counts)[stay]

    opens = np.flatnonzero(_differs(person[stay]) | _differs(day_number))
    opened_s, closed_s = (
        np.clip(time_s[stay] - day_number * DAY_S, OPEN_S, DAY_S) for time_s in (from_s, end_s)
    )
    seen_s = np.maximum.reduceat(closed_s, opens) - opened_s[opens]
    owner = person[stay][opens]
    fullest_s = np.maximum.reduceat(seen_s, np.flatnonzero(_differs(owner)))[owner]
    is_whole = (seen_s > 0) & (seen_s >= np.minimum(SHORTEST_DAY_S, fullest_s))
    kept = np.repeat(is_whole, np.diff(opens, append=len(stay)))
    return stay[kept], day_number[kept]


def _one_workplace(intention: Int8s, opens_day: Bools, length_s: Floats) -> Int8s:
    """A resident has one workplace, so of two work stays in a row the shorter becomes an errand."""
    second = np.flatnonzero((intention == WORK) & (np.roll(intention, 1) == WORK) & ~opens_day)
    intention = intention.copy()
    intention[second - (length_s[second] > length_s[second - 1])] = ERRANDS
    return intention
