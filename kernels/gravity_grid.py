"""Places sorted into square cells, so that a run of cells in one row is a run of places.

Laid end to end in that order, the places' weights form a line. A strip of cells is a stretch of the
line: its weight takes two look-ups, and a uniform position in it picks a place by weight.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from copb.kernels.arrays import Floats, Int32s
from copb.kernels.compiling import kernel, step
from copb.kernels.geometry import Frame, arc_km, project

POINT = np.dtype([("x", "f4"), ("y", "f4"), ("z", "f4"), ("row", "i4")])
Points = NDArray[np.void]
Origin = tuple[float, float, float]


class Box(NamedTuple):
    """A region of a frame, in km. `floor` keeps out the far side of the globe."""

    west: float
    east: float
    south: float
    north: float
    floor: float


class Cells(NamedTuple):
    """The grid's shape. Its margins are empty, so that no strip round an origin needs cutting to fit."""

    west_km: float
    south_km: float
    per_km: float
    columns: int
    rows: int


class Grid(NamedTuple):
    cells: Cells
    points: Points
    """In order of cell, then the strays: places too far from the rest to have a cell."""
    first_point: Int32s
    """For each cell, row by row, and one more entry for the strays."""
    cell_position: Floats
    """Where each of those starts on the line of weights."""
    point_position: Floats
    """Where each point starts on the line, and its end. Empty if every weight is 1."""
    guide: Int32s
    """The last point to start before each of `len(points) + 2` even slots. Empty if every weight is 1."""


@step
def inside(box: Box, x: float, y: float, z: float) -> bool:
    return (box.west <= x) & (x <= box.east) & (box.south <= y) & (y <= box.north) & (z >= box.floor)


@step
def cell_of(cells: Cells, x: float, y: float) -> tuple[int, int]:
    """Column and row, which may lie outside the grid."""
    column, row = (x - cells.west_km) * cells.per_km, (y - cells.south_km) * cells.per_km
    return int(np.floor(column)), int(np.floor(row))


@step
def strip_cells(cells: Cells, row: int, first_column: int, stop_column: int) -> tuple[np.uint64, np.uint64]:
    """The first cell of a strip and the one after its last, cut to the grid."""
    row_start = min(max(row, 0), cells.rows - 1) * cells.columns
    return (
        np.uint64(row_start + min(max(first_column, 0), cells.columns)),
        np.uint64(row_start + min(max(stop_column, 0), cells.columns)),
    )


@step
def position_of(grid: Grid, point: int) -> float:
    return float(grid.point_position[np.uint64(point)]) if len(grid.guide) else float(point)


@step
def guide_slot(point_position: Floats, position: float) -> int:
    count = len(point_position) - 1
    return min(int(position * (count / point_position[count])), count)


@step
def point_at(grid: Grid, position: float) -> int:
    if len(grid.guide) == 0:
        return min(int(position), len(grid.points) - 1)
    slot = guide_slot(grid.point_position, position)
    low, high = int(grid.guide[slot]), int(grid.guide[slot + 1])
    while low < high:
        middle = (low + high + 1) >> 1
        if grid.point_position[middle] <= position:
            low = middle
        else:
            high = middle - 1
    return low


@step
def km_to(grid: Grid, point: int, origin: Origin) -> float:
    place = grid.points[np.uint64(point)]
    east, north, up = place["x"] - origin[0], place["y"] - origin[1], place["z"] - origin[2]
    return arc_km(east * east + north * north + up * up)


@kernel
def project_places(
    frame: Frame, lon: Floats, lat: Floats, rows: Int32s, region: Box, points: Points
) -> tuple[float, float, float, float]:
    """Fill `points` with the places `rows`. Return the west, east, south and north of those in `region`."""
    west, east, south, north = 0.0, 0.0, 0.0, 0.0
    for i in range(len(rows)):
        point = points[i]
        x, y, z = project(frame, lon[np.uint32(rows[i])], lat[np.uint32(rows[i])])
        point["x"], point["y"], point["z"], point["row"] = x, y, z, rows[i]
        if inside(region, point["x"], point["y"], point["z"]):
            west, east = min(west, point["x"]), max(east, point["x"])
            south, north = min(south, point["y"]), max(north, point["y"])
    return west, east, south, north


@kernel
def sort_into_cells(
    cells: Cells, region: Box, points: Points, cell_scratch: Int32s, first_point: Int32s, ordered: Points
) -> None:
    """A stable counting sort of `points` into `ordered`. `first_point` must start as zeros."""
    for i in range(len(points)):
        point = points[i]
        column, row = cell_of(cells, point["x"], point["y"])
        has_cell = inside(region, point["x"], point["y"], point["z"])
        cell_scratch[i] = row * cells.columns + column if has_cell else len(first_point) - 1
        first_point[np.uint32(cell_scratch[i])] += 1
    for cell in range(1, len(first_point)):
        first_point[cell] += first_point[cell - 1]
    for i in range(len(points) - 1, -1, -1):
        first_point[np.uint32(cell_scratch[i])] -= 1
        ordered[np.uint32(first_point[np.uint32(cell_scratch[i])])] = points[i]


@kernel
def lay_out_weights(points: Points, weight: Floats, point_position: Floats, guide: Int32s) -> None:
    """Fill a grid's `point_position` and `guide`. The heaviest place gets length 1, so no sum overflows."""
    count, heaviest = len(points), 0.0
    for point in range(count):
        point_position[point + 1] = weight[np.uint32(points[point]["row"])]
        heaviest = max(heaviest, point_position[point + 1])
    point_position[0] = 0.0
    for point in range(count):
        point_position[point + 1] = point_position[point] + point_position[point + 1] / heaviest
    for slot in range(len(guide)):
        guide[slot] = 0
    for point in range(1, count):
        guide[guide_slot(point_position, point_position[point]) + 1] = point
    for slot in range(1, len(guide)):
        guide[slot] = max(guide[slot], guide[slot - 1])
