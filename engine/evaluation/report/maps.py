"""The report's maps: residents by the hour, one resident's day, and the difference from real visits."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from copb.evaluation.comparison import Comparison
from copb.evaluation.counts import aligned
from copb.evaluation.metrics import shares
from copb.evaluation.report.drawing import Mark, round_numbers, squares
from copb.evaluation.report.grid import Grid
from copb.evaluation.report.overview import Overview
from copb.evaluation.report.samples import SampleDay
from copb.kernels.arrays import Floats
from copb.kernels.tallies import CELL_BITS

SHADES = 7
_DIFFERENCE_SHADES = 4
_DIFFERENCE_CELLS_ACROSS = 70
_ROUTE_MARGIN = 1.35
_SMALLEST_ROUTE_CELLS = 24


class Pin(NamedTuple):
    x: float
    y: float
    label: str
    intention: str


@dataclass(frozen=True)
class Route:
    box: tuple[float, float, float]
    """The left, top and side of a square, in the cells of the city's grid."""
    line: str
    pins: list[Pin]
    stop_labels: list[str]
    """For each stop, the label of its place's pin."""


@dataclass(frozen=True)
class DifferenceMap:
    columns: int
    rows: int
    cell_km: int
    marks: list[Mark]
    """From the most under-visited shade to the most over-visited."""
    edges: list[str]
    """The percentage points at which one shade turns into the next."""


def hourly_layers(overview: Overview) -> dict[str, Any]:
    """What the page's script draws: for each layer and hour, one digit of shade for each visited cell."""
    presence = overview.presence[overview.visited]
    layers = {"everyone": presence.sum(axis=1), "away": presence[:, 1]}
    return {"columns": overview.grid.columns, "cells": overview.visited.tolist()} | {
        name: _shaded(layer) for name, layer in layers.items()
    }


def _shaded(presence: Floats) -> dict[str, Any]:
    found = presence[presence > 0] if presence.any() else np.ones(1)
    edges = [edge for edge in round_numbers(np.quantile(found, 0.998)) if edge > found.min()][1 - SHADES :]
    digits = np.where(presence > 0, np.searchsorted(edges, presence, "right") + 1, 0) + ord("0")
    return {
        "edges": edges,
        "hours": [hour.astype(np.uint8).tobytes().decode() for hour in digits.T],
        "people": presence.sum(axis=0).round().tolist(),
    }


def route_of(day: SampleDay, grid: Grid) -> Route:
    x, y = grid.position(*np.array([(stop.lon, stop.lat) for stop in day.stops]).T)
    pins: dict[tuple[float, float], Pin] = {}
    for stop, point in zip(day.stops, zip(x, y, strict=True), strict=True):
        intention = "home" if stop.intention == "sleep" else stop.intention
        pins.setdefault(point, Pin(*point, str(len(pins) + 1), intention))
    side = max(_ROUTE_MARGIN * float(max(np.ptp(x), np.ptp(y))), _SMALLEST_ROUTE_CELLS)
    return Route(
        box=((x.min() + x.max() - side) / 2, (y.min() + y.max() - side) / 2, side),
        line="M" + " ".join(f"{across:.2f} {down:.2f}" for across, down in zip(x, y, strict=True)),
        pins=list(pins.values()),
        stop_labels=[pins[point].label for point in zip(x, y, strict=True)],
    )


def difference_map(comparison: Comparison) -> DifferenceMap:
    """Each cell's share of generated visits less its share of real ones, where the real visits are."""
    keys, ours, theirs = aligned(comparison.generated.cells, comparison.real.cells)
    east, north = np.divmod(keys.astype(np.int64), 1 << CELL_BITS)
    (left, right), (top, bottom) = (
        np.quantile(axis, [0.002, 0.998], weights=theirs, method="inverted_cdf") + np.array([-2, 2])
        for axis in (east, -north)
    )
    cell_km = int(max(right - left, bottom - top)) // _DIFFERENCE_CELLS_ACROSS + 1
    column, row = (east - left) // cell_km, (-north - top) // cell_km
    columns, rows = int(right - left) // cell_km + 1, int(bottom - top) // cell_km + 1
    inside = (column >= 0) & (column < columns) & (row >= 0) & (row < rows)
    cells, cell = np.unique((row * columns + column)[inside], return_inverse=True)
    points = np.bincount(cell, 100 * (shares(ours) - shares(theirs))[inside])

    steps = round_numbers(max(np.quantile(np.abs(points), 0.99), 0.01))[-_DIFFERENCE_SHADES:]
    edges = [-step for step in reversed(steps)] + steps
    shade = np.searchsorted(edges, points)
    marks = [Mark("", f"gap{i}", squares(cells[shade == i], columns)) for i in range(len(edges) + 1)]
    return DifferenceMap(columns, rows, cell_km, marks, [f"{edge:+g}".replace("-", "−") for edge in edges])
