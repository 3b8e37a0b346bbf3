"""A table of stays: who was where, from when to when."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from copb.errors import InputError
from copb.kernels.arrays import Floats, Int64s
from copb.tables.cells import first_true, ids, labels, numbers, texts
from copb.tables.columns import from_numpy
from copb.tables.coordinates import coordinate_columns, coordinates, failed_geocodes
from copb.tables.reading import read_table
from copb.tables.table import InputTable, plain_name
from copb.tables.times import DAY_S, local_times

_HEADERS = {
    "person_id": ("person_id", "user_id", "uid", "agent_id", "pid", "person", "user"),
    "start": ("start", "start_time", "started_at", "arrival", "arrival_time", "datetime"),
    "end": ("end", "end_time", "finished_at", "ended_at", "departure", "departure_time", "leaving_datetime"),
    "intention": ("intention", "purpose", "activity", "activity_type"),
    "poi_id": ("poi_id", "place_id", "location_id"),
    "date": ("date", "travel_date", "day"),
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
    if lon_lat is not None:
        failed = failed_geocodes(*lon_lat)
        lon_lat = np.where(failed, np.nan, lon_lat[0]), np.where(failed, np.nan, lon_lat[1])
    dated = _with_dates(table, found["start"], found["end"])

    columns = {"person_id": ids(table, found["person_id"])}
    for name in ("start", "end"):
        columns[name] = local_times(dated or table, found[name], timezone, lambda: _zone_of(lon_lat))
    for name, values in columns.items():
        if values.null_count:
            raise table.cell_error(first_true(values.is_null()) or 0, found[name], "but every stay needs one")
    if dated:
        columns["end"] = _past_midnight(columns["start"], columns["end"])
    _check_order(table, columns["start"], columns["end"])

    if column := table.find(*_HEADERS["intention"]):
        columns["intention"] = _keywords(texts(table, column))
    if column := table.find(*_HEADERS["poi_id"]):
        columns["poi_id"] = ids(table, column, optional=True)
    if lon_lat is not None:
        columns["lon"], columns["lat"] = (pa.array(degrees, from_pandas=True) for degrees in lon_lat)
    if column := table.find("trip_km"):
        columns["trip_km"] = pa.array(numbers(table, column), from_pandas=True)
    if column := table.find("mode"):
        columns["mode"] = labels(texts(table, column))
    stays = pa.table(columns).sort_by([("person_id", "ascending"), ("start", "ascending")])
    return _without_repeats(stays).replace_schema_metadata({"source": table.source})


def _without_repeats(stays: pa.Table) -> pa.Table:
    """Nobody makes the same stay twice at once, so such rows come from files joined or pasted twice."""
    is_tied = pc.and_(*(pc.equal(stays[name][1:], stays[name][:-1]) for name in ("person_id", "start")))
    if not pc.any(is_tied).as_py():
        return stays
    numbered = stays.append_column("row", from_numpy(np.arange(len(stays))))
    firsts = numbered.group_by(stays.column_names).aggregate([("row", "min")])["row_min"]
    return stays.take(firsts.sort())


def _with_dates(table: InputTable, start: str, end: str) -> InputTable | None:
    """A diary has a date column, and mere times of day. None for any other table."""
    date_column, data = table.find(*_HEADERS["date"]), table.data
    if date_column is None or not re.match(r"\s*\d\d?:\d\d", str(data[start][0])):
        return None
    dates = pc.replace_substring_regex(texts(table, date_column), r"[ T]0?0:00(:00)?(\.0+)?$", "")
    for column in (start, end):
        joined = pc.binary_join_element_wise(dates, texts(table, column), " ")
        data = data.set_column(data.column_names.index(column), column, joined)
    return replace(table, data=data)


def _seconds(times: pa.Array) -> Int64s:
    return np.asarray(times.cast(pa.int64()))


def _past_midnight(start: pa.Array, end: pa.Array) -> pa.Array:
    """An end earlier on the clock is on the next day, unless most are: then the columns are swapped."""
    start_s, end_s = _seconds(start), _seconds(end)
    is_earlier = end_s < start_s
    is_next_day = (is_earlier & (is_earlier.mean() <= 0.5)) | ((end_s == start_s) & (end_s % DAY_S == 0))
    return from_numpy(end_s + DAY_S * is_next_day, arrow_type=end.type)


def _check_order(table: InputTable, start: pa.Array, end: pa.Array) -> None:
    start_s, end_s = _seconds(start), _seconds(end)
    if (start_s == end_s).any() and not ((start_s % DAY_S).any() or (end_s % DAY_S).any()):
        raise InputError(f"{table.source}: its stays have dates but no times; write as 2024-06-05 08:30:00")
    # When the clocks go back, a stay can truly end up to an hour before it starts.
    for backwards in np.flatnonzero(end_s - start_s < -3600)[:1]:
        raise table.error(
            backwards, f"the stay ends ({end[backwards]}) before it starts ({start[backwards]})"
        )


def _keywords(strings: pa.Array) -> pa.Array:
    encoded = strings.dictionary_encode()
    return pa.array([plain_name(word) or None for word in encoded.dictionary.to_pylist()], pa.string()).take(
        encoded.indices
    )


def _zone_of(lon_lat: tuple[Floats, Floats] | None) -> str | None:
    if lon_lat is None or np.isnan(lon_lat[0]).all():
        return None
    import tzfpy

    lon, lat = lon_lat
    middle = np.nanargmin(np.abs(lon - np.nanmedian(lon)) + np.abs(lat - np.nanmedian(lat)))
    return tzfpy.get_tz(float(lon[middle]), float(lat[middle]))
