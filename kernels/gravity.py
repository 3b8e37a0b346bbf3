"""Exact draws from the gravity rule, at a cost that does not grow with the city.

A place at distance r, in ring k, has weight  weight * n(k) / area(k) * decay(r).  One trial:
1. Pick a shell by the envelope of the origin's cell, and a candidate in it by weight.
2. Keep it with probability decay(r) * (the bound on ring k's density) / (the shell's bound).
3. Pick a witness from ring k's cover, and accept if it lies in ring k. That has probability
   n(k) / (the cover's weight), so n(k) enters exactly without being counted.
After many failed trials one scan settles the draw, which leaves the distribution as it is.
"""

from typing import NamedTuple

import numpy as np

from copb.kernels.arrays import Bools, Floats, Int32s, Keys
from copb.kernels.compiling import kernel, step
from copb.kernels.geometry import Frame, project
from copb.kernels.gravity_envelope import Envelopes, bound_nearest_cells, envelope_slot, position_in_band
from copb.kernels.gravity_grid import Box, Grid, Origin, cell_of, inside, km_to, point_at
from copb.kernels.gravity_law import Law, decay, decay_bounds
from copb.kernels.gravity_scan import scan
from copb.kernels.randomness import uniform

_LEAST_TRIALS = 64
_POINTS_PER_EXTRA_TRIAL = 256


class Index(NamedTuple):
    frame: Frame
    clear_of_strays: Box
    """Origins in here have no stray in range."""
    grid: Grid
    law: Law
    envelopes: Envelopes


class Scratch(NamedTuple):
    envelope: Floats
    pieces: Floats
    rings: Floats


@step
def _draw_by_rejection(
    index: Index, scratch: Scratch, origin: Origin, column: int, row: int, excluded: int, key: np.uint64
) -> int:
    """A point, or -1 if every trial failed."""
    grid, law, pieces = index.grid, index.law, scratch.pieces
    slot = envelope_slot(grid, law, index.envelopes, column, row, scratch.envelope)
    envelope = index.envelopes.rows[np.uint64(slot)] if slot else scratch.envelope
    shells = len(law.shell_km)
    floor, total = 0.0, envelope[shells - 1]
    shells_total = total
    if law.steep and envelope[0] > 0:
        # Per-origin pieces, stacked after the last shell, replace the first shell.
        floor, density = envelope[0], envelope[shells] / law.decay_table[0]
        count = bound_nearest_cells(grid, law, origin, column, row, excluded, density, total - floor, pieces)
        shells_total, total = total - floor, pieces[count - 1, 0]
    if total <= 0:
        return -1

    for _ in range(_LEAST_TRIALS + len(grid.points) // _POINTS_PER_EXTRA_TRIAL):
        chance, key = uniform(key)
        mark = chance * total
        if mark < shells_total:
            mark += floor
            shell = 0
            for below in range(shells - 1):
                shell += envelope[below] <= mark
            bound = envelope[shells + shell]
            before = envelope[shell - 1] if shell else 0.0
            position = position_in_band(grid, law, shell, column, row, (mark - before) / bound)
            if position < 0:
                continue
        else:
            piece, before = 0, shells_total
            while pieces[piece, 0] <= mark:
                piece, before = piece + 1, pieces[piece, 0]
            bound = pieces[piece, 1]
            position = pieces[piece, 2] + (mark - before) / bound

        candidate = point_at(grid, position)
        km = km_to(grid, candidate, origin)
        if km >= law.radius_km or grid.points[np.uint64(candidate)]["row"] == excluded:
            continue
        ring = int(km)
        density = envelope[2 * shells + ring]
        chance, key = uniform(key)
        needed = chance * bound / density
        least, most = decay_bounds(law, km)
        if needed >= most or (needed >= least and needed >= decay(law, km)):
            continue

        chance, key = uniform(key)
        position = position_in_band(
            grid, law, shells + ring, column, row, chance * density * law.ring_km2[ring]
        )
        if position < 0:
            continue
        witness = point_at(grid, position)
        km = km_to(grid, witness, origin)
        if (int(km) == ring) & (km < law.radius_km) & (grid.points[np.uint64(witness)]["row"] != excluded):
            return candidate
    return -1


@kernel
def draw(
    index: Index,
    scratch: Scratch,
    lon: Floats,
    lat: Floats,
    keys: Keys,
    excluded: Int32s,
    place: Int32s,
    nearest: Bools,
) -> None:
    """One draw for each origin (degrees) and key, never of the row `excluded`.

    Fills `place` with rows of the city, or -1 if there is no other place, and sets `nearest` where
    no place was in range.
    """
    grid, law = index.grid, index.law
    for i in range(len(lon)):
        origin = project(index.frame, lon[i], lat[i])
        column, row = cell_of(grid.cells, origin[0], origin[1])
        chance, key = uniform(keys[i])
        point, nearest[i] = -1, False
        if (
            inside(index.clear_of_strays, origin[0], origin[1], origin[2])
            and -law.reach_cells <= column < grid.cells.columns + law.reach_cells
            and -law.reach_cells <= row < grid.cells.rows + law.reach_cells
        ):
            point = _draw_by_rejection(index, scratch, origin, column, row, excluded[i], key)
        if point < 0:
            point, nearest[i] = scan(grid, law, origin, column, row, excluded[i], chance, scratch.rings)
        place[i] = grid.points[point]["row"] if point >= 0 else -1
