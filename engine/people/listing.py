"""A population whose table lists people, or kinds of people."""

import re
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from copb.errors import InputError
from copb.kernels.arrays import Bools, Floats, Int64s
from copb.people.extent import Extent
from copb.people.rosters import DrawnHouseholds, DrawnPeople, Given, ListedPeople, Makeup, Roster
from copb.people.table import NOT_PROFILE, people_in
from copb.places.nearness import FAR_KM, require_near
from copb.places.places import Places
from copb.tables.columns import to_numpy
from copb.tables.table import InputTable

if TYPE_CHECKING:
    from copb.people.zoning import Zoning

ZONE_HEADERS = ("home_zone", "zone", "zone_id", "taz", "geoid")
_SAME_HOME_DEGREES = 1e-5  # about a metre

Points = tuple[Floats, Floats]


def listed_makeup(
    table: InputTable, people: int | None, zoning: "Zoning | None", places: Places, extent: Extent, seed: int
) -> Makeup:
    """Each row as one resident or, given a number of `people`, rows drawn by weight."""
    rows = people_in(table)
    names = rows.column_names
    _refuse_census_layout(table, rows)
    skipped = dict(table.skipped)
    notes = [
        f"{name} in {table.source} is not used as a place; coordinates go in home_lon and home_lat, or "
        "work_lon and work_lat."
        for name in names
        if name not in NOT_PROFILE and re.search("(^|_)(lon|lng|longitude)(_|$)", name)
    ]
    household = _household_numbers(rows["household_id"]) if "household_id" in names else None
    home, work = (_points(rows, place) for place in ("home", "work"))
    if home is not None and household is not None:
        home = _shared(home[0], household, table, "home"), _shared(home[1], household, table, "home")

    zone, zone_column = None, table.find(*ZONE_HEADERS) if zoning else None
    if zoning and zone_column:
        zone = _home_zones(table, zone_column, zoning, household, home)

    is_far = np.zeros(len(table), bool)
    for what, points in (("homes", home), ("workplaces", work)):
        if points is not None:
            require_near(places, *points, f"{table.source}: the {what}")
            is_far |= _is_far(points, extent)
    if is_far.any():
        skipped[f"home or work over {FAR_KM} km from the city"] = int(is_far.sum())
        notes.append(f"The first person left out as too far away is {table.place_of(int(is_far.argmax()))}.")
        rows = rows.filter(~is_far)
        home, work = (points and (points[0][~is_far], points[1][~is_far]) for points in (home, work))
        zone = None if zone is None else zone[~is_far]
        household = None if household is None else np.unique(household[~is_far], return_inverse=True)[1]

    weights = to_numpy(rows["weight"]) if "weight" in names and people else np.ones(rows.num_rows)
    if not weights.any():
        raise InputError(
            f"{table.source}: no one with a weight lives and works within {FAR_KM} km of the city"
        )
    if "weight" in names and not people:
        notes.append(f"Each row of {table.source} is one resident; its weights count only with --people.")
    roster: Roster
    if not people:
        roster = ListedPeople(household, zone)
    elif household is None:
        roster = DrawnPeople(weights, zone, seed)
    else:
        roster = DrawnHouseholds(household, weights, zone, people, seed)
    kept_ids = (
        None if people else rows.select([name for name in names if name in ("person_id", "household_id")])
    )
    return Makeup(
        size=people or rows.num_rows,
        profiles=rows.select([name for name in names if name not in (*NOT_PROFILE, zone_column)]),
        weights=weights,
        roster=roster,
        given=Given(kept_ids, home, work),
        has_households=household is not None,
        notes=notes,
        skipped=skipped,
    )


def _refuse_census_layout(table: InputTable, rows: pa.Table) -> None:
    """A row for each zone, with columns such as male and female, would otherwise pass for a person."""
    zone = table.find(*ZONE_HEADERS)
    if (
        zone is None
        or rows.num_rows < 2
        or {"person_id", "household_id", "home_lon", "age"} & {*rows.column_names}
    ):
        return
    types = [field.type for field in rows.schema if field.name not in (zone, "weight")]
    counts = sum(pa.types.is_integer(each) or pa.types.is_floating(each) for each in types)
    if counts >= 2 and len(rows[zone].unique()) == rows.num_rows:
        raise InputError(
            f"{table.source}: it seems to have one row of counts for each zone; give it the columns zone, "
            "attribute, value and count or, if its rows are people, add a person_id column"
        )


def _points(rows: pa.Table, place: str) -> Points | None:
    if f"{place}_lon" not in rows.column_names or rows[f"{place}_lon"].null_count == rows.num_rows:
        return None
    return rows[f"{place}_lon"].to_numpy(), rows[f"{place}_lat"].to_numpy()


def _household_numbers(household_ids: pa.ChunkedArray) -> Int64s:
    """Numbers from 0 with none missed. A person with no household id lives alone."""
    coded = household_ids.combine_chunks().dictionary_encode()
    numbers: Int64s = coded.indices.fill_null(-1).to_numpy().astype(np.int64)
    numbers[numbers < 0] = len(coded.dictionary) + np.arange(coded.null_count)
    return numbers


def _shared(values: Floats, household: Int64s, table: InputTable, what: str) -> Floats:
    """Gives a household's members the value that one of them has, where the others' are NaN."""
    known = np.flatnonzero(~np.isnan(values))
    first = np.full(household.max() + 1, len(values))
    np.minimum.at(first, household[known], known)
    shared: Floats = np.append(values, np.nan)[first[household]]
    for row in np.flatnonzero(np.abs(values - shared) > _SAME_HOME_DEGREES)[:1]:
        earlier = table.place_of(int(first[household[row]])).rpartition(", ")[2]
        raise table.error(
            row, f"the {what} differs from that of {earlier}, in the same household; a household has one"
        )
    return shared


def _home_zones(
    table: InputTable, column: str, zoning: "Zoning", household: Int64s | None, home: Points | None
) -> Int64s:
    zone = zoning.positions_of(table, column)
    if household is not None:
        shared = _shared(np.where(zone < 0, np.nan, zone), household, table, "zone")
        zone = np.nan_to_num(shared, nan=-1).astype(np.int64)
    needs_home = np.ones(len(zone), bool) if home is None else np.isnan(home[0])
    for row in np.flatnonzero(needs_home & (zone < 0))[:1]:
        raise table.cell_error(row, column, "and there is no home_lon and home_lat; give one or the other")
    zoning.people = None
    zoning.is_inhabited = np.bincount(zone[needs_home], minlength=len(zoning.zones)) > 0
    return zone


def _is_far(points: Points, extent: Extent) -> Bools:
    is_far = ~np.isnan(points[0])
    is_far[is_far] = extent.distance_km(points[0][is_far], points[1][is_far]) > FAR_KM
    return is_far
