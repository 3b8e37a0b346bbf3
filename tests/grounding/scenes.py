"""Small cities, residents and plans for the grounding tests."""

from datetime import date, timedelta

import msgspec
import numpy as np
import pyarrow as pa

from copb.calibration.model import load_calibration
from copb.calibration.surface import KM_PER_DEGREE
from copb.grounding.grounder import Grounder
from copb.intentions import Intentions
from copb.people.residents import Employment, Residents
from copb.places.city import City
from copb.places.places import UNMAPPED, Places
from copb.planning.plans import Plans

MONDAY = date(2024, 6, 3)


def town(*places, intentions=None):
    """A city on the equator from (kind, km east, km north) triples."""
    intentions = intentions or Intentions()
    kinds, east_km, north_km = zip(*places, strict=True)
    codes = [UNMAPPED if kind is None else intentions.place_kinds.index(kind) for kind in kinds]
    lon, lat = np.array([east_km, north_km], float) / KM_PER_DEGREE
    return City(Places("town", pa.array(range(len(codes))), lon, lat, np.array(codes, np.int8)), intentions)


def residents_of(city, numbers, employment=Employment.EMPLOYED):
    numbers = range(numbers) if isinstance(numbers, int) else numbers
    homes = city.rows_of("home")
    home = homes[np.array(numbers) % len(homes)]
    return Residents(
        numbers=numbers,
        table=pa.table({"person_id": list(numbers)}),
        profile_row=np.zeros(len(numbers), np.int64),
        employment=np.full(len(numbers), employment, np.int8),
        home_place=home,
        home_lon=city.places.lon[home],
        home_lat=city.places.lat[home],
        work_lon=np.full(len(numbers), np.nan),
        work_lat=np.full(len(numbers), np.nan),
    )


def plans_of(days, names=None):
    """Plans from lists of (intention, start hour, end hour)."""
    names = names or Intentions().names
    intention, start, end = zip(*(step for day in days for step in day), strict=True)
    start_s, end_s = np.round(np.array([start, end]) * 3600).astype(np.int32)
    codes = np.array([names.index(name) for name in intention], np.int8)
    return Plans(np.cumsum([0, *map(len, days)]), codes, start_s, end_s - start_s)


def dates(count):
    return [MONDAY + timedelta(days) for days in range(count)]


def calibration_with(**movement):
    built_in = load_calibration()
    return msgspec.structs.replace(built_in, movement=msgspec.structs.replace(built_in.movement, **movement))


def ground(city, days, residents=1, calibration=None, seed=0):
    """Give every resident the same days. Returns the stays as a data frame, and the whole result."""
    residents = residents if isinstance(residents, Residents) else residents_of(city, residents)
    grounder = Grounder(city, load_calibration(calibration), dates(len(days)), seed)
    grounded = grounder.ground(residents, plans_of(days * len(residents.numbers), city.intentions.names))
    grounded.stays.validate(full=True)
    return grounded.stays.to_pandas(), grounded
