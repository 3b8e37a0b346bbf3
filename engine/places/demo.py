"""Synthetic cities, for the demo and for benchmarks. None of their places is real."""

import numpy as np
import pyarrow as pa

from copb.intentions import Intentions
from copb.kernels.arrays import Floats, Int8s
from copb.kernels.geometry import EARTH_RADIUS_KM, RADIANS_PER_DEGREE
from copb.places.city import City
from copb.places.places import Places
from copb.tables.columns import from_numpy, from_texts

DEMO_PLACES = 20_000
_CENTRE_LON, _CENTRE_LAT = -98.0, 39.0
_HALF_WIDTH_KM = 20.0
_DISTRICTS = 60
_SCATTERED_SHARE = 0.2

# For each kind of place: its share of all places, and how far from a district's heart it spreads.
_KINDS = {
    "home": (0.40, 1.6),
    "work": (0.16, 1.0),
    "school": (0.02, 1.6),
    "eat": (0.10, 0.8),
    "shop": (0.13, 0.8),
    "sports": (0.03, 1.4),
    "excursion": (0.02, 1.6),
    "leisure": (0.05, 0.9),
    "medical": (0.03, 1.0),
    "errands": (0.06, 1.0),
}


def demo_city(place_count: int = DEMO_PLACES, seed: int = 0, intentions: Intentions | None = None) -> City:
    """A city 40 km across with dense districts. One seed gives one layout, at any number of places."""
    intentions = intentions or Intentions()
    lon, lat, drawn = _scatter(place_count, seed)
    codes = np.array([intentions.place_kinds.index(kind) for kind in _KINDS], np.int8)
    places = Places(
        source="the synthetic demo city",
        poi_id=from_numpy(np.arange(place_count)),
        lon=lon,
        lat=lat,
        kind=codes[drawn],
        category=pa.DictionaryArray.from_arrays(from_numpy(drawn), from_texts(list(_KINDS))),
        synthetic=True,
    )
    return City(places, intentions)


def demo_table(place_count: int = DEMO_PLACES, seed: int = 0) -> pa.Table:
    """The same city as a city table."""
    places = demo_city(place_count, seed).places
    assert places.category is not None
    return pa.table(
        {
            "poi_id": places.poi_id,
            "category": places.category.dictionary_decode(),
            "lon": places.lon,
            "lat": places.lat,
        }
    )


def _scatter(place_count: int, seed: int) -> tuple[Floats, Floats, Int8s]:
    random = np.random.default_rng(seed)
    hearts_km = random.normal(0, _HALF_WIDTH_KM / 3, (_DISTRICTS, 2))
    sizes_km = random.uniform(0.4, 1.6, _DISTRICTS)
    pull = random.lognormal(0, 0.7, _DISTRICTS)

    shares, spreads = np.array(list(_KINDS.values())).T
    kind = random.choice(len(_KINDS), place_count, p=shares).astype(np.int8)
    district = random.choice(_DISTRICTS, place_count, p=pull / pull.sum())
    spread_km = (sizes_km[district] * spreads[kind])[:, None]
    km = hearts_km[district] + spread_km * random.standard_normal((place_count, 2))
    scattered = (random.random(place_count) < _SCATTERED_SHARE) | (np.abs(km) > _HALF_WIDTH_KM).any(axis=1)
    km[scattered] = random.uniform(-_HALF_WIDTH_KM, _HALF_WIDTH_KM, (scattered.sum(), 2))

    degrees = km / (EARTH_RADIUS_KM * RADIANS_PER_DEGREE)
    return _CENTRE_LON + degrees[:, 0] / np.cos(np.radians(_CENTRE_LAT)), _CENTRE_LAT + degrees[:, 1], kind
