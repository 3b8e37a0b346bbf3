"""Distances on the sphere, and a flat frame that touches it at one point."""

import math
from typing import NamedTuple

import numpy as np

from copb.kernels.arrays import Floats
from copb.kernels.compiling import kernel, step

EARTH_RADIUS_KM = 6371.0088
RADIANS_PER_DEGREE = math.pi / 180


class Frame(NamedTuple):
    """Axes through a point on the surface: x east, y north and z up."""

    lon: float
    lat: float
    sin_lat: float
    cos_lat: float


def frame_at(lon: float, lat: float) -> Frame:
    return Frame(lon, lat, math.sin(math.radians(lat)), math.cos(math.radians(lat)))


@step
def _sine_and_versine(degrees: float) -> tuple[float, float]:
    angle = degrees * RADIANS_PER_DEGREE
    if abs(angle) > 0.05:
        return math.sin(angle), 1.0 - math.cos(angle)
    # Within a city the series is exact to a micrometre, and far quicker than the library call.
    square = angle * angle
    return (
        angle * (1.0 - square * (1 / 6 - square * (1 / 120))),
        square * (0.5 - square * (1 / 24 - square * (1 / 720))),
    )


@step
def project(frame: Frame, lon: float, lat: float) -> tuple[float, float, float]:
    """A point's x, y and z in km. Straight lines between projected points are true chords."""
    sin_east, versine_east = _sine_and_versine(lon - frame.lon)
    sin_north, versine_north = _sine_and_versine(lat - frame.lat)
    cos_lat = frame.cos_lat * (1.0 - versine_north) - frame.sin_lat * sin_north
    return (
        EARTH_RADIUS_KM * cos_lat * sin_east,
        EARTH_RADIUS_KM * (sin_north + frame.sin_lat * cos_lat * versine_east),
        -EARTH_RADIUS_KM * (versine_north + frame.cos_lat * cos_lat * versine_east),
    )


@step
def arc_km(chord_km2: float) -> float:
    """The great-circle distance over a chord, given the chord's square."""
    chord_km = math.sqrt(chord_km2)
    if chord_km < 100.0:
        return chord_km * (1.0 + chord_km2 * (1 / (24 * EARTH_RADIUS_KM**2)))
    return 2 * EARTH_RADIUS_KM * math.asin(min(1.0, chord_km / (2 * EARTH_RADIUS_KM)))


@step
def distance_km(lon_a: float, lat_a: float, lon_b: float, lat_b: float) -> float:
    """The great-circle distance between two points."""
    sin_north, versine_north = _sine_and_versine(lat_b - lat_a)
    versine_east = _sine_and_versine(lon_b - lon_a)[1]
    cos_a = math.cos(lat_a * RADIANS_PER_DEGREE)
    sin_a = math.copysign(math.sqrt(1.0 - cos_a * cos_a), lat_a)
    cos_b = cos_a * (1.0 - versine_north) - sin_a * sin_north
    return arc_km(2 * EARTH_RADIUS_KM**2 * max(0.0, versine_north + cos_a * cos_b * versine_east))


@kernel
def _fill_distances(lon_a: Floats, lat_a: Floats, lon_b: Floats, lat_b: Floats, out_km: Floats) -> None:
    for i in range(len(out_km)):
        out_km[i] = distance_km(lon_a[i], lat_a[i], lon_b[i], lat_b[i])


def distances_km(lon_a: Floats, lat_a: Floats, lon_b: Floats, lat_b: Floats) -> Floats:
    """`distance_km` for each pair of points in four arrays of one length."""
    out_km = np.empty(len(lon_a))
    lon_a, lat_a, lon_b, lat_b = (np.require(x, np.float64, ["C", "W"]) for x in (lon_a, lat_a, lon_b, lat_b))
    _fill_distances(lon_a, lat_a, lon_b, lat_b, out_km)
    return out_km
