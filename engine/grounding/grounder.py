"""Grounds plans in a city: gives each step a place, and each trip a mode and a travel time."""

import math
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from copb.calibration.model import Calibration
from copb.calibration.movement import COMMUTES, MODES, Movement, Reach, mode_shares
from copb.grounding.columns import people_batch, stays_batch
from copb.grounding.venues import Venues
from copb.intentions import HOME, SLEEP, WORK
from copb.kernels.arrays import Bools, Floats, Int32s, Int64s, read_only
from copb.kernels.grounding_places import REMEMBERED_STEPS, Anchors, Progress, Queues, Rules, choose_places
from copb.kernels.grounding_steps import AT_HOME, AT_WORK, NO_TRIP, NOWHERE, UNCHOSEN, Steps
from copb.kernels.grounding_times import BANDS_PER_ROOT_KM, Stays, Travel, fill_stays
from copb.kernels.randomness import child_keys, root_key, uniforms
from copb.people.residents import Employment, Residents
from copb.places.city import City
from copb.places.gravity import Gravity
from copb.planning.plans import Plans

_DISTANCE_BANDS = 256
_QUEUE_TYPES = (np.float64, np.float64, np.uint64, np.int32, np.int32)
_STAY_TYPES = (np.int32, np.int64, np.int64, np.int8, np.int32, np.float64, np.float64, np.int8, np.float32)


class Grounded(NamedTuple):
    stays: pa.RecordBatch
    people: pa.RecordBatch
    counts: dict[str, int]


class Workplaces(NamedTuple):
    """Each resident's workplace or school. Coordinates are NaN for those who have none."""

    place: Int32s
    """A row of the city, or -1."""
    lon: Floats
    lat: Floats
    nearest_fallbacks: int


class Grounder:
    """A resident's stays depend only on the seed, their number, their plans and the dates.

    Threads may share one.
    """

    def __init__(self, city: City, calibration: Calibration, dates: Sequence[date], seed: int):
        self._city = city
        self._seed = seed
        self._ordinals = np.array([day.toordinal() for day in dates], np.int64)
        self._venues = Venues(city, calibration.movement)
        self._travel = _travel(calibration.movement)
        self._rules = _rules(city, calibration.movement, self._venues, self._travel)
        self.notes = self._venues.notes

    def ground(self, residents: Residents, plans: Plans) -> Grounded:
        step_count = len(plans.intention)
        steps = Steps(
            offsets=read_only(plans.offsets),
            intention=read_only(plans.intention),
            start_s=read_only(plans.start_s),
            duration_s=read_only(plans.duration_s),
            site=_named_sites(plans),
            lon=np.empty(step_count),
            lat=np.empty(step_count),
            ordinals=self._ordinals,
            keys=child_keys(root_key(self._seed, "grounding"), _numbers(residents)),
        )
        first_steps = plans.offsets[: -1 : len(self._ordinals)]
        work = self._workplaces(residents, np.logical_or.reduceat(plans.intention == WORK, first_steps))
        anchors = self._anchors(residents, work)
        nearest_fallbacks = self._choose_places(steps, anchors, first_steps)

        room = Stays._make(np.empty(step_count + len(plans.offsets), dtype) for dtype in _STAY_TYPES)
        stay_count, unreached = fill_stays(steps, self._travel, room)
        stays = Stays._make(column[:stay_count] for column in room)
        counts = {
            "trips": int(np.count_nonzero(stays.mode != NO_TRIP)),
            "nearest_place_fallbacks": nearest_fallbacks + work.nearest_fallbacks,
            "outings_without_a_place": int(np.count_nonzero(steps.site == NOWHERE)),
            "outings_out_of_reach": unreached,
        }
        return Grounded(
            stays_batch(self._city, residents, work.place, stays),
            people_batch(self._city, residents, work.place, anchors),
            counts,
        )

    def workplaces(self, residents: Residents) -> Workplaces:
        """Where workers and students go, whatever they plan."""
        return self._workplaces(residents, np.zeros(len(residents.numbers), np.bool_))

    def _workplaces(self, residents: Residents, plans_work: Bools) -> Workplaces:
        places = self._city.places
        lon, lat = residents.work_lon.copy(), residents.work_lat.copy()
        place = np.full(len(lon), -1, np.int32)
        studies = residents.employment == Employment.STUDENT
        works = ~studies & (plans_work | (residents.employment == Employment.EMPLOYED))
        nearest_fallbacks = 0
        for name, goes in zip(COMMUTES, (works, studies), strict=True):
            who = np.flatnonzero(goes & np.isnan(lon))
            numbers, homes = who + residents.numbers.start, (residents.home_lon[who], residents.home_lat[who])
            keys = child_keys(root_key(self._seed, "workplace"), numbers)
            chances = uniforms(root_key(self._seed, "work nearby"), numbers)
            exclude = self._rows_of(residents.home_place[who], *homes)
            place[who], fallbacks = self._venues.draw_anywhere(name, *homes, keys, exclude, chances)
            nearest_fallbacks += fallbacks
        drawn = place >= 0
        lon[drawn], lat[drawn] = places.lon[place[drawn]], places.lat[place[drawn]]
        return Workplaces(place, lon, lat, nearest_fallbacks)

    def _rows_of(self, place: Int32s, lon: Floats, lat: Floats) -> Int32s:
        """A given home or workplace may stand on one of the city's places, which a draw must leave out."""
        given = np.flatnonzero((place < 0) & ~np.isnan(lon))
        if len(given):
            place = place.copy()
            place[given] = self._venues.rows_at(lon[given], lat[given])
        return place

    def _anchors(self, residents: Residents, work: Workplaces) -> Anchors:
        home_rows = self._rows_of(residents.home_place, residents.home_lon, residents.home_lat)
        work_rows = np.where(np.isnan(work.lon), NOWHERE, self._rows_of(work.place, work.lon, work.lat))
        return Anchors(
            np.column_stack([work_rows, home_rows]),
            np.column_stack([work.lon, residents.home_lon]),
            np.column_stack([work.lat, residents.home_lat]),
        )

    def _choose_places(self, steps: Steps, anchors: Anchors, first_steps: Int64s) -> int:
        """Fill in every step's site, and return how many draws found no place in range."""
        names, waiting = self._city.intentions.names, len(first_steps)
        progress = Progress(
            waiting=np.arange(waiting),
            plan=np.arange(waiting) * len(self._ordinals),
            at=first_steps.copy(),
            draws=np.zeros(waiting, np.int64),
            queue=np.empty(waiting, np.int64),
            slot=np.empty(waiting, np.int64),
            least_overrun_s=np.empty(waiting),
        )
        shape = (2 * len(names), waiting)
        queues = Queues._make(
            [np.zeros(shape[0], np.int64), *(np.empty(shape, dtype) for dtype in _QUEUE_TYPES)]
        )
        nearest_fallbacks = 0
        while waiting := choose_places(steps, self._rules, anchors, progress, queues, waiting):
            for queue in np.flatnonzero(queues.length).tolist():
                asked = np.s_[queue, : queues.length[queue]]
                origins = queues.lon[asked], queues.lat[asked], queues.key[asked], queues.exclude[asked]
                queues.answer[asked], fallbacks = self._venues.draw(
                    names[queue // 2], *origins, nearby=queue % 2 == 1
                )
                nearest_fallbacks += fallbacks
            queues.length[:] = 0
        return nearest_fallbacks


def _numbers(residents: Residents) -> Int64s:
    return np.arange(residents.numbers.start, residents.numbers.stop)


def _named_sites(plans: Plans) -> Int32s:
    if plans.place is None:
        return np.full(len(plans.intention), UNCHOSEN, np.int32)
    return np.where(plans.place >= 0, plans.place, np.int32(UNCHOSEN))


def _travel(movement: Movement) -> Travel:
    modes = [movement.modes[name] for name in MODES]
    minutes = np.array(
        [(mode.start_min, mode.min_per_root_km, mode.min_per_km) for mode in modes], np.float64
    )
    band_km = ((np.arange(_DISTANCE_BANDS) + 0.5) / BANDS_PER_ROOT_KM) ** 2
    return Travel(60 * minutes, mode_shares(movement.modes, band_km).cumsum(axis=1))


def _rules(city: City, movement: Movement, venues: Venues, travel: Travel) -> Rules:
    names, returns = city.intentions.names, movement.returns
    usual_site = np.full(len(names), UNCHOSEN, np.int32)
    usual_site[[HOME, SLEEP, WORK]] = AT_HOME, AT_HOME, AT_WORK
    reaches = [venues.reaches.get(name, Reach(Gravity())) for name in names]
    explore = returns.explore * np.arange(1.0, REMEMBERED_STEPS + 1) ** -returns.explore_decay
    return Rules(
        place_lon_lat=np.column_stack([city.places.lon, city.places.lat]),
        usual_site=usual_site,
        near_anchor=np.array([reach.near_anchor for reach in reaches], np.float64),
        nearby=np.array([(reach.nearby, reach.nearby_there_and_back) for reach in reaches], np.float64),
        same_day_return=float(returns.same_day),
        return_chance=np.concatenate([[0.0], 1 - explore]),
        detour_slack_s=math.inf if movement.detour_slack_min is None else 60.0 * movement.detour_slack_min,
        travel_seconds=travel.seconds,
    )
