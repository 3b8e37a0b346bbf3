"""The square cells that a map is drawn on."""

import math
from dataclasses import dataclass

import numpy as np

from copb.kernels.arrays import Floats, Int64s
from copb.kernels.tallies import KM_PER_DEGREE

_OUTLYING_SHARE = 0.002
_MARGIN = 0.06
_SMALLEST_SPAN_KM = 1.0


@dataclass(frozen=True)
class Grid:
    """Columns run east and rows south, as on a page."""

    west: float
    north: float
    km_per_lon: float
    cell_km: float
    columns: int
    rows: int

    @classmethod
    def around(cls, lon: Floats, lat: Floats, cells_across: int) -> "Grid":
        """The grid that holds all but the most outlying points, and is never narrower than 3 to 4."""
        edges = [_OUTLYING_SHARE, 1 - _OUTLYING_SHARE]
        middle = float(np.quantile(lon, 0.5, method="lower"))
        west, east = middle + np.quantile(_east_of(lon, middle), edges, method="nearest")
        south, north = np.quantile(lat, edges, method="nearest")
        km_per_lon = KM_PER_DEGREE * math.cos(math.radians((south + north) / 2))
        spans_km = np.array([(east - west) * km_per_lon, (north - south) * KM_PER_DEGREE])
        longer_km = max(spans_km.max(), _SMALLEST_SPAN_KM)
        cell_km = float(longer_km * (1 + 2 * _MARGIN) / cells_across)
        columns, rows = (round(cells_across * max(km / longer_km, 0.75)) for km in spans_km)
        return cls(
            west=float((west + east - columns * cell_km / km_per_lon) / 2),
            north=float((south + north + rows * cell_km / KM_PER_DEGREE) / 2),
            km_per_lon=km_per_lon,
            cell_km=cell_km,
            columns=columns,
            rows=rows,
        )

    @property
    def size(self) -> int:
        return self.columns * self.rows

    def position(self, lon: Floats, lat: Floats) -> tuple[Floats, Floats]:
        """In cells from the top left corner."""
        x = _east_of(lon, self.west) * (self.km_per_lon / self.cell_km)
        return x, (self.north - lat) * (KM_PER_DEGREE / self.cell_km)

    def cell_of(self, lon: Floats, lat: Floats) -> Int64s:
        """Cells are numbered row by row. A point off the map gets `size`."""
        x, y = self.position(lon, lat)
        inside = (x >= 0) & (x < self.columns) & (y >= 0) & (y < self.rows)
        return np.where(inside, np.floor(y) * self.columns + x, self.size).astype(np.int64)


def _east_of(lon: Floats, meridian: float) -> Floats:
    """Degrees from -180 to 180, so that a city on the date line stays in one piece."""
    east: Floats = lon - meridian
    east -= 360 * np.rint(east * (1 / 360))
    return east
