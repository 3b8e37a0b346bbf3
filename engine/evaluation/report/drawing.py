"""The geometry of the report's charts and maps. The templates turn it into SVG."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from copb.kernels.arrays import Floats, Int64s

WIDTH = 480
"""A plot's width in SVG units, without its axes."""
_BARS_HEIGHT = 160


class Mark(NamedTuple):
    """One series of a chart, or one shade of a map."""

    label: str
    style: str
    """A CSS class. It never comes from a user's or a model's text."""
    path: str


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    height: int
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    marks: list[Mark]
    bins: Sequence[str]
    shares: Floats
    """Marks x bins, for the table that stands in for the picture."""


def round_numbers(up_to: float) -> list[float]:
    """The 1, 2, 5, 10 ladder from a billionth, up to a limit."""
    ladder = (digit * 10.0**power for power in range(-9, 10) for digit in (1, 2, 5))
    return [number for number in ladder if number <= up_to]


def stacked_areas(title: str, series: Sequence[tuple[str, str]], shares: Floats, height: int) -> Chart:
    """Shares of the whole through one day. `series` holds each row's label and style."""
    moments = shares.shape[1]
    x = np.linspace(0, WIDTH, moments + 1)
    edges = height * (1 - np.pad(np.pad(shares, ((0, 0), (0, 1)), "edge").cumsum(axis=0), ((1, 0), (0, 0))))
    marks = [
        Mark(label, style, f"M{_points(x, top)} {_points(x[::-1], bottom[::-1])}z")
        for (label, style), bottom, top in zip(series, edges, edges[1:], strict=False)
    ]
    x_ticks = [(WIDTH * hour / 24, f"{hour:02}:00") for hour in range(0, 25, 4)]
    y_ticks = [(height * (1 - quarter / 4), f"{quarter / 4:.0%}") for quarter in range(5)]
    hours = [f"{hour:02}:00" for hour in range(24)]
    return Chart(title, "Time of day", height, x_ticks, y_ticks, marks, hours, shares[:, :: moments // 24])


def bars(
    title: str,
    x_label: str,
    bins: Sequence[str],
    series: Sequence[tuple[str, str]],
    shares: Floats,
    *,
    stacked: bool,
) -> Chart:
    """One bar for each series in each bin, on top of each other or side by side."""
    height, pitch = _BARS_HEIGHT, WIDTH / len(bins)
    tops = shares.cumsum(axis=0) if stacked else shares
    tick = round_numbers(max(float(tops.max()), 0.02) / 2)[-1]
    ticks = math.ceil(max(float(tops.max()), 0.02) / tick)
    scale, width = height / (tick * ticks), 0.8 * pitch / (1 if stacked else len(series))
    marks = []
    for row, (label, style) in enumerate(series):
        lefts = pitch * (np.arange(len(bins)) + 0.1) + (0 if stacked else row * width)
        path = "".join(
            f"M{left:.1f} {height - top * scale:.1f}h{width:.1f}v{share * scale:.1f}h{-width:.1f}z"
            for left, top, share in zip(lefts, tops[row], shares[row], strict=True)
            if share > 0
        )
        marks.append(Mark(label, style, path))
    every = math.ceil(len(bins) / 12)
    x_ticks = [(pitch * (i + 0.5), bins[i]) for i in range(0, len(bins), every)]
    y_ticks = [(height * (1 - i / ticks), f"{100 * tick * i:g}%") for i in range(ticks + 1)]
    return Chart(title, x_label, height, x_ticks, y_ticks, marks, bins, shares)


def squares(cells: Int64s, columns: int) -> str:
    """A path that fills the numbered cells, which ascend. Neighbours in a row share one rectangle."""
    opens_run = np.flatnonzero((np.diff(cells, prepend=-2) != 1) | (cells % columns == 0))
    lengths = np.diff(opens_run, append=len(cells))
    return "".join(
        f"M{cell % columns} {cell // columns}h{length}v1h-{length}z"
        for cell, length in zip(cells[opens_run], lengths, strict=True)
    )


def scale_bar(width_km: float) -> tuple[float, str]:
    """A round distance: its share of a map's width, and its label."""
    km = round_numbers(width_km / 4)[-1]
    return km / width_km, distance_label(km)


def distance_label(km: float) -> str:
    return f"{km * 1000:.0f} m" if km < 0.9995 else f"{round(km, 1):,g} km"


def _points(x: Iterable[float], y: Iterable[float]) -> str:
    return " ".join(f"{across:.0f} {down:.1f}" for across, down in zip(x, y, strict=True))
