"""Fits a coarse map of where people live, from which no one's home can be read."""

import numpy as np

from copb.calibration.surface import Surface, cell_ids, column_and_row
from copb.kernels.arrays import Floats

LEAST_PEOPLE = 5
"""Cells with fewer are pooled into one figure."""
_CELL_SIZES_KM = (1.0, 2.0, 4.0, 8.0)
_LISTED_SHARE = 0.75
_PRIOR_PEOPLE = 3.0


def fit_surface(
    lon: Floats, lat: Floats, weight: Floats, place_lon: Floats, place_lat: Floats, place_weight: Floats
) -> Surface | None:
    """Compare people (one point each) with places, on the finest grid that lists most of the people."""
    latitude = round(float(np.median(lat)))
    for cell_km in _CELL_SIZES_KM:
        cells, cell, people = np.unique(
            cell_ids(lon, lat, cell_km, latitude), return_inverse=True, return_counts=True
        )
        listed = people >= LEAST_PEOPLE
        if people[listed].sum() >= _LISTED_SHARE * len(lon):
            break
    else:
        return None
    cells, observed = cells[listed], np.bincount(cell, weight / weight.mean())[listed]
    place_cells = cell_ids(place_lon, place_lat, cell_km, latitude)
    nearest = np.searchsorted(cells, place_cells).clip(max=len(cells) - 1)
    inside = place_weight * (cells[nearest] == place_cells)
    expected = np.bincount(nearest, inside, len(cells)) * (len(lon) / place_weight.sum())
    observed, expected = (np.append(x, max(0, len(lon) - x.sum())) for x in (observed, expected))
    pulls = [float(f"{pull:.2g}") for pull in (observed + _PRIOR_PEOPLE) / (expected + _PRIOR_PEOPLE)]
    listing = tuple((*column_and_row(cell), pull) for cell, pull in zip(cells.tolist(), pulls, strict=False))
    return Surface(cell_km, latitude, listing, elsewhere=pulls[-1])
