"""The gravity draw by looking at every place in range: the way out when rejection does not pay."""

import numpy as np

from copb.kernels.arrays import Floats
from copb.kernels.compiling import step, subroutine
from copb.kernels.gravity_grid import Grid, Origin, cell_of, km_to, position_of, strip_cells
from copb.kernels.gravity_law import Law, decay


@step
def _run_of_points(grid: Grid, run: int, column: int, row: int, reach: int) -> tuple[int, int]:
    """Run 0 is the strays, and each other run is one row of the square of cells around the origin."""
    if run == 0:
        return int(grid.first_point[-1]), len(grid.points)
    first, stop = strip_cells(grid.cells, max(row - reach, 0) + run - 1, column - reach, column + reach + 1)
    return int(grid.first_point[first]), int(grid.first_point[stop])


@subroutine
def scan(
    grid: Grid, law: Law, origin: Origin, excluded: int, chance: float, rings: Floats
) -> tuple[int, bool]:
    """The point at `chance` through the exact distribution, and whether none was in range.

    With none in range it is the nearest point, or -1 if there is no other. `rings` is scratch of
    shape (2, rings).
    """
    for ring in range(len(law.ring_km2)):
        rings[0, ring], rings[1, ring] = 0.0, 0.0
    column, row = cell_of(grid.cells, origin[0], origin[1])
    reach, nearest, nearest_km = law.reach_cells, -1, np.inf
    while True:
        runs = 1 + max(0, min(row + reach + 1, grid.cells.rows) - max(row - reach, 0))
        seen = 0
        for run in range(runs):
            first, stop = _run_of_points(grid, run, column, row, reach)
            seen += stop - first
            for point in range(first, stop):
                km = km_to(grid, point, origin) if grid.points[point]["row"] != excluded else np.inf
                if km < nearest_km:
                    nearest, nearest_km = point, km
                if km < law.radius_km:
                    weight = position_of(grid, point + 1) - position_of(grid, point)
                    rings[0, int(km)] += weight / law.ring_km2[int(km)]
                    rings[1, int(km)] += weight * decay(law, km)
        if nearest_km < law.radius_km:
            break
        if nearest_km * grid.cells.per_km <= reach or seen == len(grid.points):
            return nearest, True
        reach *= 2

    left = 0.0
    for ring in range(len(law.ring_km2)):
        left += chance * rings[0, ring] * rings[1, ring]
    for run in range(runs):
        first, stop = _run_of_points(grid, run, column, row, reach)
        for point in range(first, stop):
            km = km_to(grid, point, origin)
            if km < law.radius_km and grid.points[point]["row"] != excluded:
                weight = position_of(grid, point + 1) - position_of(grid, point)
                left -= weight * decay(law, km) * rings[0, int(km)]
                if left < 0:
                    return point, False
    return nearest, False
