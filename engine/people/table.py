"""Reads a table that has a row for each person, or for each kind of person."""

from typing import Any

import numpy as np
import pyarrow as pa

from copb.errors import InputError
from copb.kernels.arrays import Floats
from copb.tables.cells import first_true, ids, inferred, numbers
from copb.tables.columns import from_numpy, to_numpy
from copb.tables.coordinates import coordinate_columns, coordinate_sources, coordinates
from copb.tables.reading import read_table
from copb.tables.table import InputTable

_PERSON = ("person_id", "user_id", "resident_id", "agent_id", "respondent_id", "pid", "uid", "id")
_HOUSEHOLD = ("household_id", "hh_id", "house_id", "hid")
_WEIGHT = (
    "weight",
    "weights",
    "person_weight",
    "survey_weight",
    "expansion_factor",
    "count",
    "population",
    "share",
)
NOT_PROFILE = ("person_id", "household_id", "weight", "home_lon", "home_lat", "work_lon", "work_lat")


def read_people(source: Any) -> pa.Table:
    """The profile columns, and whichever of `NOT_PROFILE` the table has, under those names."""
    return people_in(read_table(source, what="population"))


def people_in(table: InputTable) -> pa.Table:
    """Like `read_people`, row for row. A home or workplace that is not given is null."""
    columns: dict[str, pa.Array] = {}
    person, household, weight = (table.find(*names) for names in (_PERSON, _HOUSEHOLD, _WEIGHT))
    # A run's own people table can be a population; its places are then only coordinates.
    used = {person, household, weight, table.find("home_poi_id"), table.find("work_poi_id")}
    if person:
        columns["person_id"] = _person_ids(table, person)
    if household:
        columns["household_id"] = ids(table, household, optional=True)
    if weight:
        columns["weight"] = from_numpy(checked_weights(table, weight))
    for place, prefix in (("home", _home_prefix(table)), ("work", "work")):
        if point := coordinates(table, prefix):
            used |= set(map(table.find, coordinate_columns(prefix)))
            lon, lat = point
            is_given = ~np.isnan(lon) & ((lon != 0) | (lat != 0))  # 0, 0 is a common way to write "none"
            columns[f"{place}_lon"], columns[f"{place}_lat"] = (
                from_numpy(lon, is_given),
                from_numpy(lat, is_given),
            )
    columns |= {name: inferred(table, name) for name in table.data.column_names if name not in used}
    if not columns:
        raise InputError(f"{table.source}: it has no columns")
    return pa.table(columns)


def checked_weights(table: InputTable, column: str) -> Floats:
    weights = numbers(table, column)
    for row in np.flatnonzero(~(weights >= 0))[:1]:
        raise table.cell_error(row, column, "but it must be a number, zero or more")
    if not 0 < weights.max() < 1e200:
        raise InputError(
            f"{table.source}: {column} is {'too large to add up' if weights.any() else 'zero in every row'}"
        )
    return weights


def _home_prefix(table: InputTable) -> str:
    """A person's plain lon and lat, or their point in a GeoJSON file, is their home."""
    lon, lat, geometry = coordinate_sources(table)
    # R calls its row numbers X, so a longitude alone says nothing.
    has_plain = geometry not in (None, "point") or (lat and (lon or lat != "y"))
    return "" if has_plain and not any(coordinate_sources(table, "home")) else "home"


def _person_ids(table: InputTable, column: str) -> pa.Array:
    person_ids = ids(table, column)
    if (row := first_true(person_ids.is_null())) is not None:
        raise table.cell_error(row, column, "but each person needs an id; fill it in, or remove the column")
    # Codes count up in order of first appearance, so the first that lags its row is a repeat.
    codes = to_numpy(person_ids.dictionary_encode().indices)
    for row in np.flatnonzero(codes != np.arange(len(codes)))[:1]:
        earlier = table.place_of(int(codes[row])).rpartition(", ")[2]
        raise table.cell_error(
            row, column, f"as in {earlier}; give each person their own id, or remove the column"
        )
    return person_ids
