"""Where a city is, judged by its places and not misled by a few that lie far from the rest."""

import numpy as np

from copb.kernels.arrays import Bools, Floats, Int32s
from copb.kernels.geometry import distances_km

_CELLS_PER_DEGREE = 10
_COLUMNS = 360 * _CELLS_PER_DEGREE
_ENOUGH_NEIGHBOURS = 10


class Extent:
    """The cells, a tenth of a degree wide, that hold the city's places."""

    def __init__(self, lon: Floats, lat: Floats) -> None:
        self._cell_of_place = _cells(lon, lat)
        cells, counts = np.unique(self._cell_of_place, return_counts=True)
        rows, columns = np.divmod(cells, _COLUMNS)
        nearby = np.zeros_like(counts)
        for north in (-1, 0, 1):
            for east in (-1, 0, 1):
                neighbours = (rows + north) * _COLUMNS + (columns + east) % _COLUMNS
                found = np.minimum(np.searchsorted(cells, neighbours), len(cells) - 1)
                nearby += np.where(cells[found] == neighbours, counts[found], 0)
        is_stray = nearby < min(_ENOUGH_NEIGHBOURS, nearby.max() / 4)
        self._stray_cells = cells[is_stray]
        self._lon, self._lat = _middles(cells[~is_stray])

    def is_stray(self, rows: Int32s) -> Bools:
        """Whether each of these places has next to no others within 10 to 20 km."""
        return np.isin(self._cell_of_place[rows], self._stray_cells)

    def distance_km(self, lon: Floats, lat: Floats) -> Floats:
        """How far each point is from the city, to within a cell."""
        cells, cell_of_point = np.unique(_cells(lon, lat), return_inverse=True)
        count = len(self._lon)
        nearest_km = [
            distances_km(np.full(count, east), np.full(count, north), self._lon, self._lat).min()
            for east, north in zip(*_middles(cells), strict=True)
        ]
        return np.array(nearest_km)[cell_of_point]


def _cells(lon: Floats, lat: Floats) -> Int32s:
    rows = ((lat + 90) * _CELLS_PER_DEGREE).astype(np.int32)
    return rows * _COLUMNS + ((lon + 180) * _CELLS_PER_DEGREE).astype(np.int32) % _COLUMNS


def _middles(cells: Int32s) -> tuple[Floats, Floats]:
    rows, columns = np.divmod(cells, _COLUMNS)
    return (columns + 0.5) / _CELLS_PER_DEGREE - 180, np.minimum((rows + 0.5) / _CELLS_PER_DEGREE - 90, 90)
