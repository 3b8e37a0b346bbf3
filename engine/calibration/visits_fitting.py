"""Fits which areas draw more visits, or fewer, than their places and their distance explain."""

import numpy as np
from msgspec.structs import replace

from copb.calibration.movement import Movement
from copb.calibration.surface import Surface
from copb.calibration.surface_fitting import Points, fit_surface
from copb.calibration.trips import Destinations, Trips
from copb.grounding.venues import Venues
from copb.kernels.randomness import child_keys, root_key, uniforms
from copb.places.city import City

_ROUNDS = 2
_DRAWS = 60_000


def fit_visits(
    trips: Trips, observed: dict[str, Destinations], city: City, movement: Movement
) -> Surface | None:
    """Compare where people went with where the model sends them from the same origins, and correct it."""
    days = trips.days
    stay = np.concatenate([chosen.stay for chosen in observed.values()])
    stay = stay[np.unique(days.place[stay], return_index=True)[1]]
    stay = stay[trips.weight[stay] > 0]
    if not len(stay):
        return None
    seen = Points(days.lon[stay], days.lat[stay], trips.weight[stay])
    for _ in range(_ROUNDS):
        drawn = _drawn(observed, city, movement)
        if not len(drawn.lon):
            return None
        pull = None if movement.visits is None else movement.visits.pull(drawn.lon, drawn.lat)
        unpulled = drawn if pull is None else drawn._replace(weight=drawn.weight / pull)
        movement = replace(movement, visits=fit_surface(seen, trips.person[stay], unpulled))
        if movement.visits is None:
            break
    return movement.visits


def _drawn(observed: dict[str, Destinations], city: City, movement: Movement) -> Points:
    venues = Venues(city, movement)
    total = sum(chosen.weight.sum() for chosen in observed.values())
    drawn = []
    for name, chosen in observed.items():
        numbers = np.arange(round(_DRAWS * chosen.weight.sum() / total))
        origin = numbers * len(chosen.origin_lon) // max(1, len(numbers))
        lon, lat = chosen.origin_lon[origin], chosen.origin_lat[origin]
        keys, chances = child_keys(root_key(0, name), numbers), uniforms(root_key(1, name), numbers)
        drawn.append(venues.draw_anywhere(name, lon, lat, keys, venues.rows_at(lon, lat), chances)[0])
    rows = np.concatenate(drawn)
    rows = rows[rows >= 0]
    return Points(city.places.lon[rows], city.places.lat[rows], np.ones(len(rows)))
