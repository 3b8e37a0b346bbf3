"""The trips in observed days, arranged for fitting."""

from dataclasses import dataclass

import numpy as np

from copb.calibration.days import ObservedDays
from copb.calibration.movement import COMMUTES, OUTINGS
from copb.intentions import HOME, WORK, Intentions
from copb.kernels.arrays import Bools, Floats, Int64s
from copb.kernels.geometry import distances_km
from copb.people.residents import Employment


@dataclass(frozen=True)
class Destinations:
    """Observed choices of a place. The first five arrays have one entry a choice."""

    stay: Int64s
    km: Floats
    anchor_km: Floats
    """From the place to the next anchor. It equals `km` where that is the origin, or there is none."""
    there_and_back: Bools
    weight: Floats
    origin_lon: Floats
    """The spots, origins and anchors alike, that these were chosen round."""
    origin_lat: Floats


class Trips:
    """Arrays with an entry for each stay of `days`, about the trip that led to it."""

    def __init__(self, days: ObservedDays, detour_factor: float):
        self.days = days
        self.person, self.weight = days.person[days.day], days.weight[days.day]
        self.follows: Bools = np.diff(days.day, prepend=-1) == 0
        measured_km = _known_km(np.roll(days.lon, 1), np.roll(days.lat, 1), days.lon, days.lat)
        self.has_coordinates = bool(np.isfinite(measured_km[self.follows]).any())
        km = measured_km if self.has_coordinates else days.trip_km / detour_factor
        self.km: Floats = np.where(self.follows & (km > 0), km, np.nan)
        """In a straight line. NaN where it is unknown, or there was no trip."""
        self.is_anchor: Bools = np.isin(days.intention, (HOME, WORK))

    def outings(self) -> dict[str, Destinations]:
        days, stays = self.days, np.arange(len(self.km))
        anchor = np.minimum.accumulate(np.where(self.is_anchor, stays, len(stays) - 1)[::-1])[::-1]
        leads_on = self.is_anchor[anchor] & (days.day[anchor] == days.day)
        leads_on &= days.intention[anchor] != np.roll(days.intention, 1)
        if self.has_coordinates:
            anchor_km = _known_km(days.lon, days.lat, days.lon[anchor], days.lat[anchor])
        else:
            anchor_km = np.where(anchor == stays + 1, self.km[anchor], np.nan)
        anchor_km = np.where(leads_on, anchor_km, self.km)

        # Going back to a place from somewhere new says nothing about how far people look for one.
        _, first, visit = np.unique(days.place, return_index=True, return_inverse=True)
        origin = np.roll(days.place, 1)
        usable = np.isfinite(self.km + anchor_km) & (origin == origin[first][visit])
        there_and_back = (
            (anchor == stays + 1) & self.is_anchor[anchor] & np.roll(self.follows, -1) & ~leads_on
        )
        found = {}
        for name in OUTINGS:
            stay = np.flatnonzero(usable & (days.intention == Intentions().names.index(name)))
            spots = np.concatenate([stay - 1, anchor[stay[leads_on[stay]]]])
            found[name] = Destinations(
                stay,
                self.km[stay],
                anchor_km[stay],
                there_and_back[stay],
                self.weight[stay],
                days.lon[spots],
                days.lat[spots],
            )
        return found

    def commutes(self) -> dict[str, Destinations]:
        """One for each person who is seen at work, weighted by how often they make it in a working day."""
        days = self.days
        home_lon, home_lat = days.home_lon[days.day], days.home_lat[days.day]
        if self.has_coordinates:
            km = _known_km(home_lon, home_lat, days.lon, days.lat)
        else:
            back_km = np.where(np.roll(days.intention, -1) == HOME, np.roll(self.km, -1), np.nan)
            km = np.where(np.roll(days.intention, 1) == HOME, self.km, back_km)
        at_work = np.flatnonzero((days.intention == WORK) & (km > 0))
        legs = (np.roll(days.intention, 1) == HOME) & self.follows
        legs = 1 * legs + ((np.roll(days.intention, -1) == HOME) & np.roll(self.follows, -1))
        working_days, day = np.unique(days.day[at_work], return_inverse=True)
        daily_legs = np.maximum(2, np.bincount(day, legs[at_work])) / 2
        worker = np.unique(days.person[working_days], return_inverse=True)[1]
        weight = self.weight.copy()
        at_work = at_work[np.unique(self.person[at_work], return_index=True)[1]]
        weight[at_work] *= np.bincount(worker, daily_legs) / np.bincount(worker)
        studies = days.employment[days.day[at_work]] == Employment.STUDENT
        return {
            name: Destinations(
                stay,
                km[stay],
                km[stay],
                np.zeros(len(stay), np.bool_),
                weight[stay],
                home_lon[stay],
                home_lat[stay],
            )
            for name, stay in zip(COMMUTES, (at_work[~studies], at_work[studies]), strict=True)
        }

    def longest_legs(self) -> Int64s:
        """The longest trip of each tour from home."""
        tour = np.cumsum(~self.follows | (np.roll(self.days.intention, 1) == HOME))
        legs = np.flatnonzero(np.isfinite(self.km))
        legs = legs[np.argsort(-self.km[legs], kind="stable")]
        return legs[np.unique(tour[legs], return_index=True)[1]]


def _known_km(lon_a: Floats, lat_a: Floats, lon_b: Floats, lat_b: Floats) -> Floats:
    return np.where(np.isnan(lon_a + lon_b), np.nan, distances_km(lon_a, lat_a, lon_b, lat_b))
