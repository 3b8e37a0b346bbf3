"""Counts where residents are and what they do through the day, and their trips, in one pass over stays."""

from typing import NamedTuple

from copb.kernels.arrays import Bools, Floats, Int32s, Int64s
from copb.kernels.compiling import kernel
from copb.kernels.days import CLOSE_S

HOUR_S = 3600
QUARTER_S = 900


class RunStays(NamedTuple):
    """Stays that end on the day they start. Times are seconds since 1970."""

    start_s: Int64s
    end_s: Int64s
    intention: Int32s
    weekend: Bools
    cell: Int64s
    mode: Int32s
    trip_km: Floats
    """NaN where no trip led to the stay."""


class Counts(NamedTuple):
    """In the first two, each moment holds those who arrive by it, less those who leave."""

    presence_changes: Int64s
    """Cells x (at home, away) x 25 hours."""
    mix_changes: Int64s
    """(Weekday, weekend) x intentions x 97 quarter hours."""
    trips: Int64s
    """Modes x bands of length."""


@kernel
def count_stays(stays: RunStays, at_home: Bools, band_from_km: Floats, out: Counts) -> None:
    """`at_home` has one entry an intention, and `band_from_km` ascends from zero."""
    for i in range(len(stays.start_s)):
        start_s = stays.start_s[i] % CLOSE_S
        end_s = min(start_s + stays.end_s[i] - stays.start_s[i], CLOSE_S)
        intention, weekend = stays.intention[i], int(stays.weekend[i])
        away = 0 if at_home[intention] else 1
        out.presence_changes[stays.cell[i], away, -(-start_s // HOUR_S)] += 1
        out.presence_changes[stays.cell[i], away, -(-end_s // HOUR_S)] -= 1
        out.mix_changes[weekend, intention, -(-start_s // QUARTER_S)] += 1
        out.mix_changes[weekend, intention, -(-end_s // QUARTER_S)] -= 1
        if stays.trip_km[i] >= 0:
            band = -1
            for edge_km in band_from_km:
                band += stays.trip_km[i] >= edge_km
            out.trips[stays.mode[i], band] += 1
