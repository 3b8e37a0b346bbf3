"""Exact draws from the gravity rule, at a cost that does not grow with the city.

A place at distance r, in ring k, has weight  weight * n(k) / area(k) * decay(r).  One trial:
1. Pick a shell by the envelope of the origin's cell, and a candidate in it by weight.
2. Keep it with probability decay(r) * (the bound on ring k's density) / (the shell's bound).
3. Pick a witness from ring k's cover, and accept if it lies in ring k. That has probability
   n(k) / (the cover's weight), so n(k) enters exactly without being counted.
After many failed trials one scan settles the draw, which leaves the distribution as it is.

A trial mostly waits for memory and for branches that cannot be foreseen. So many draws go through each
stage together, one to a lane: a stage prefetches for the next, and sorts its lanes without branching.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from copb.kernels.arrays import Bools, Floats, Int32s, Keys
from copb.kernels.compiling import kernel, step
from copb.kernels.geometry import Frame, project
from copb.kernels.gravity_envelope import Envelopes, bound_nearest_cells, envelope_slot, position_in_band
from copb.kernels.gravity_grid import Box, Grid, Origin, cell_of, guide_slot, inside, km_to, point_at
from copb.kernels.gravity_law import Law, decay, decay_bounds
from copb.kernels.gravity_scan import scan
from copb.kernels.memory import prefetch
from copb.kernels.randomness import uniform

_LEAST_TRIALS = 64
_POINTS_PER_EXTRA_TRIAL = 256
_FLOATS_A_CACHE_LINE = 8
_WHOLE_LINE = -1

LANE = np.dtype(
    [(name, "f8") for name in ("x", "y", "z", "floor", "shells_total", "total", "bound", "position")]
    + [(name, "i4") for name in ("cell", "excluded", "point", "candidate", "ring", "band")]
    + [("slot", "u4"), ("key", "u8")],
    align=True,
)
"""One draw. Its trials pick a mark below `total`: a shell if below `shells_total`, and else a piece."""
Lane = Any
LaneNumbers = NDArray[np.uint32]


class Index(NamedTuple):
    frame: Frame
    clear_of_strays: Box
    """Origins in here have no stray in range."""
    grid: Grid
    law: Law
    envelopes: Envelopes


class Scratch(NamedTuple):
    lanes: NDArray[np.void]
    trying: LaneNumbers
    witnessing: LaneNumbers
    pieces: Floats
    rings: Floats


@step
def _origin(lane: Lane) -> Origin:
    return lane["x"], lane["y"], lane["z"]


@step
def _chance(lane: Lane) -> float:
    chance, lane["key"] = uniform(lane["key"])
    return chance


@step
def _open(index: Index, lane: Lane, lon: float, lat: float) -> bool:
    """Put an origin in a lane, and return whether envelopes cover all that it can reach."""
    cells, reach = index.grid.cells, index.law.reach_cells
    x, y, z = project(index.frame, lon, lat)
    column, row = cell_of(cells, x, y)
    lane["x"], lane["y"], lane["z"], lane["cell"] = x, y, z, row * cells.columns + column
    prefetch(index.envelopes.slot_of_cell, lane["cell"])
    on_grid = (reach <= column < cells.columns - reach) & (reach <= row < cells.rows - reach)
    return on_grid & inside(index.clear_of_strays, x, y, z)


@step
def _weigh(index: Index, scratch: Scratch, number: np.uint32) -> bool:
    """Set the lane's totals, and return whether any place can be in range."""
    grid, law, lane = index.grid, index.law, scratch.lanes[number]
    envelope, shells = index.envelopes.rows[lane["slot"]], len(law.shell_km)
    lane["floor"], lane["shells_total"], lane["total"] = 0.0, envelope[shells - 1], envelope[shells - 1]
    if law.steep and envelope[0] > 0:
        # Per-origin pieces, stacked after the last shell, replace the first shell.
        lane["floor"], lane["shells_total"] = envelope[0], lane["total"] - envelope[0]
        density, pieces = envelope[shells] / law.decay_table[0], scratch.pieces[number]
        count = bound_nearest_cells(
            grid, law, _origin(lane), lane["excluded"], density, lane["shells_total"], pieces
        )
        lane["total"] = pieces[count - 1, 0]
    return bool(lane["total"] > 0)


@step
def _propose(index: Index, scratch: Scratch, number: np.uint32) -> None:
    lane, shells = scratch.lanes[number], len(index.law.shell_km)
    mark = _chance(lane) * lane["total"]
    if mark < lane["shells_total"]:
        envelope, mark, shell = index.envelopes.rows[lane["slot"]], mark + lane["floor"], 0
        for below in range(shells - 1):
            shell += envelope[below] <= mark
        lane["bound"] = envelope[np.uint64(shells + shell)]
        before = (shell > 0) * envelope[np.uint64(max(shell - 1, 0))]
        lane["band"], lane["position"] = shell, (mark - before) / lane["bound"]
    else:
        pieces, piece, before = scratch.pieces[number], 0, lane["shells_total"]
        while pieces[piece, 0] <= mark:
            piece, before = piece + 1, pieces[piece, 0]
        lane["bound"] = pieces[piece, 1]
        lane["band"], lane["position"] = _WHOLE_LINE, pieces[piece, 2] + (mark - before) / lane["bound"]


@step
def _locate(index: Index, lanes: NDArray[np.void], numbers: LaneNumbers, count: int) -> None:
    """Turn each lane's position within its band into one on the whole line, and find the point there."""
    grid = index.grid
    for at in range(count):
        lane = lanes[numbers[at]]
        if lane["band"] != _WHOLE_LINE:
            lane["position"] = position_in_band(grid, index.law, lane["band"], lane["cell"], lane["position"])
        if len(grid.guide):
            prefetch(grid.guide, guide_slot(grid.point_position, lane["position"]))
    for at in range(count):
        lane = lanes[numbers[at]]
        lane["point"] = point_at(grid, max(lane["position"], 0.0))
        prefetch(grid.points, lane["point"])


@step
def _km_if_allowed(index: Index, lane: Lane) -> tuple[float, bool]:
    km = km_to(index.grid, lane["point"], _origin(lane))
    is_other = index.grid.points[np.uint32(lane["point"])]["row"] != lane["excluded"]
    return km, (lane["position"] >= 0) & (km < index.law.radius_km) & is_other


@step
def _keeps_candidate(index: Index, scratch: Scratch, number: np.uint32) -> bool:
    law, lane = index.law, scratch.lanes[number]
    km, allowed = _km_if_allowed(index, lane)
    lane["ring"], lane["candidate"] = min(int(km), len(law.ring_km2) - 1), lane["point"]
    density = index.envelopes.rows[lane["slot"]][np.uint64(2 * len(law.shell_km) + lane["ring"])]
    needed = _chance(lane) * lane["bound"]
    least, most = decay_bounds(law, km)
    # One comparison for "between the bounds", which is rare and so well foreseen.
    if abs(2 * needed - density * (least + most)) <= density * (most - least):
        least = decay(law, km)
    return allowed & bool(needed < density * least)


@step
def _call_witness(index: Index, scratch: Scratch, number: np.uint32) -> None:
    law, lane = index.law, scratch.lanes[number]
    shells, ring = len(law.shell_km), lane["ring"]
    cover = index.envelopes.rows[lane["slot"]][np.uint64(2 * shells + ring)] * law.ring_km2[np.uint32(ring)]
    lane["band"], lane["position"] = shells + ring, _chance(lane) * cover


@step
def _try_once(index: Index, scratch: Scratch, count: int) -> int:
    """One trial in the first `count` lanes of `trying`. Those that fail stay listed; returns how many."""
    trying, witnessing = scratch.trying, scratch.witnessing
    for at in range(count):
        _propose(index, scratch, trying[at])
    _locate(index, scratch.lanes, trying, count)
    failed, kept = 0, 0
    for at in range(count):
        number = trying[at]
        keeps = _keeps_candidate(index, scratch, number)
        trying[np.uint64(failed)], witnessing[np.uint64(kept)] = number, number
        failed, kept = failed + (not keeps), kept + keeps
    for at in range(kept):
        _call_witness(index, scratch, witnessing[at])
    _locate(index, scratch.lanes, witnessing, kept)
    for at in range(kept):
        lane = scratch.lanes[witnessing[at]]
        km, allowed = _km_if_allowed(index, lane)
        trying[np.uint64(failed)] = witnessing[at]
        failed += not (allowed & (int(km) == lane["ring"]))
    return failed


@step
def _find_envelopes(index: Index, scratch: Scratch, covered: int) -> bool:
    """False if there is no room for one more."""
    for at in range(covered):
        lane = scratch.lanes[scratch.trying[at]]
        lane["slot"] = envelope_slot(index.grid, index.law, index.envelopes, lane["cell"])
        if not lane["slot"]:
            return False
        envelope = index.envelopes.rows[lane["slot"]]
        for entry in range(0, len(envelope), _FLOATS_A_CACHE_LINE):
            prefetch(envelope, entry)
    return True


@step
def _draw_by_rejection(index: Index, scratch: Scratch, covered: int) -> None:
    """Set the candidate of each lane that `trying` lists: a point, or -1 if every trial failed."""
    grid, lanes, trying = index.grid, scratch.lanes, scratch.trying
    count = 0
    for at in range(covered):
        trying[count] = trying[at]
        count += _weigh(index, scratch, trying[at])
    for _ in range(_LEAST_TRIALS + len(grid.points) // _POINTS_PER_EXTRA_TRIAL):
        count = _try_once(index, scratch, count)
        if not count:
            break
    for at in range(count):
        lanes[trying[at]]["candidate"] = -1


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
    start: int,
) -> int:
    """One draw for each origin (degrees) and key, never of the row `excluded`.

    Fills `place` with rows of the city, or -1 if there is no other place, and sets `nearest` where
    no place was in range. Begins at origin `start`, and returns where it stopped: early if the
    envelopes are full.
    """
    grid, lanes = index.grid, scratch.lanes
    for first in range(start, len(lon), len(lanes)):
        stop, covered = min(first + len(lanes), len(lon)), 0
        for i in range(first, stop):
            lane = lanes[i - first]
            lane["key"], lane["excluded"], lane["candidate"] = keys[i], excluded[i], -1
            scratch.trying[covered] = i - first
            covered += _open(index, lane, lon[i], lat[i])
        if not _find_envelopes(index, scratch, covered):
            return first
        _draw_by_rejection(index, scratch, covered)
        for i in range(first, stop):
            lane = lanes[i - first]
            point, nearest[i] = lane["candidate"], False
            if point < 0:
                point, nearest[i] = scan(
                    grid, index.law, _origin(lane), excluded[i], _chance(lane), scratch.rings
                )
            place[i] = grid.points[point]["row"] if point >= 0 else -1
    return len(lon)
