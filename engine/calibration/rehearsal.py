"""Generates days for the sample's own people, and corrects the movement where they differ from real ones.

A fit of single trips cannot see what whole days add: returns, redraws, the way home, and outings that
lead on from one another. Two things are corrected: the map of visits and the share of short trips.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa
from msgspec.structs import replace
from scipy.special import expit, logit

from copb.calibration.days import ObservedDays
from copb.calibration.model import Calibration
from copb.calibration.movement import NEARBY_KM, Movement, Reach
from copb.calibration.surface_fitting import Points, fit_surface
from copb.calibration.trips import Trips
from copb.grounding.grounder import Grounder
from copb.intentions import HOME
from copb.kernels.arrays import Floats, Int64s
from copb.people.residents import Residents
from copb.people.traits import Traits
from copb.places.city import City
from copb.planning.compact import CompactPlanner
from copb.planning.plans import Plans

_RESIDENTS_PER_DAY, _MOST_RESIDENTS = 15, 20_000
_LOGIT_PER_SHARE = 8
"""A share moves by at most a quarter of its logit's step, so larger steps could diverge."""


@dataclass(frozen=True)
class Rehearsal:
    movement: Movement
    observed_short_share: float
    """Of trips, those under NEARBY_KM."""
    generated_short_share: float
    """In the last round, before its correction."""


def rehearse(trips: Trips, city: City, calibration: Calibration, rounds: int) -> Rehearsal | None:
    """None if the sample has too little with coordinates to compare."""
    days, movement = trips.days, calibration.movement
    housed = np.flatnonzero(np.isfinite(days.home_lon) & (days.weight > 0))
    measured = np.isfinite(trips.km) & (trips.weight > 0)
    away = measured & (days.intention != HOME)
    if not (trips.has_coordinates and len(housed) and away.any()):
        return None
    seen = Points(days.lon[away], days.lat[away], trips.weight[away])
    observed_share = float(np.average(trips.km[measured] < NEARBY_KM, weights=trips.weight[measured]))
    casts = list(_casts(days, housed, city, calibration))

    for seed in range(rounds):
        grounder = Grounder(city, replace(calibration, movement=movement), [_date_of(days, 0)], seed)
        stays = pa.Table.from_batches(grounder.ground(*cast).stays for cast in casts)
        km, lon, lat = _trips_and_visits(stays)
        if not len(lon):
            return None
        generated_share = float(np.mean(km < NEARBY_KM))
        shift = _LOGIT_PER_SHARE * (observed_share - generated_share)
        pull = None if movement.visits is None else movement.visits.pull(lon, lat)
        unpulled = Points(lon, lat, np.ones(len(lon)) if pull is None else 1 / pull)
        movement = replace(
            movement,
            reaches={name: _shifted(reach, shift) for name, reach in movement.reaches.items()},
            visits=fit_surface(seen, trips.person[away], unpulled),
        )
    return Rehearsal(movement, observed_share, generated_share)


def _date_of(days: ObservedDays, day: int) -> date:
    return date.fromordinal(days.ordinal[day])


def _casts(
    days: ObservedDays, housed: Int64s, city: City, calibration: Calibration
) -> Iterator[tuple[Residents, Plans]]:
    """Residents who stand for the sample's days by weight, with a plan each: weekdays, then weekends."""
    share_so_far = days.weight[housed].cumsum() / days.weight[housed].sum()
    count = min(_RESIDENTS_PER_DAY * len(housed), _MOST_RESIDENTS)
    drawn = housed[np.searchsorted(share_so_far, (np.arange(count) + 0.5) / count)]
    traits = Traits(days.employment, days.age_years, gender=np.zeros(days.day_count, np.int8))
    first = 0
    for day in filter(len, (drawn[~days.is_weekend[drawn]], drawn[days.is_weekend[drawn]])):
        residents = Residents(
            numbers=range(first, first + len(day)),
            table=pa.table({"person_id": day}),
            profile_row=day,
            employment=days.employment[day],
            home_place=np.full(len(day), -1, np.int32),
            home_lon=days.home_lon[day],
            home_lat=days.home_lat[day],
            work_lon=np.full(len(day), np.nan),
            work_lat=np.full(len(day), np.nan),
        )
        planner = CompactPlanner(calibration.habits, city.intentions, traits, [_date_of(days, day[0])], 0)
        yield residents, planner.plan(residents)
        first += len(day)


def _trips_and_visits(stays: pa.Table) -> tuple[Floats, Floats, Floats]:
    """The length of each trip, and the longitude and latitude of those that end away from home."""
    arrivals = stays.filter(stays["mode"].is_valid())
    away = ~np.isin(np.array(arrivals["intention"].cast(pa.string())), ("home", "sleep"))
    return np.array(arrivals["trip_km"]), np.array(arrivals["lon"])[away], np.array(arrivals["lat"])[away]


def _shifted(reach: Reach, shift: float) -> Reach:
    """A share of zero stays zero: the sample showed no taste for short trips beyond the decay."""
    nearby, there_and_back = (
        expit(logit([reach.nearby, reach.nearby_there_and_back]) + shift).round(3).tolist()
    )
    return replace(reach, nearby=nearby, nearby_there_and_back=there_and_back)
