"""The settings of the gravity rule."""

from dataclasses import dataclass
from typing import ClassVar

from copb.errors import InputError

MAX_EXPONENT = 20.0
MIN_RADIUS_KM = 0.001
MAX_KM = 1000.0


@dataclass(frozen=True)
class Gravity:
    """A place r km away, within `radius_km`, has weight

        weight * density of its 1 km ring * (r + offset_km) ** -exponent

    where r + offset_km counts as at least 1 m.
    """

    exponent: float = 2.0
    offset_km: float = 1.0
    radius_km: float = 30.0

    PAPER: ClassVar["Gravity"]

    def __post_init__(self) -> None:
        for name, least, most in (
            ("exponent", 0, MAX_EXPONENT),
            ("offset_km", 0, MAX_KM),
            ("radius_km", MIN_RADIUS_KM, MAX_KM),
        ):
            value = getattr(self, name)
            if not least <= value <= most:
                raise InputError(f"gravity {name} is {value}; it must be from {least:g} to {most:g}")
            object.__setattr__(self, name, float(value))


Gravity.PAPER = Gravity(exponent=2.5, offset_km=0.0, radius_km=10.0)
