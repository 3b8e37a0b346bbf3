"""Everything that the metrics need to know about a set of days, as counts that add."""

import math
from dataclasses import dataclass

import numpy as np

from copb.calibration.movement import DETOUR_FACTOR
from copb.evaluation.counts import SparseCounts
from copb.evaluation.days import TRAVEL, Days, Labels
from copb.kernels.arrays import Floats, Int32s
from copb.kernels.days import SLOTS
from copb.kernels.tallies import (
    KM_PER_DEGREE,
    Footprints,
    Plane,
    Ranges,
    Schedules,
    tally_ranges,
    tally_schedules,
)

MOST_VISITS = 15
DISTANCE_BINS = 41


@dataclass(frozen=True)
class Bins:
    """What the two sides of a comparison share."""

    labels: Labels
    groups: int
    """How many employment groups there are. Each has a weekday and a weekend."""
    plane: Plane | None
    """None if the real days have no coordinates."""
    gaps_are_travel: bool
    """In phone traces they are mostly unobserved time."""


def plane_of(days: Days) -> Plane | None:
    known = ~np.isnan(days.visits.lon)
    if not known.any():
        return None
    km_per_lon = KM_PER_DEGREE * math.cos(math.radians(days.visits.lat[known].mean()))
    return Plane(float(days.visits.lon[known.argmax()]), km_per_lon)


class Tally:
    def __init__(self, bins: Bins) -> None:
        self.bins = bins
        self.days = 0
        self.weight = np.zeros((bins.groups, 2))
        """The weight of each group's weekdays and weekend days."""
        self.schedules = Schedules(
            visits_a_day=np.zeros(MOST_VISITS + 1),
            duration_h=np.zeros(21),
            departure_h=np.zeros(25),
            seconds_by_intention=np.zeros(len(bins.labels)),
            slot_changes=np.zeros((self.weight.size, SLOTS + 1, len(bins.labels) + 1)),
        )
        self.ranges = Ranges(np.zeros(DISTANCE_BINS), np.zeros(DISTANCE_BINS), np.zeros(MOST_VISITS + 1))
        self.places, self.cells, self.moves = SparseCounts(), SparseCounts(), SparseCounts()

    def add(self, days: Days, weight: Floats, group: Int32s) -> "Tally":
        """Counts each day with its `weight`, in its employment `group`."""
        self.days += int(np.count_nonzero(weight))
        group = (2 * group + days.weekend).astype(np.int32)
        self.weight += np.bincount(group, weight, self.weight.size).reshape(-1, 2)
        tally_schedules(days.offsets, days.visits, weight, group, self.schedules)
        if days.located and (plane := self.bins.plane or plane_of(days)):
            self._add_places(days, weight, plane)
        else:
            self._add_reported_trips(days, weight)
        return self

    def time_use(self) -> Floats:
        """Groups x (weekday, weekend) x half hours x intentions: the weight of those so engaged."""
        present = np.cumsum(self.schedules.slot_changes, axis=1)[:, :SLOTS]
        if self.bins.gaps_are_travel:
            travelling = self.weight.reshape(-1, 1) - present.sum(axis=2)
            present[:, :, self.bins.labels.names.index(TRAVEL)] += travelling
        # Joining and leaving weights cancel only to within rounding.
        present[present < 1e-9 * self.weight.reshape(-1, 1, 1)] = 0
        return present[:, :, :-1].reshape(self.bins.groups, 2, SLOTS, -1)

    def _add_places(self, days: Days, weight: Floats, plane: Plane) -> None:
        count = len(days.visits.lon)
        keys, weights = np.empty((2, count), np.uint64), np.zeros((2, count))
        footprints = Footprints(keys[0], weights[0], keys[1], weights[1])
        tally_ranges(days.offsets, days.visits, weight, plane, self.ranges, footprints)
        self.cells.add(footprints.cell, footprints.cell_weight)
        self.moves.add(footprints.move, footprints.move_weight)
        self.places.add(days.place_keys(), np.sign(footprints.cell_weight))

    def _add_reported_trips(self, days: Days, weight: Floats) -> None:
        reported = days.visits.trip_km >= 0
        reported[days.offsets[:-1]] = False
        km = (days.visits.trip_km[reported] / DETOUR_FACTOR).clip(max=DISTANCE_BINS - 1).astype(np.int64)
        trip_weight = np.repeat(weight, np.diff(days.offsets))[reported]
        self.ranges.jump_km[:] += np.bincount(km, trip_weight, DISTANCE_BINS)
