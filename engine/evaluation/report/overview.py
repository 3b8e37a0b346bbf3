"""Reduces a run of any size to the fixed number of counts that the report draws."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from copb.calibration.movement import MODES
from copb.evaluation.days import codes_of, is_weekend, numbers, seconds
from copb.evaluation.report.grid import Grid
from copb.intentions import HOME, SLEEP
from copb.kernels.arrays import Floats, Int64s
from copb.kernels.days import CLOSE_S
from copb.kernels.overview import HOUR_S, QUARTER_S, Counts, RunStays, count_stays
from copb.runs.folder import Run

CELLS_ACROSS = 96
BAND_FROM_KM = (0, 0.5, 1, 2, 3, 5, 7, 10, 15, 20, 30)
_POINTS_FOR_EXTENT = 100_000


@dataclass(frozen=True)
class Overview:
    grid: Grid
    presence: Floats
    """Cells x (at home, away) x hours: the residents there on the hour, on the mean day."""
    visited: Int64s
    """The cells in which anyone is ever found."""
    off_map_share: float
    mix: dict[str, Floats]
    """Under "Weekdays" and "Weekends", intentions x quarter hours: shares of residents. The rest travel."""
    trips: Int64s
    """Modes x bands of length."""
    trip_km: float


def overview_of(run: Run) -> Overview:
    grid, intentions = _grid_for(run), run.manifest["intentions"]
    counts = Counts(
        presence_changes=np.zeros((grid.size + 1, 2, CLOSE_S // HOUR_S + 1), np.int64),
        mix_changes=np.zeros((2, len(intentions), CLOSE_S // QUARTER_S + 1), np.int64),
        trips=np.zeros((len(MODES), len(BAND_FROM_KM)), np.int64),
    )
    at_home, trip_km = np.isin(np.arange(len(intentions)), (HOME, SLEEP)), 0.0
    for part in run.parts("stays"):
        stays = _columns(part, grid, intentions)
        count_stays(stays, at_home, np.array(BAND_FROM_KM, np.float64), counts)
        trip_km += float(np.nansum(stays.trip_km))

    presence = counts.presence_changes.cumsum(axis=2)[:, :, :-1] / len(run.dates)
    mix = counts.mix_changes.cumsum(axis=2)[:, :, :-1] / run.manifest["settings"]["people"]
    days = np.bincount([date.weekday() > 4 for date in run.dates], minlength=2)
    return Overview(
        grid=grid,
        presence=presence[:-1],
        visited=np.flatnonzero(presence[:-1].any(axis=(1, 2))),
        off_map_share=float(presence[-1].sum() / presence.sum()),
        mix={name: mix[i] / days[i] for i, name in enumerate(("Weekdays", "Weekends")) if days[i]},
        trips=counts.trips,
        trip_km=trip_km,
    )


def _grid_for(run: Run) -> Grid:
    stride = max(1, run.manifest["counts"]["stays"] // _POINTS_FOR_EXTENT)
    points = [
        [numbers(part, name)[::stride].copy() for name in ("lon", "lat")] for part in run.parts("stays")
    ]
    lon, lat = np.hstack(points)
    return Grid.around(lon, lat, CELLS_ACROSS)


def _columns(part: pa.Table, grid: Grid, intentions: list[str]) -> RunStays:
    start_s = seconds(part["start"])
    return RunStays(
        start_s=start_s,
        end_s=seconds(part["end"]),
        intention=codes_of(part["intention"], intentions.index),
        weekend=is_weekend(start_s // CLOSE_S),
        cell=grid.cell_of(numbers(part, "lon"), numbers(part, "lat")),
        mode=codes_of(part["mode"], list(MODES).index),
        trip_km=numbers(part, "trip_km"),
    )
