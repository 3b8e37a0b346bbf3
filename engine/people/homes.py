"""Draws homes for residents whose population does not give one."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from copb.errors import InputError
from copb.kernels.arrays import Bools, Floats, Int32s, Int64s
from copb.kernels.choices import Choices
from copb.kernels.geometry import EARTH_RADIUS_KM, RADIANS_PER_DEGREE
from copb.kernels.randomness import root_key, uniforms
from copb.people.extent import Extent

if TYPE_CHECKING:
    from copb.calibration.model import Calibration
    from copb.people.zoning import Zoning
    from copb.places.city import City

_KM_PER_DEGREE = EARTH_RADIUS_KM * RADIANS_PER_DEGREE
# A business listing names a few apartment blocks among thousands of shops. They are not the housing stock.
_LISTING_PLACES = 1000
_LEAST_SHARE_OF_HOMES = 0.005
_SCATTERED_SITES = 200_000
_SCATTER_KM = 0.25
_CROWDING_CELLS_PER_DEGREE = 200


class Sites(NamedTuple):
    """Where a home can be, with one entry a site in every array."""

    place: Int32s
    """A row of the city, or -1."""
    lon: Floats
    lat: Floats
    weight: Floats

    def take(self, which: Int64s | Bools) -> Sites:
        return Sites(self.place[which], self.lon[which], self.lat[which], self.weight[which])

    @staticmethod
    def joined(parts: list[Sites]) -> Sites:
        return Sites(*map(np.concatenate, zip(*parts, strict=True)))


class Homes:
    """The city's homes, each drawn by its weight times the calibration's pull."""

    def __init__(
        self, city: City, extent: Extent, calibration: Calibration, zoning: Zoning | None, seed: int
    ):
        self.notes: list[str] = []
        self._city, self._extent, self._calibration = city, extent, calibration
        self._key = root_key(seed, "home")
        sites = self._home_places()
        if len(sites.place) <= (len(city) * _LEAST_SHARE_OF_HOMES if len(city) >= _LISTING_PLACES else 0):
            found = (
                f"only {len(sites.place):,} homes among {len(city):,} places"
                if len(sites.place)
                else "no homes"
            )
            self.notes.append(
                f"{city.places.source} has {found}, so homes are points within {_SCATTER_KM * 1000:.0f} m of "
                "its places. For real ones, use OpenStreetMap or give home_lon and home_lat in --population."
            )
            sites = self._around_places()
        offsets = None
        if zoning is not None:
            sites, offsets = self._by_zone(sites, zoning)
            housing = np.diff(np.concatenate([[0], np.cumsum(sites.weight)])[offsets])
            self.zone_weights = housing if zoning.people is None else zoning.people * (housing > 0)
            self._zone_choices = Choices(self.zone_weights)
            self._zone_key = root_key(seed, "home zone")
        self._is_zoned = zoning is not None
        self._sites, self._choices = sites, Choices(sites.weight, offsets)

    def draw(self, household: Int64s, zone: Int64s | None) -> tuple[Int32s, Floats, Floats]:
        """Each household's home: its row of the city or -1, its longitude and its latitude."""
        if self._is_zoned and zone is None:
            zone = self._zone_choices.draw(self._zone_key, household)
        chosen = self._choices.draw(self._key, household, zone)
        return self._sites.place[chosen], self._sites.lon[chosen], self._sites.lat[chosen]

    def _home_places(self) -> Sites:
        places = self._city.places
        rows = self._city.rows_of("home")
        is_stray = self._extent.is_stray(rows)
        if is_stray.any():
            self.notes.append(
                f"No one lives in the homes that lie far from every other place ({is_stray.sum():,})."
            )
            rows = rows[~is_stray]
        weight = np.ones(len(rows)) if places.weight is None else places.weight[rows]
        return self._pulled(Sites(rows, places.lon[rows], places.lat[rows], weight))

    def _around_places(self) -> Sites:
        """Points near the city's places. Shops crowd the centre more than people do, so that is damped."""
        rows = np.arange(len(self._city), dtype=np.int32)
        rows = rows[~self._extent.is_stray(rows)]
        lon, lat = self._city.places.lon[rows], self._city.places.lat[rows]
        cells = np.floor(lon * _CROWDING_CELLS_PER_DEGREE) * 1e6 + np.floor(lat * _CROWDING_CELLS_PER_DEGREE)
        _, cell, crowd = np.unique(cells, return_inverse=True, return_counts=True)
        numbers = np.arange(_SCATTERED_SITES)
        near = Choices(crowd[cell].astype(np.float64) ** -0.5).draw(root_key(0, "site"), numbers)
        reach = np.sqrt(uniforms(root_key(0, "site distance"), numbers)) * _SCATTER_KM / _KM_PER_DEGREE
        bearing = uniforms(root_key(0, "site bearing"), numbers) * 2 * np.pi
        east = reach * np.sin(bearing) / np.cos(np.radians(lat[near]))
        north = reach * np.cos(bearing)
        return self._pulled(
            _points((lon[near] + east + 180) % 360 - 180, np.clip(lat[near] + north, -90, 90))
        )

    def _pulled(self, sites: Sites) -> Sites:
        pull = self._calibration.home_pull(sites.lon, sites.lat) if len(sites.lon) else None
        return sites if pull is None else sites._replace(weight=sites.weight * pull)

    def _by_zone(self, sites: Sites, zoning: Zoning) -> tuple[Sites, Int64s]:
        """The sites that lie in a zone, sorted by it, with more for each inhabited zone that has none."""
        zones = zoning.zones
        parts, located = [sites], [zones.locate(sites.lon, sites.lat)]

        def lacking() -> Int64s:
            return np.setdiff1d(np.flatnonzero(zoning.is_inhabited), np.concatenate(located))

        if len(homeless := lacking()):
            self.notes.append(
                f"{len(homeless):,} of the zones hold no home (such as {zones.ids[homeless[0]]}), so their "
                "homes are points near their other places or, failing that, anywhere in them."
            )
            scattered = self._around_places()
            zone = zones.locate(scattered.lon, scattered.lat)
            parts.append(scattered)
            located.append(np.where(np.isin(zone, homeless), zone, -1))
            for empty in lacking():
                parts.append(_points(*zoning.points_in(empty)))
                located.append(np.full(len(parts[-1].lon), empty, np.int32))
        zone = np.concatenate(located)
        order = np.argsort(zone, kind="stable")[np.count_nonzero(zone < 0) :]
        if not len(order):
            raise InputError(f"{zones.source}: no zone holds a home of {self._city.places.source}")
        return Sites.joined(parts).take(order), np.searchsorted(zone[order], np.arange(len(zones.ids) + 1))


def _points(lon: Floats, lat: Floats) -> Sites:
    return Sites(np.full(len(lon), -1, np.int32), lon, lat, np.ones(len(lon)))
