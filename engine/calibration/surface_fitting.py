"""Fits a coarse map of where people live or go, from which no one's home or trace can be read."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from copb.calibration.surface import Surface, cell_ids, column_and_row
from copb.kernels.arrays import Floats, Int64s

LEAST_PEOPLE = 5
"""Cells with fewer are pooled, so that the map does not depend on which of them anyone was in."""
_CELL_SIZES_KM = (1.0, 2.0, 4.0, 8.0)
_LISTED_SHARE = 0.6
_SMOOTHING_CELLS = 0.7
_PRIOR_POINTS = 1.5


class Points(NamedTuple):
    lon: Floats
    lat: Floats
    weight: Floats


def fit_surface(seen: Points, person: Int64s, expected: Points) -> Surface | None:
    """The smoothed ratio of what was seen to what was expected, on the finest grid that the people fill."""
    latitude = round(float(np.median(seen.lat)))
    for cell_km in _CELL_SIZES_KM:
        ids = [cell_ids(points.lon, points.lat, cell_km, latitude) for points in (seen, expected)]
        cells, cell = np.unique(np.concatenate(ids), return_inverse=True)
        seen_cell, expected_cell = np.split(cell, [len(person)])
        people = np.bincount(np.unique([seen_cell, person], axis=1)[0], minlength=len(cells))
        crowded = people >= LEAST_PEOPLE
        if crowded[seen_cell].mean() >= _LISTED_SHARE:
            break
    else:
        return None
    observed, predicted = (
        np.bincount(where, points.weight, len(cells)) * (len(person) / points.weight.sum())
        for where, points in ((seen_cell, seen), (expected_cell, expected))
    )
    elsewhere = (observed[~crowded].sum() + _PRIOR_POINTS) / (predicted[~crowded].sum() + _PRIOR_POINTS)
    observed = np.where(crowded, observed, elsewhere * predicted)

    # Only cells beside a crowded one, and that were expected anyway, are listed.
    spots = np.array([column_and_row(cell_id) for cell_id in cells.tolist()])
    beside = cKDTree(spots[crowded]).query(spots)[0] < 2
    listed = spots[crowded | (beside & (predicted > 0))]
    pairs = cKDTree(listed).sparse_distance_matrix(
        cKDTree(spots), 3 * _SMOOTHING_CELLS, output_type="ndarray"
    )
    closeness = np.exp(-((pairs["v"] / _SMOOTHING_CELLS) ** 2) / 2)
    above, below = (
        np.bincount(pairs["i"], closeness * x[pairs["j"]]) + _PRIOR_POINTS for x in (observed, predicted)
    )
    listing = zip(listed.tolist(), (above / below).tolist(), strict=True)
    return Surface(
        cell_km,
        latitude,
        tuple((column, row, _rounded(pull)) for (column, row), pull in listing),
        _rounded(elsewhere),
    )


def _rounded(pull: float) -> float:
    return float(f"{max(pull, 0.01):.2g}")
