"""A run's residents, made range by range from a table, from shares or from the built-in profiles."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from copb.errors import InputError
from copb.kernels.arrays import Floats, Int64s
from copb.people.built_in import built_in_profiles
from copb.people.extent import Extent
from copb.people.homes import Homes
from copb.people.residents import Employment, Residents
from copb.people.rosters import DrawnPeople, Makeup, as_array
from copb.people.shares import DrawnFromShares
from copb.people.traits import read_traits, unread_traits
from copb.tables.columns import from_numpy, to_numpy

if TYPE_CHECKING:
    from copb.calibration.model import Calibration
    from copb.people.zoning import Zoning
    from copb.places.city import City

DEFAULT_PEOPLE = 10_000


class Population:
    """A resident depends only on the seed and their number, so any range can be made on any thread."""

    def __init__(self, makeup: Makeup, homes: Homes | None, zoning: Zoning | None) -> None:
        self._makeup, self._homes, self._zoning = makeup, homes, zoning
        self.size = makeup.size
        self.profiles = makeup.profiles.combine_chunks()
        self.weights = makeup.weights
        """In proportion to how many residents have each profile row."""
        self.traits = read_traits(self.profiles)
        if makeup.given.work is not None:
            employment, has_workplace = self.traits.employment, ~np.isnan(makeup.given.work[0])
            employment[has_workplace & (employment == Employment.UNKNOWN)] = Employment.EMPLOYED
        self.notes = [*makeup.notes, *unread_traits(self.profiles), *(homes.notes if homes else ())]
        self.skipped = dict(makeup.skipped)

    def profile_rows(self, numbers: range) -> Int64s:
        return self._makeup.roster.who(numbers).profile_row

    def residents(self, numbers: range) -> Residents:
        rows, household, zone = self._makeup.roster.who(numbers)
        given = self._makeup.given
        columns = {"person_id": from_numpy(as_array(numbers))}
        if self._makeup.has_households:
            columns["household_id"] = from_numpy(household)
        if given.ids is not None:
            columns |= {
                name: given.ids[name][numbers.start : numbers.stop] for name in given.ids.column_names
            }
        if zone is not None and self._zoning is not None:
            columns["zone"] = self._zoning.zones.ids.take(from_numpy(zone, zone >= 0))
        columns |= {name: self.profiles[name].take(from_numpy(rows)) for name in self.profiles.column_names}

        home_lon, home_lat = _points_at(given.home, rows)
        home_place = np.full(len(rows), -1, np.int32)
        if self._homes is not None:
            lacking: Any = slice(None) if given.home is None else np.isnan(home_lon)
            drawn = self._homes.draw(household[lacking], None if zone is None else zone[lacking])
            home_place[lacking], home_lon[lacking], home_lat[lacking] = drawn
        table = pa.Table.from_arrays(list(columns.values()), list(columns))
        employment = self.traits.employment[rows]
        return Residents(
            numbers, table, rows, employment, home_place, home_lon, home_lat, *_points_at(given.work, rows)
        )


def load_population(
    source: Any, *, people: int | None, zones: Any, city: City, calibration: Calibration, seed: int
) -> Population:
    """`source` is a table of people or of shares, or None for the built-in profiles."""
    if people is not None and people < 1:
        raise InputError(f"--people must be at least 1, not {people}")
    extent = Extent(city.places.lon, city.places.lat)
    zoning = None
    if zones is not None:
        from copb.people.zoning import Zoning

        zoning = Zoning(zones, extent)

    def make_homes() -> Homes:
        return Homes(city, extent, calibration, zoning, seed)

    if source is None:
        return Population(_built_in(people or DEFAULT_PEOPLE, seed), make_homes(), zoning)

    from copb.people.listing import listed_makeup
    from copb.people.shares_table import is_shares_table, read_marginals
    from copb.tables.reading import read_table

    table = read_table(source, what="population")
    if not is_shares_table(table):
        makeup = listed_makeup(table, people, zoning, city.places, extent, seed)
        needs_homes = makeup.given.home is None or np.isnan(makeup.given.home[0]).any()
        return Population(makeup, make_homes() if needs_homes else None, zoning)

    marginals, zone_weights = read_marginals(table, zoning)
    homes = make_homes()
    if zoning is not None and zone_weights is None and len(marginals[0].shares) == len(zoning.zones):
        zone_weights = homes.zone_weights * (zoning.is_inhabited if zoning.is_inhabited.any() else 1)
    roster = DrawnFromShares(table.source, marginals, zone_weights, seed)
    makeup = Makeup(people or DEFAULT_PEOPLE, roster.profiles, roster.weights, roster, skipped=table.skipped)
    return Population(makeup, homes, zoning)


def _built_in(people: int, seed: int) -> Makeup:
    table = built_in_profiles()
    weights = to_numpy(table["weight"])
    note = "Residents have the ages, jobs and incomes of the US in 2022. Give --population for your own."
    return Makeup(
        people, table.drop_columns("weight"), weights, DrawnPeople(weights, None, seed), notes=[note]
    )


def _points_at(points: tuple[Floats, Floats] | None, rows: Int64s) -> tuple[Floats, Floats]:
    if points is None:
        return np.full(len(rows), np.nan), np.full(len(rows), np.nan)
    return points[0][rows], points[1][rows]
