"""A coarse map of how much more, or less, often an area is chosen than its places alone suggest."""

import math
from typing import Annotated

import msgspec
import numpy as np

from copb.kernels.arrays import Floats, Int64s
from copb.kernels.geometry import EARTH_RADIUS_KM, RADIANS_PER_DEGREE

KM_PER_DEGREE = EARTH_RADIUS_KM * RADIANS_PER_DEGREE
_ROWS_PER_COLUMN = 1 << 20

Pull = Annotated[float, msgspec.Meta(ge=1e-6, le=1e6)]
CellIndex = Annotated[int, msgspec.Meta(ge=0, lt=_ROWS_PER_COLUMN)]


class Surface(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Cells of a grid that starts at 180 W, 90 S, and whose cells are square at `latitude`."""

    cell_km: Annotated[float, msgspec.Meta(ge=0.1, le=1000)]
    latitude: Annotated[int, msgspec.Meta(ge=-90, le=90)]
    cells: Annotated[tuple[tuple[CellIndex, CellIndex, Pull], ...], msgspec.Meta(min_length=1)]
    """Column, row and pull."""
    elsewhere: Pull

    def pull(self, lon: Floats, lat: Floats) -> Floats | None:
        """A multiplier for each point, or None if the points lie in some other city."""
        column, row, pull = np.array(sorted(self.cells)).T
        listed = (column * _ROWS_PER_COLUMN + row).astype(np.int64)
        wanted = cell_ids(lon, lat, self.cell_km, self.latitude)
        nearest = np.searchsorted(listed, wanted).clip(max=len(listed) - 1)
        found = listed[nearest] == wanted
        return np.where(found, pull[nearest], self.elsewhere) if found.any() else None


def cell_ids(lon: Floats, lat: Floats, cell_km: float, latitude: int) -> Int64s:
    column = (lon + 180) * (KM_PER_DEGREE * math.cos(math.radians(latitude)) / cell_km)
    row = (lat + 90) * (KM_PER_DEGREE / cell_km)
    return column.astype(np.int64) * _ROWS_PER_COLUMN + row.astype(np.int64)


def column_and_row(cell_id: int) -> tuple[int, int]:
    return divmod(cell_id, _ROWS_PER_COLUMN)
