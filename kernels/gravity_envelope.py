"""Upper bounds on the gravity weights, which all origins in one cell share.

An envelope is one row of floats: for each shell the running total of bounded weight, then for each
shell the bound on density times decay, then for each ring the bound on its density. Envelopes are
worked out when a cell is first used, and kept.
"""

from typing import NamedTuple

import numpy as np

from copb.kernels.arrays import Floats, Int32s
from copb.kernels.compiling import step, subroutine
from copb.kernels.gravity_grid import Grid, Origin, cell_of, km_to, position_of, strip_cells
from copb.kernels.gravity_law import Law, decay_bounds
from copb.kernels.memory import acquire, fetch_add, release

MAX_PIECES = 500
_PIECE_SHARE = 0.06


class Envelopes(NamedTuple):
    slot_of_cell: Int32s
    """For each cell: a row of `rows`, or 0 if not worked out yet."""
    rows: Floats
    slots_used: Int32s
    """One counter, which starts at 1."""


@step
def _strip_span(grid: Grid, law: Law, strip: int, cell: int) -> tuple[float, float]:
    at = np.uint64(strip)
    first, stop = np.uint64(cell + law.strips[at, 0]), np.uint64(cell + law.strips[at, 1])
    return grid.cell_position[first], grid.cell_position[stop] - grid.cell_position[first]


@step
def position_in_band(grid: Grid, law: Law, band: int, cell: int, weight: float) -> float:
    """The position on the line of weights that lies `weight` into a band, or -1 past the band's end."""
    for strip in range(law.first_strip[np.uint64(band)], law.first_strip[np.uint64(band + 1)]):
        start, length = _strip_span(grid, law, strip, cell)
        if weight < length:
            return start + weight
        weight -= length
    return -1.0


@step
def _band_weight(grid: Grid, law: Law, band: int, cell: int) -> float:
    weight = 0.0
    for strip in range(law.first_strip[band], law.first_strip[band + 1]):
        weight += _strip_span(grid, law, strip, cell)[1]
    return weight


@subroutine
def _fill_envelope(grid: Grid, law: Law, cell: int, envelope: Floats) -> None:
    shells, rings = len(law.shell_km), len(law.ring_km2)
    for ring in range(rings):
        envelope[2 * shells + ring] = _band_weight(grid, law, shells + ring, cell) / law.ring_km2[ring]
    total = 0.0
    for shell in range(shells):
        least_km, bound = law.shell_km[shell, 0], 0.0
        for ring in range(int(least_km), min(int(law.shell_km[shell, 1]) + 1, rings)):
            bound = max(bound, envelope[2 * shells + ring] * decay_bounds(law, max(least_km, ring))[1])
        total += bound * _band_weight(grid, law, shell, cell)
        envelope[shell], envelope[shells + shell] = total, bound


@step
def envelope_slot(grid: Grid, law: Law, kept: Envelopes, cell: int) -> int:
    """The slot of a cell's envelope, or 0 if it has none and `kept` is full."""
    slot = int(acquire(kept.slot_of_cell, cell))
    if slot:
        return slot
    # Two threads may both work out a cell. They get the same numbers, each in a slot of its own.
    slot = int(fetch_add(kept.slots_used, 0, 1))
    if slot >= len(kept.rows):
        return 0
    _fill_envelope(grid, law, cell, kept.rows[slot])
    release(kept.slot_of_cell, cell, slot)
    return slot


@subroutine
def bound_nearest_cells(
    grid: Grid,
    law: Law,
    origin: Origin,
    excluded: int,
    density: float,
    far_total: float,
    pieces: Floats,
) -> int:
    """Bound the first shell for one origin under a steep decay, and return the number of pieces.

    Points must be in order of x within a row. The walk goes outwards along each of the three rows,
    taking places one by one while they matter, and then in ever longer runs. Each row of `pieces`
    gets the running total (from `far_total`), the bound, and the start on the line of weights.
    """
    count, total = 0, far_total
    column, row = cell_of(grid.cells, origin[0], origin[1])
    within_row = (origin[1] - grid.cells.south_km) * grid.cells.per_km - row
    for turn in range(3):
        row_step = (0, 1, -1)[turn]
        gap_km = (0.0, 1 - within_row, within_row)[turn] / grid.cells.per_km
        first_cell, stop_cell = strip_cells(grid.cells, row + row_step, column - 1, column + 2)
        first, stop = int(grid.first_point[first_cell]), int(grid.first_point[stop_cell])
        middle, high = first, stop
        while middle < high:
            probe = (middle + high) >> 1
            if grid.points[probe]["x"] < origin[0]:
                middle = probe + 1
            else:
                high = probe
        for side in range(2):
            point, left, direction = (middle, stop - middle, 1) if side else (middle - 1, middle - first, -1)
            length = 1
            while left:
                out_of_room = count >= MAX_PIECES - 6
                length = left if out_of_room else min(length, left)
                low = point if side else point - length + 1
                start = position_of(grid, low)
                weight = position_of(grid, low + length) - start
                east_km = grid.points[point]["x"] - origin[0]
                bound = density * decay_bounds(law, np.sqrt(east_km * east_km + gap_km * gap_km))[1]
                small = out_of_room or bound * weight <= _PIECE_SHARE * total
                if length == 1:
                    allowed = grid.points[point]["row"] != excluded
                    bound = allowed * density * decay_bounds(law, km_to(grid, point, origin))[1]
                elif not small:
                    length >>= 1
                    continue
                total += bound * weight
                pieces[count, 0], pieces[count, 1], pieces[count, 2] = total, bound, start
                count, point, left = count + 1, point + direction * length, left - length
                length <<= small
    return count
