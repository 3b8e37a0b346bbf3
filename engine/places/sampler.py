"""Indexes one set of places under one gravity rule, and draws from it."""

import math
from typing import NamedTuple

import numpy as np

from copb.kernels.arrays import Bools, Floats, Int32s, Keys, read_only
from copb.kernels.geometry import EARTH_RADIUS_KM, Frame, frame_at
from copb.kernels.gravity import Index, Scratch, draw
from copb.kernels.gravity_envelope import MAX_PIECES, Envelopes
from copb.kernels.gravity_grid import POINT, Box, Cells, Grid, Points, project_places, sort_into_cells
from copb.kernels.gravity_law import build_law, cell_km_for
from copb.places.gravity import Gravity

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
        draws = Draws(np.empty(len(lon), np.int32), np.empty(len(lon), np.bool_))
        scratch = Scratch(
            np.empty(self._index.envelopes.rows.shape[1]),
            np.empty((MAX_PIECES, 3)),
            np.empty((2, len(self._index.law.ring_km2))),
        )
        excluded = read_only(nowhere if exclude is None else exclude)
        draw(self._index, scratch, read_only(lon), read_only(lat), read_only(keys), excluded, *draws)
        return draws


def _build_index(lon: Floats, lat: Floats, weight: Floats | None, rows: Int32s, gravity: Gravity) -> Index:
    radius_km = gravity.radius_km
    frame, core = _survey(lon, lat, rows[:: math.ceil(len(rows) / _SURVEYED_PLACES)])
    region = _widened(core, 2 * radius_km)
    points = np.empty(len(rows), POINT)
    west, east, south, north = project_places(frame, lon, lat, read_only(rows), region, points)

    cell_km = max(cell_km_for(radius_km), (east - west + north - south) / 2 / math.sqrt(_MAX_CELLS))
    per_km = 1 / cell_km
    cells = Cells(west, south, per_km, int((east - west) * per_km) + 1, int((north - south) * per_km) + 3)
    farthest_km = math.hypot(max(-west, east), max(-south, north))
    law = build_law(gravity.exponent, gravity.offset_km, radius_km, cell_km, _stretch(farthest_km, radius_km))
    if law.steep:
        points = points.take(np.argsort(points["x"], kind="stable"))
    grid = _build_grid(cells, region, points, weight)

    cell_count = (cells.columns + 2 * law.reach_cells) * (cells.rows + 2 * law.reach_cells)
    width = 2 * len(law.shell_km) + len(law.ring_km2)
    envelopes = Envelopes(
        slot_of_cell=np.zeros(cell_count, np.int32),
        rows=np.empty((min(cell_count, _MAX_ENVELOPE_BYTES // (8 * width)), width)),
        slots_used=np.ones(1, np.int32),
    )
    has_strays = grid.first_point[-1] < len(points)
    clear = _widened(core, radius_km)._replace(floor=_FLOOR_KM + radius_km) if has_strays else _EVERYWHERE
    return Index(frame, clear, grid, law, envelopes)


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
    weights = weight[ordered["row"]]
    position = np.zeros(len(points) + 1)
    np.cumsum(weights / weights.max(), out=position[1:])
    marks = np.arange(len(points) + 2) * (position[-1] / len(points))
    guide = np.searchsorted(position[1:-1], marks, "right").astype(np.int32)
    return Grid(cells, ordered, first_point, position[first_point], position, guide)
