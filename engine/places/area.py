"""The part of a file that --bbox and --boundary keep."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from copb.errors import InputError
from copb.kernels.arrays import Bools, Floats
from copb.tables.table import Box

if TYPE_CHECKING:
    from copb.tables.zones import Zones


@dataclass(frozen=True)
class Area:
    box: Box
    """It crosses the 180th meridian if west is greater than east."""
    boundary: "Zones | None"
    name: str

    def holds(self, lon: Floats, lat: Floats) -> Bools:
        inside = in_box(self.box, lon, lat)
        if self.boundary is not None:
            inside[inside] = self.boundary.locate(lon[inside], lat[inside]) >= 0
        return inside


def in_box(box: Box, lon: Floats, lat: Floats) -> Bools:
    west, south, east, north = box
    between = (lon >= west) & (lon <= east) if west <= east else (lon >= west) | (lon <= east)
    return between & (lat >= south) & (lat <= north)


def load_area(bbox: Any, boundary: Any) -> Area | None:
    if boundary is None:
        return None if bbox is None else Area(_parse_box(bbox), None, "--bbox")
    from copb.tables.zones import read_boundary

    zones = read_boundary(boundary)
    if bbox is None:
        return Area(zones.box, zones, "--boundary")
    return Area(_parse_box(bbox), zones, "--bbox and --boundary")


def _parse_box(bbox: Any) -> Box:
    try:
        sides = bbox.strip("[]() ").replace(",", " ").split() if isinstance(bbox, str) else bbox
        west, south, east, north = map(float, sides)
    except (TypeError, ValueError):
        raise InputError(f"--bbox: {bbox!r} is not four numbers: west,south,east,north") from None
    in_degrees = np.all(np.abs([west, south, east, north]) <= (180, 90, 180, 90))
    if not in_degrees or south >= north or 0 <= west - east <= 180:
        raise InputError(f"--bbox: {bbox!r} is not west,south,east,north in degrees, longitude first")
    return west, south, east, north
