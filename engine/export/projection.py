"""Planar metres, for MATSim and for the grid of flows."""

import numpy as np
from pyproj import CRS, Transformer
from pyproj.exceptions import CRSError

from copb.errors import InputError
from copb.kernels.arrays import Floats
from copb.runs.folder import Run
from copb.tables.columns import to_numpy

_AREA_MARGIN_DEGREES = 5


def some_homes(run: Run) -> tuple[Floats, Floats]:
    """Enough longitudes and latitudes to tell where the run is."""
    people = next(run.parts("people"))
    return to_numpy(people["home_lon"]), to_numpy(people["home_lat"])


class Projection:
    """The system that the user names, or else the UTM zone of the run's homes. x is always the easting."""

    def __init__(self, run: Run, crs: str | None) -> None:
        lon, lat = (float(np.quantile(degrees, 0.5, method="lower")) for degrees in some_homes(run))
        system = CRS.from_epsg((32601 if lat >= 0 else 32701) + int((lon + 180) / 6) % 60)
        if crs is not None:
            system = _named_system(crs, lon, lat)
        self.name: str = system.to_string()
        self._transformer = Transformer.from_crs("EPSG:4326", system, always_xy=True)

    def to_metres(self, lon: Floats, lat: Floats) -> tuple[Floats, Floats]:
        x, y = self._transformer.transform(lon, lat)
        if not (is_placed := np.isfinite(x + y)).all():
            row = np.argmin(is_placed)
            raise InputError(
                f"the run visits lon {lon[row]}, lat {lat[row]}, outside {self.name}; give a wider --crs"
            )
        return x, y

    def to_degrees(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        lon, lat = self._transformer.transform(x, y, direction="INVERSE")
        return lon, lat


def _named_system(crs: str, lon: float, lat: float) -> CRS:
    try:
        system = CRS.from_user_input(crs)
    except CRSError:
        raise InputError(
            f"--crs {crs} is not a known coordinate system; write a code such as EPSG:25833"
        ) from None
    if not system.is_projected or system.axis_info[0].unit_conversion_factor != 1:
        raise InputError(
            f"--crs {crs} ({system.name}) is not in metres; leave it out for the city's UTM zone"
        )
    if area := system.area_of_use:
        west, south = area.west - _AREA_MARGIN_DEGREES, area.south - _AREA_MARGIN_DEGREES
        width = ((area.east - area.west) % 360 or 360) + 2 * _AREA_MARGIN_DEGREES
        if (lon - west) % 360 > width or not south <= lat <= area.north + _AREA_MARGIN_DEGREES:
            raise InputError(
                f"--crs {crs} ({system.name}) does not cover the city, at lon {lon:.2f}, lat {lat:.2f}"
            )
    return system
