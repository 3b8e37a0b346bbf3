"""The places that a city offers for each kind of outing and commute."""

from dataclasses import dataclass, replace
from functools import cached_property

import msgspec
import numpy as np

from copb.calibration.movement import COMMUTES, NEARBY_KM, OUTINGS, UNMAPPED_VENUE, Movement, Reach
from copb.calibration.surface import Surface
from copb.intentions import BUILT_IN, ERRANDS, HOME, SCHOOL, WORK
from copb.kernels.arrays import Floats, Int32s, Keys
from copb.places.city import City
from copb.places.places import UNMAPPED, Places
from copb.places.sampler import Sampler


@dataclass(frozen=True)
class Pool:
    """The candidates for one kind of draw."""

    rows: Int32s
    weight: Floats | None
    """For every place in the city."""
    note: str | None = None
    """What stands in for a kind of place that the city lacks."""


def venue_names(city: City) -> tuple[str, ...]:
    """A name for each value of `Places.kind`, including UNMAPPED, which indexes the last."""
    return (*city.intentions.place_kinds, UNMAPPED_VENUE)


def pulled_weights(places: Places, visits: Surface | None) -> Floats | None:
    """Each place's own weight times the pull of its area. None if they are all equal."""
    pull = None if visits is None else visits.pull(places.lon, places.lat)
    if pull is None:
        return places.weight
    return pull if places.weight is None else pull * places.weight


def pool_for(city: City, weight: Floats | None, name: str, venues: dict[str, float]) -> Pool:
    """The places for an intention or "school", weighted so that each kind has its share of `venues`."""
    places, names = city.places, venue_names(city)
    if venues:
        shares = np.array([venues.get(kind, 0.0) for kind in names])
        rows = np.flatnonzero(shares[places.kind]).astype(np.int32)
        if len(rows):
            weight = np.ones(len(city)) if weight is None else weight
            totals = np.bincount(places.kind % len(names), weight, len(names))
            return Pool(rows, weight * (shares / np.where(totals > 0, totals, 1))[places.kind])
    rows = city.rows_of(name)
    if len(rows):
        return Pool(rows, weight)
    if name not in COMMUTES:
        return Pool(rows, None, f"the city has no place for {name}, so those outings are skipped")
    missing = (
        "the city has no schools, so students" if name == SCHOOL else "the city has no workplaces, so workers"
    )
    for stand_ins, where in (
        (places.kind == WORK, "workplaces"),
        ((places.kind != HOME) & (places.kind != UNMAPPED), "any place that is not a home"),
    ):
        if stand_ins.any():
            return Pool(np.flatnonzero(stand_ins).astype(np.int32), weight, f"{missing} go to {where}")
    return Pool(np.arange(len(city), dtype=np.int32), weight, f"{missing} go to any place")


class Venues:
    """Samplers for each kind of draw. Threads may share it."""

    def __init__(self, city: City, movement: Movement):
        self._places = places = city.places
        self.reaches: dict[str, Reach] = dict(movement.reaches)
        for intention in city.intentions.all[len(BUILT_IN) :]:
            like = intention.like if intention.like in OUTINGS else BUILT_IN[ERRANDS].name
            self.reaches[intention.name] = msgspec.structs.replace(movement.reaches[like], venues={})
        self._far: dict[str, Sampler] = {}
        self._near: dict[str, Sampler] = {}
        self.notes: list[str] = []
        weight = pulled_weights(places, movement.visits)
        for name, reach in self.reaches.items():
            pool = pool_for(city, weight, name, reach.venues)
            self._far[name] = Sampler(places.lon, places.lat, pool.weight, pool.rows, reach.gravity)
            if reach.nearby or reach.nearby_there_and_back:
                gravity = replace(reach.gravity, radius_km=NEARBY_KM)
                self._near[name] = Sampler(places.lon, places.lat, pool.weight, pool.rows, gravity)
            self.notes += [pool.note] if pool.note else []

    def draw(
        self, name: str, lon: Floats, lat: Floats, keys: Keys, exclude: Int32s, *, nearby: bool
    ) -> tuple[Int32s, int]:
        """A row of the city for each origin, or -1, and how many are the nearest for want of any in range."""
        rows, nearest = (self._near if nearby else self._far)[name].draw(lon, lat, keys, exclude)
        if nearby:
            rows[nearest] = -1
        return rows, int(np.count_nonzero(nearest & (rows >= 0)))

    def draw_anywhere(
        self, name: str, lon: Floats, lat: Floats, keys: Keys, exclude: Int32s, chances: Floats
    ) -> tuple[Int32s, int]:
        """Like `draw`, but looks close by first where `chances` (0 to 1) are under the `nearby` share."""
        rows = np.full(len(lon), -1, np.int32)
        near = np.flatnonzero(chances < self.reaches[name].nearby)
        if len(near):
            rows[near] = self.draw(name, lon[near], lat[near], keys[near], exclude[near], nearby=True)[0]
        far = np.flatnonzero(rows < 0)
        rows[far], fallbacks = self.draw(name, lon[far], lat[far], keys[far], exclude[far], nearby=False)
        return rows, fallbacks

    def rows_at(self, lon: Floats, lat: Floats) -> Int32s:
        """The place at exactly each coordinate, or -1."""
        spots, rows = self._sorted_spots
        wanted = lon + 1j * lat
        nearest = np.searchsorted(spots, wanted).clip(max=len(spots) - 1)
        return np.where(spots[nearest] == wanted, rows[nearest], -1)

    @cached_property
    def _sorted_spots(self) -> tuple[np.typing.NDArray[np.complex128], Int32s]:
        spots = self._places.lon + 1j * self._places.lat
        order = np.argsort(spots, kind="stable").astype(np.int32)
        return spots[order], order
