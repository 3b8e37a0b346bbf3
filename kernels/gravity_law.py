"""The gravity rule as numbers that kernels can use: its decay, its rings, and its bands of cells.

A band is a set of cells around the origin's cell, stored as strips. There are two sorts:
- Shells split the cells in range by their least distance. Candidates come from them.
- A ring's cover is every cell that can hold a place of that ring. Witnesses come from it.
"""

import math
from typing import NamedTuple

import numpy as np

from copb.kernels.arrays import Floats, Int32s
from copb.kernels.compiling import step

LEAST_KM = 0.001
_SHELL_DECAY_RATIO = 1.25
_STEEP_DECAY_RATIO = 12.0

# The decay is tabled by the leading bits of a float32 distance: 64 steps a doubling, from 0.25 m up.
_TABLE_SHIFT = 17
_TABLE_FIRST = int(np.float32(2.0**-12).view(np.int32)) >> _TABLE_SHIFT
_TABLE_LENGTH = 64 * 28


class Law(NamedTuple):
    exponent: float
    offset_km: float
    radius_km: float
    reach_cells: int
    """No place in range is more cells than this from the origin's cell, along either axis."""
    steep: bool
    """Whether the decay falls too fast across the nearest cells for one bound to serve them."""
    decay_table: Floats
    ring_km2: Floats
    shell_km: Floats
    """Shape (shells, 2): the least and the greatest distance of a place in each shell."""
    first_strip: Int32s
    """For each shell, then each ring's cover, then the end."""
    strips: Int32s
    """Shape (strips, 2): the first cell and the one after the last, counted from the origin's cell."""


@step
def decay(law: Law, km: float) -> float:
    return math.pow(max(km + law.offset_km, LEAST_KM), -law.exponent)


@step
def decay_bounds(law: Law, km: float) -> tuple[float, float]:
    """A lower and an upper bound on `decay`, which save working out the power."""
    entry = np.uint64(max(int(np.float32(km).view(np.int32) >> _TABLE_SHIFT) - _TABLE_FIRST, 0))
    return law.decay_table[entry + np.uint64(1)], law.decay_table[entry]


def cell_km_for(radius_km: float) -> float:
    """Small cells make bounds tight, but bounding one cell costs (radius / cell) look-ups a ring."""
    return max(min(radius_km / 10, 0.2), min(radius_km / 50, 0.5), radius_km / 128)


def build_law(
    exponent: float, offset_km: float, radius_km: float, cell_km: float, columns: int, stretch: float
) -> Law:
    """`stretch` is the most by which a true distance can exceed its length on the grid, as a factor."""
    table_km = ((np.arange(_TABLE_LENGTH, dtype=np.int32) + _TABLE_FIRST) << _TABLE_SHIFT).view(np.float32)
    table_km[0] = 0
    ring_edges_km = np.minimum(np.arange(math.ceil(radius_km) + 1), radius_km)
    shell_edges_km = _shell_edges_km(exponent, offset_km, radius_km, cell_km)

    reach_cells = math.ceil(radius_km / cell_km)
    offsets = np.abs(np.arange(-reach_cells, reach_cells + 1))
    gaps_km, spans_km = np.maximum(offsets - 1, 0) * cell_km, (offsets + 1) * cell_km * stretch
    least_km = np.hypot(gaps_km[:, None], gaps_km[reach_cells:])
    greatest_km = np.hypot(spans_km[:, None], spans_km[reach_cells:])

    shell_of_cell = np.searchsorted(shell_edges_km, least_km, "right") - 1
    shells = [shell for shell in range(len(shell_edges_km) - 1) if (shell_of_cell == shell).any()]
    shell_km = np.array(
        [(least_km[shell_of_cell == s].min(), greatest_km[shell_of_cell == s].max()) for s in shells]
    )
    touched = _cells_below(least_km, shell_edges_km)
    outer = np.concatenate([touched[1:][shells], _cells_below(least_km, ring_edges_km[1:])])
    inner = np.concatenate([touched[:-1][shells], _cells_below(greatest_km, ring_edges_km[:-1])])
    first_strip, strips = _strips_between(inner, outer, columns)
    near_ratio = (2 * cell_km + offset_km) / max(offset_km, LEAST_KM)
    return Law(
        exponent,
        offset_km,
        radius_km,
        reach_cells,
        steep=bool(near_ratio**exponent > _STEEP_DECAY_RATIO),
        decay_table=np.maximum(table_km.astype(np.float64) + offset_km, LEAST_KM) ** -exponent,
        ring_km2=np.pi * np.diff(ring_edges_km**2),
        shell_km=shell_km,
        first_strip=first_strip,
        strips=strips,
    )


def _shell_edges_km(exponent: float, offset_km: float, radius_km: float, cell_km: float) -> Floats:
    """The first shell is the 3 x 3 cells that touch the origin's. Later ones span a set fall in decay."""
    growth = _SHELL_DECAY_RATIO ** (1 / max(exponent, 0.1)) - 1
    edges_km = [0.0, min(cell_km / 2, radius_km)]
    while (edge_km := edges_km[-1]) < radius_km:
        width_km = min(growth * (edge_km + offset_km), max(1.0, 0.15 * edge_km))
        edges_km.append(min(edge_km + width_km, radius_km))
    return np.array(edges_km)


def _cells_below(cell_km: Floats, limits_km: Floats) -> Int32s:
    """Shape (limits, rows): how many cells of each row, from the middle column east, are under each limit."""
    return np.array([np.searchsorted(row_km, limits_km) for row_km in cell_km], np.int32).T


def _strips_between(inner: Int32s, outer: Int32s, columns: int) -> tuple[Int32s, Int32s]:
    band, row = np.nonzero(outer > inner)
    hole, width = inner[band, row], outer[band, row]
    row = row - outer.shape[1] // 2
    east_or_whole = np.column_stack([band, row, np.where(hole > 0, hole, 1 - width), width])
    west = np.column_stack([band, row, 1 - width, 1 - hole])[hole > 0]
    strips = np.concatenate([east_or_whole, west])
    # Longest first, so that a search along a band's strips tends to end early.
    strips = strips[np.lexsort((strips[:, 2] - strips[:, 3], strips[:, 0]))]
    first_strip = np.searchsorted(strips[:, 0], np.arange(len(outer) + 1))
    return first_strip.astype(np.int32), (strips[:, 1:2] * columns + strips[:, 2:]).astype(np.int32)
