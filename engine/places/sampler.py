"""Indexes one set of places under one gravity rule, and draws from it."""

import math
from typing import NamedTuple

import numpy as np

from copb.kernels.arrays import Bools, Floats, Int32s, Keys, read_only
from copb.kernels.geometry import EARTH_RADIUS_KM, Frame, frame_at
from copb.kernels.gravity import LANE, Index, Scratch, draw
from copb.kernels.gravity_envelope import MAX_PIECES, Envelopes
from copb.kernels.gravity_grid import (
    POINT,
    Box,
    Cells,
    Grid,
    Points,
    lay_out_weights,
    project_places,
    sort_into_cells,
)
from copb.kernels.gravity_law import Law, build_law, cell_km_for
from copb.places.gravity import Gravity

_LANES = 128
_MAX_CELLS = 1_000_000
_MAX_ENVELOPE_BYTES = 64 << 20
_SURVEYED_PLACES = 2048
_TRIMMED_SHARE = 0.02
_FLOOR_KM = -EARTH_RADIUS_KM / 2
"""Places more than 60 degrees from the frame are strays, which bounds the frame's distortion."""
_EVERYWHERE = Box(-math.inf, math.inf, -math.inf, math.inf, -math.inf)


class Draws(NamedTuple):
    row: Int32s
    """Rows of the city; -1 where there is no place but the excluded one."""
    nearest: Bools
    """True where no place was in range, so the nearest was taken."""


class Sampler:
    """Draws among the places `rows` of a city's arrays. Threads may share one."""

    def __init__(self, lon: Floats, lat: Floats, weight: Floats | None, rows: Int32s, gravity: Gravity):
        self._index = (
            _build_index(read_only(lon), read_only(lat), weight, rows, gravity) if len(rows) else None
        )

    def draw(self, lon: Floats, lat: Floats, keys: Keys, exclude: Int32s | None = None) -> Draws:
        """One draw for each origin, which depends only on that origin, its key and its excluded row."""
        nowhere = np.full(len(lon), -1, np.int32)
        if self._index is None:
            return Draws(nowhere, np.ones(len(lon), np.bool_))
        index = self._index
        draws = Draws(np.empty(len(lon), np.int32), np.empty(len(lon), np.bool_))
        scratch = Scratch(
            lanes=np.empty(_LANES, LANE),
            trying=np.empty(_LANES, np.uint32),
            witnessing=np.empty(_LANES, np.uint32),
            pieces=np.empty((_LANES, MAX_PIECES if index.law.steep else 0, 3)),
            rings=np.empty((2, len(index.law.ring_km2))),
        )
        origins = (
            read_only(lon),
            read_only(lat),
            read_only(keys),
            read_only(nowhere if exclude is None else exclude),
        )
        done = 0
        while (done := draw(index, scratch, *origins, *draws, done)) < len(lon):
            if index is self._index:  # else another thread has already started afresh
                self._index = index._replace(envelopes=_no_envelopes(index.grid.cells, index.law))
            index = self._index
        return draws


def _build_index(lon: Floats, lat: Floats, weight: Floats | None, rows: Int32s, gravity: Gravity) -> Index:
    radius_km = gravity.radius_km
    frame, core = _survey(lon, lat, rows[:: math.ceil(len(rows) / _SURVEYED_PLACES)])
    region = _widened(core, 2 * radius_km)
    points = np.empty(len(rows), POINT)
    west, east, south, north = project_places(frame, lon, lat, read_only(rows), region, points)

    cell_km = max(cell_km_for(radius_km), (east - west + north - south) / 2 / math.sqrt(_MAX_CELLS))
    # An origin can be a radius beyond the outermost place, and looks a radius further.
    margin = 2 * math.ceil(radius_km / cell_km) + 1
    columns, rows_of_cells = (int(km / cell_km) + 1 + 2 * margin for km in (east - west, north - south))
    cells = Cells(west - margin * cell_km, south - margin * cell_km, 1 / cell_km, columns, rows_of_cells)
    farthest_km = math.hypot(max(-west, east), max(-south, north))
    stretch = _stretch(farthest_km, radius_km)
    law = build_law(gravity.exponent, gravity.offset_km, radius_km, cell_km, columns, stretch)
    if law.steep:
        points = points.take(np.argsort(points["x"], kind="stable"))
    grid = _build_grid(cells, region, points, weight)

    has_strays = grid.first_point[-1] < len(points)
    clear = _widened(core, radius_km)._replace(floor=_FLOOR_KM + radius_km) if has_strays else _EVERYWHERE
    return Index(frame, clear, grid, law, _no_envelopes(cells, law))


def _no_envelopes(cells: Cells, law: Law) -> Envelopes:
    cell_count, width = cells.columns * cells.rows, 2 * len(law.shell_km) + len(law.ring_km2)
    room = min(cell_count, _MAX_ENVELOPE_BYTES // (8 * width))
    return Envelopes(
        slot_of_cell=np.zeros(cell_count, np.int32),
        rows=np.empty((1 + max(room, _LANES), width)),
        slots_used=np.ones(1, np.int32),
    )


def _survey(lon: Floats, lat: Floats, rows: Int32s) -> tuple[Frame, Box]:
    """A frame in the middle of these places, and a box round all but the outermost."""
    east, north = np.radians(lon[rows]), np.radians(lat[rows])
    directions = np.array([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])
    middle = rows[np.argmax(np.sort(directions)[:, len(rows) // 2] @ directions)]
    frame = frame_at(float(lon[middle]), float(lat[middle]))
    points = np.empty(len(rows), POINT)
    project_places(frame, lon, lat, read_only(rows), _EVERYWHERE, points)
    trimmed = min(math.ceil(_TRIMMED_SHARE * len(rows)), (len(rows) - 1) // 2)
    x, y = (np.sort(points[axis])[[trimmed, -1 - trimmed]].tolist() for axis in "xy")
    return frame, Box(x[0], x[1], y[0], y[1], _FLOOR_KM)


def _widened(box: Box, km: float) -> Box:
    return Box(box.west - km, box.east + km, box.south - km, box.north + km, box.floor)


def _stretch(farthest_km: float, radius_km: float) -> float:
    """The most by which an arc from a place on the grid, within the radius, exceeds its flat length."""
    radius = radius_km / EARTH_RADIUS_KM
    tilt = min(math.asin(min(1.0, farthest_km / EARTH_RADIUS_KM)), math.pi / 3) + radius
    return (1 + radius**2 / 20 + 1e-6) / math.cos(tilt)


def _build_grid(cells: Cells, region: Box, points: Points, weight: Floats | None) -> Grid:
    first_point = np.zeros(cells.columns * cells.rows + 1, np.int32)
    ordered = np.empty_like(points)
    sort_into_cells(cells, region, points, np.empty(len(points), np.int32), first_point, ordered)
    if weight is None:
        return Grid(
            cells, ordered, first_point, first_point.astype(float), np.empty(0), np.empty(0, np.int32)
        )
    position, guide = np.empty(len(points) + 1), np.empty(len(points) + 2, np.int32)
    lay_out_weights(ordered, read_only(weight), position, guide)
    return Grid(cells, ordered, first_point, position[first_point], position, guide)
