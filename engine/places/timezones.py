"""The time zone of a city."""

import zoneinfo

import numpy as np

from copb.errors import InputError
from copb.places.places import Places

_DEMO_ZONE = "America/Chicago"
_POLLED_PLACES = 15


def checked_timezone(name: str) -> str:
    try:
        zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f"--timezone {name!r} is not an IANA zone name, such as Europe/Madrid") from None
    return name


def timezone_of(places: Places) -> str:
    """The zone that most of the places lie in."""
    if places.synthetic:
        return _DEMO_ZONE
    import tzfpy

    polled = np.linspace(0, len(places.lon) - 1, _POLLED_PLACES).astype(int)
    zones = [tzfpy.get_tz(float(places.lon[row]), float(places.lat[row])) or "UTC" for row in polled]
    return str(max(zones, key=zones.count))
