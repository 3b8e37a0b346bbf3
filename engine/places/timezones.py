"""The time zone of a city."""

import zoneinfo

import numpy as np

from copb.errors import InputError
from copb.kernels.arrays import Floats
from copb.places.places import Places

_DEMO_ZONE = "America/Chicago"
_POLLED_PLACES = 15
_UNINHABITED = ("Etc/", "UTC", "Antarctica/")


def checked_timezone(name: str) -> str:
    try:
        zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f"--timezone {name!r} is not an IANA zone name, such as Europe/Madrid") from None
    return name


def timezone_of(places: Places) -> str:
    """The zone that most of the places lie in. It also catches a swap that leaves both in range."""
    if places.synthetic:
        return _DEMO_ZONE
    polled = np.linspace(0, len(places.lon) - 1, _POLLED_PLACES).astype(int)
    lon, lat = places.lon[polled], places.lat[polled]
    zones = _zones_at(lon, lat)
    if all(zone.startswith(_UNINHABITED) for zone in zones) and (np.abs(lon) <= 90).all():
        swapped = _zones_at(lat, lon)
        if not any(zone.startswith(_UNINHABITED) for zone in swapped):
            raise InputError(
                f"{places.source}: its places lie at sea or in Antarctica, but would be in {swapped[0]} with "
                "longitude and latitude swapped; exchange the two or, if they are right, give --timezone"
            )
    return max(zones, key=zones.count)


def _zones_at(lon: Floats, lat: Floats) -> list[str]:
    import tzfpy

    return [tzfpy.get_tz(x, y) or "UTC" for x, y in zip(lon.tolist(), lat.tolist(), strict=True)]
