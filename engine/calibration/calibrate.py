"""Fits a calibration to a sample of real days."""

from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from copb.calibration.days import ObservedDays, observed_days
from copb.calibration.description import describe
from copb.calibration.habits_fitting import fit_habits
from copb.calibration.model import Calibration, check_destination, load_calibration
from copb.calibration.movement import DETOUR_FACTOR
from copb.calibration.movement_fitting import MovementFit, fit_movement
from copb.calibration.rehearsal import rehearse
from copb.calibration.surface import Surface
from copb.calibration.surface_fitting import Points, fit_surface
from copb.calibration.trips import Trips
from copb.errors import InputError
from copb.people.table import read_people
from copb.places.city import City
from copb.places.nearness import require_near
from copb.tables.stays import read_stays

LEAST_SAMPLE_PEOPLE = 10
_ROUGH_ROUNDS, _FINAL_ROUNDS = 2, 4


@dataclass(frozen=True)
class Calibrated:
    calibration: Calibration
    fit: MovementFit
    summary: str
    """What was fitted, and how well."""


def calibrate(
    stays: Any,
    *,
    city: Any = None,
    population: Any = None,
    out: str | PathLike[str] | None = None,
    timezone: str | None = None,
    detour_factor: float = DETOUR_FACTOR,
    **city_options: Any,
) -> Calibrated:
    """Fit habits and movement to `stays`, leaning on the built-in ones where the sample is thin.

    `stays` and `population` are files or tables. `city` is a City, or a source that `City.load` reads
    with `city_options`. `detour_factor` is route length over straight-line length, and applies only to
    stays that have `trip_km` but no coordinates. The calibration is saved to `out` if that is given.
    """
    if not 1 <= detour_factor <= 3:
        raise InputError(f"--detour-factor is {detour_factor}; it must be from 1 to 3")
    if out is not None:
        check_destination(out)
    if city is not None and not isinstance(city, City):
        city = City.load(city, **city_options)
    elif unused := [name for name, value in city_options.items() if value is not None]:
        raise InputError(f"--{unused[0]} is for reading a city file, so it needs --city FILE")
    table = read_stays(stays, timezone)
    if city is not None:
        _require_in_city(table, city)
    days = observed_days(table, None if population is None else read_people(population), city)

    people = len(np.unique(days.person))
    if people < LEAST_SAMPLE_PEOPLE:
        raise InputError(
            f"{_source_of(table)} has days of {people} people; a calibration needs at least "
            f"{LEAST_SAMPLE_PEOPLE}, or it would describe individuals"
        )

    prior = load_calibration()
    trips = Trips(days, detour_factor)
    fit = fit_movement(trips, city, prior.movement)
    calibration = Calibration(
        note=f"calibrated on {days.day_count:,} days of {people:,} people",
        movement=fit.movement,
        homes=None if city is None else _fit_homes(days, city),
        habits=fit_habits(days, prior.habits),
    )
    rehearsal = None
    if city is not None and (first := rehearse(trips, city, calibration, _ROUGH_ROUNDS)):
        # The map of visits changes what the decays have to explain, so they are fitted again under it.
        fit = fit_movement(trips, city, replace(prior.movement, visits=first.movement.visits))
        calibration = replace(calibration, movement=fit.movement)
        rehearsal = rehearse(trips, city, calibration, _FINAL_ROUNDS)
    if rehearsal is not None:
        calibration = replace(calibration, movement=rehearsal.movement)
    if out is not None:
        calibration.save(out)
    return Calibrated(calibration, fit, describe(calibration, fit, days, rehearsal))


def _source_of(stays: pa.Table) -> str:
    return str(stays.schema.metadata[b"source"].decode())


def _require_in_city(stays: pa.Table, city: City) -> None:
    if "lon" in stays.column_names:
        located = stays.select(["lon", "lat"]).drop_null()
        require_near(
            city.places, np.array(located["lon"]), np.array(located["lat"]), f"{_source_of(stays)}: the stays"
        )


def _fit_homes(days: ObservedDays, city: City) -> Surface | None:
    first_days = np.unique(days.person, return_index=True)[1]
    housed = first_days[np.isfinite(days.home_lon[first_days]) & (days.weight[first_days] > 0)]
    places, rows = city.places, city.rows_of("home")
    if not len(housed):
        return None
    if not len(rows):
        rows = np.arange(len(city), dtype=np.int32)
    weight = np.ones(len(rows)) if places.weight is None else places.weight[rows]
    homes = Points(days.home_lon[housed], days.home_lat[housed], days.weight[housed])
    return fit_surface(homes, housed, Points(places.lon[rows], places.lat[rows], weight))
