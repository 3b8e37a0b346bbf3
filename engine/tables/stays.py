"""A table of stays: who was where, from when to when."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from copb.errors import InputError
from copb.kernels.arrays import Floats
from copb.tables.cells import first_true, ids, labels, numbers, texts
from copb.tables.coordinates import coordinate_columns, coordinates
from copb.tables.reading import read_table
from copb.tables.table import InputTable, plain_name
from copb.tables.times import local_times

_HEADERS = {
    "person_id": ("person_id", "user_id", "uid", "agent_id", "pid", "person", "user"),
    "start": ("start", "start_time", "started_at", "arrival", "arrival_time", "datetime"),
    "end": ("end", "end_time", "finished_at", "ended_at", "departure", "departure_time", "leaving_datetime"),
    "intention": ("intention", "purpose", "activity", "activity_type"),
    "poi_id": ("poi_id", "place_id", "location_id"),
    "trip_km": ("trip_km",),
    "mode": ("mode",),
}


def read_stays(source: Any, timezone: str | None = None) -> pa.Table:
    """person_id, start and end (local wall clock, timestamp[s]), sorted stably by person and start.

    Where the source has them: intention (in lower case), poi_id, lon, lat, trip_km and mode, null
    where empty. Stays are neither merged nor clipped. `source` may be a run folder. Times that carry
    an offset are moved to `timezone`; without one, UTC times go to the zone of the coordinates.
    """
    if isinstance(source, str | os.PathLike) and (Path(source) / "run.json").exists():
        source = Path(source) / "stays"
    wanted = [*(header for headers in _HEADERS.values() for header in headers), *coordinate_columns()]
    table = read_table(source, wanted, what="stays")
    found = {name: table.require(*_HEADERS[name]) for name in ("person_id", "start", "end")}
    lon_lat = coordinates(table)

    columns = {"person_id": ids(table, found["person_id"])}
    for name in ("start", "end"):
        columns[name] = local_times(table, found[name], timezone, lambda: _zone_of(table, lon_lat))
    for name, values in columns.items():
        if values.null_count:
            raise table.cell_error(first_true(values.is_null()) or 0, found[name], "but every stay needs one")
    _check_order(table, columns["start"], columns["end"])

    if column := table.find(*_HEADERS["intention"]):
        columns["intention"] = _keywords(texts(table, column))
    if column := table.find(*_HEADERS["poi_id"]):
        columns["poi_id"] = ids(table, column)
    if lon_lat is not None:
        columns["lon"], columns["lat"] = (pa.array(degrees, from_pandas=True) for degrees in lon_lat)
    if column := table.find("trip_km"):
        columns["trip_km"] = pa.array(numbers(table, column), from_pandas=True)
    if column := table.find("mode"):
        columns["mode"] = labels(texts(table, column))
    stays = pa.table(columns).sort_by([("person_id", "ascending"), ("start", "ascending")])
    return stays.replace_schema_metadata({"source": table.source})


def _check_order(table: InputTable, start: pa.Array, end: pa.Array) -> None:
    # When the clocks go back, a stay can truly end up to an hour before it starts.
    length_s = pc.subtract(end, start).cast(pa.int64())
    backwards = first_true(pc.less(length_s, -3600))
    if backwards is not None:
        raise table.error(
            backwards, f"the stay ends ({end[backwards]}) before it starts ({start[backwards]})"
        )


def _keywords(strings: pa.Array) -> pa.Array:
    encoded = strings.dictionary_encode()
    return pa.array([plain_name(word) or None for word in encoded.dictionary.to_pylist()], pa.string()).take(
        encoded.indices
    )


def _zone_of(table: InputTable, lon_lat: tuple[Floats, Floats] | None) -> str:
    if lon_lat is None or np.isnan(lon_lat[0]).all():
        raise InputError(
            f"{table.source}: its times are in UTC and it has no coordinates to tell the local zone by; "
            "write local times, or give --timezone"
        )
    import tzfpy

    lon, lat = lon_lat
    middle = np.nanargmin(np.abs(lon - np.nanmedian(lon)) + np.abs(lat - np.nanmedian(lat)))
    return tzfpy.get_tz(float(lon[middle]), float(lat[middle]))
