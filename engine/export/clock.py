"""Turns a run's wall-clock times into UTC, so that time never runs backwards."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from copb.kernels.arrays import Int64s
from copb.planning.plans import DAY_S

_SLOT_S = 900  # clocks change on a quarter hour


def first_midnight_s(dates: Sequence[date]) -> int:
    """When the run opens, in wall-clock seconds since 1970."""
    return int(datetime.combine(dates[0], time(), UTC).timestamp())


class Clock:
    """A time that occurs twice is its first occurrence. One that is skipped is the moment of the change."""

    def __init__(self, timezone: str, dates: Sequence[date]) -> None:
        self._opening_s = first_midnight_s(dates)
        opening = datetime.combine(dates[0], time(), ZoneInfo(timezone))
        slots = range((len(dates) + 1) * DAY_S // _SLOT_S)
        starts = np.array(
            [(opening + timedelta(seconds=slot * _SLOT_S)).timestamp() for slot in slots], np.int64
        )
        self._slot_start_s = np.minimum.accumulate(starts[::-1])[::-1]

    def utc_s(self, wall_s: Int64s) -> Int64s:
        slot, into_slot_s = np.divmod(wall_s - self._opening_s, _SLOT_S)
        utc_s: Int64s = np.minimum(self._slot_start_s[slot] + into_slot_s, self._slot_start_s[slot + 1])
        return utc_s
