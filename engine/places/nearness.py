"""Catches coordinates that are valid degrees and yet belong to another city, or are swapped."""

import numpy as np

from copb.errors import InputError
from copb.kernels.arrays import Floats
from copb.kernels.geometry import EARTH_RADIUS_KM
from copb.places.places import Places

FAR_KM = 100.0
_SUSPECT_KM = 10.0
_POINTS_TRIED = 101
_PLACES_TRIED = 20_000


def require_near(places: Places, lon: Floats, lat: Floats, what: str) -> None:
    """Refuse points that mostly lie far from every place. `what` is like "people.csv: the homes"."""
    require_near_points(places.lon, places.lat, places.source, lon, lat, what)


def require_near_points(
    city_lon: Floats, city_lat: Floats, city_name: str, lon: Floats, lat: Floats, what: str
) -> None:
    """`require_near`, for a city known only by some of its points. NaNs are passed over."""
    city = _some_of(city_lon, city_lat, _PLACES_TRIED)
    lon, lat = _some_of(lon, lat, _POINTS_TRIED)
    if not len(lon) or not len(city[0]):
        return
    given_km = np.median(gaps_km(*city, lon, lat))
    if given_km <= _SUSPECT_KM:
        return
    where = f"{what} lie about {given_km:,.0f} km from the places of {city_name}"
    if np.median(gaps_km(*city, lat, lon)) < min(FAR_KM, given_km / 10):
        raise InputError(f"{where}; longitude and latitude look swapped in one of the two")
    if given_km > FAR_KM:
        raise InputError(f"{where}; use the --city that they belong to, and WGS84 degrees in both")


def gaps_km(city_lon: Floats, city_lat: Floats, lon: Floats, lat: Floats) -> Floats:
    """Each point's distance to the nearest of the city's. It tries every pair, so one side must be small."""
    cosines = (_on_sphere(lon, lat) @ _on_sphere(city_lon, city_lat).T).max(axis=1)
    return np.asarray(EARTH_RADIUS_KM * np.arccos(np.clip(cosines, -1, 1)))


def _some_of(lon: Floats, lat: Floats, most: int) -> tuple[Floats, Floats]:
    rows = np.flatnonzero(~np.isnan(lon + lat))
    rows = rows[:: len(rows) // most + 1]
    return lon[rows], lat[rows]


def _on_sphere(lon: Floats, lat: Floats) -> Floats:
    east, north = np.radians(lon), np.radians(lat)
    return np.column_stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])
