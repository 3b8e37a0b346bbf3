"""The formats that are tables of stays or trips."""

import json
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from copb.export.clock import Clock
from copb.export.job import Job, converted
from copb.export.stays import joined_at_midnight, seconds, trips, visits
from copb.export.text import as_text, join, open_output, spreadsheet_text
from copb.tables.columns import from_numpy, to_numpy

_GEO_METADATA = {
    "version": "1.1.0",
    "primary_column": "geometry",
    "columns": {"geometry": {"encoding": "WKB", "geometry_types": ["Point"]}},
}
_WKB_POINT = np.dtype([("byte_order", "u1"), ("type", "<u4"), ("x", "<f8"), ("y", "<f8")])


def write_parquet(job: Job) -> int:
    return _save_parquet(_each_part(job, joined_at_midnight), job.path, timezone=job.run.timezone)


def write_geoparquet(job: Job) -> int:
    tables = _each_part(job, lambda stays: _with_geometry(joined_at_midnight(stays)))
    return _save_parquet(tables, job.path, timezone=job.run.timezone, geo=json.dumps(_GEO_METADATA))


def write_csv(job: Job) -> int:
    return _save_csv(_each_part(job, joined_at_midnight), job.path)


def write_trips(job: Job) -> int:
    return save_table(_each_part(job, trips), job)


def write_skmob(job: Job) -> int:
    names = {"person_id": "uid", "start": "datetime", "lat": "lat", "lon": "lng", "end": "leaving_datetime"}
    kept = [*names, "intention", "poi_id"]
    return save_table(_each_part(job, lambda stays: visits(stays).select(kept).rename_columns(names)), job)


def write_trackintel(job: Job) -> int:
    clock = Clock(job.run.timezone, job.run.dates)

    def in_utc(times: pa.ChunkedArray) -> pa.Array:
        return join(as_text(from_numpy(clock.utc_s(seconds(times)), arrow_type=pa.timestamp("s"))), "+00:00")

    def staypoints(stays: pa.Table) -> pa.Table:
        places = visits(stays)
        return pa.table(
            {
                "user_id": places["person_id"],
                "started_at": in_utc(places["start"]),
                "finished_at": in_utc(places["end"]),
                "geom": join("POINT (", as_text(places["lon"]), " ", as_text(places["lat"]), ")"),
                "purpose": places["intention"],
                "is_activity": pa.repeat(True, places.num_rows),
                "poi_id": places["poi_id"],
            }
        )

    return _save_csv(_numbered(_each_part(job, staypoints)), job.path)


def save_table(tables: Iterable[pa.Table], job: Job) -> int:
    """Writes Parquet if the file's name says so, and otherwise CSV. Returns the number of rows."""
    if job.path.suffix.lower() == ".parquet":
        return _save_parquet(tables, job.path, timezone=job.run.timezone)
    return _save_csv(tables, job.path)


def _each_part(job: Job, convert: Callable[[pa.Table], pa.Table]) -> Iterable[pa.Table]:
    return converted(convert, job.run.parts("stays"))


def _numbered(tables: Iterable[pa.Table]) -> Iterable[pa.Table]:
    count = 0
    for table in tables:
        yield table.add_column(0, "id", from_numpy(np.arange(count, count + table.num_rows)))
        count += table.num_rows


def _with_geometry(stays: pa.Table) -> pa.Table:
    points = np.ones(stays.num_rows, _WKB_POINT)  # 1 stands for both "little-endian" and "point"
    points["x"], points["y"] = to_numpy(stays["lon"]), to_numpy(stays["lat"])
    offsets = np.arange(len(points) + 1, dtype=np.int32) * _WKB_POINT.itemsize
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(points.view(np.uint8))]
    return stays.append_column("geometry", pa.Array.from_buffers(pa.binary(), len(points), buffers))


def _save_parquet(tables: Iterable[pa.Table], path: Path, **metadata: str) -> int:
    tables = iter(tables)
    first, count = next(tables), 0
    with pyarrow.parquet.ParquetWriter(path, first.schema.with_metadata(metadata)) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
            count += table.num_rows
    return count


def _save_csv(tables: Iterable[pa.Table], path: Path) -> int:
    count = 0
    with open_output(path) as file:
        for names, rows, lines in converted(_csv_lines, tables):
            if not file.tell():
                file.write(f"{','.join(names)}\n".encode())
            file.write(lines)
            count += rows
    return count


def _csv_lines(table: pa.Table) -> tuple[list[str], int, pa.Buffer]:
    texts = (pa.types.is_string, pa.types.is_large_string, pa.types.is_dictionary)
    columns = [
        spreadsheet_text(column) if any(is_(column.type) for is_ in texts) else column
        for column in table.columns
    ]
    lines = pa.BufferOutputStream()
    options = pyarrow.csv.WriteOptions(include_header=False, batch_size=16_384)
    pyarrow.csv.write_csv(pa.table(columns, table.column_names), lines, options)
    return table.column_names, table.num_rows, lines.getvalue()
