"""Sources whose columns have types already: Parquet and Arrow files, Arrow tables and data frames."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from copb.errors import InputError
from copb.tables.table import Box, Part, Request, check_row_count, column_key


def read_parquet(path: Path, request: Request) -> Part:
    import pyarrow.parquet as pq

    metadata = pq.read_metadata(path)
    schema = metadata.schema.to_arrow_schema()
    geometry, crs = _declared_geometry(metadata.metadata)
    leaves = [metadata.schema.column(i).path for i in range(metadata.num_columns)]
    columns = None
    if request.columns is not None:
        keys = {*map(column_key, request.columns), column_key(geometry)}
        columns = [name for name in schema.names if column_key(name) in keys]
        paths = {".".join(leaf.split(".")[:2]) for leaf in leaves if leaf.split(".")[0] not in columns}
        columns += sorted(paths.intersection(request.columns).difference(columns))

    row_groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    sizes = [group.num_rows for group in row_groups]
    is_near = [_may_meet(group, leaves, request.near) for group in row_groups]
    groups = np.flatnonzero(is_near).tolist()
    check_row_count(str(path), sum(sizes[number] for number in groups))
    row_numbers = None if all(is_near) else np.flatnonzero(np.repeat(is_near, sizes)) + 1

    repetitive = [leaf for leaf in leaves if column_key(leaf) in map(column_key, request.repetitive)]
    with pq.ParquetFile(path, metadata=metadata, read_dictionary=repetitive) as file:
        data = file.read_row_groups(groups, columns)
    return Part(str(path), _with_geometry_named(data, geometry), schema.names, row_numbers, crs=crs)


def _may_meet(group: Any, leaves: list[str], near: Box | None) -> bool:
    """False if the statistics of a GeoParquet row group put all of it outside the box."""
    if near is None or "bbox.xmin" not in leaves:
        return True
    sides = [
        group.column(leaves.index(f"bbox.{side}")).statistics for side in ("xmin", "ymin", "xmax", "ymax")
    ]
    if not all(side is not None and side.has_min_max for side in sides):
        return True
    west, south, east, north = near
    left, bottom, right, top = sides[0].min, sides[1].min, sides[2].max, sides[3].max
    in_degrees = max(abs(left), abs(right)) <= 181
    return not in_degrees or (
        bottom <= north and top >= south and (west > east or (left <= east and right >= west))
    )


def read_arrow(path: Path) -> Part:
    with pa.OSFile(str(path)) as file:
        is_stream = file.read(6) != b"ARROW1"
        file.seek(0)
        data = (pa.ipc.open_stream if is_stream else pa.ipc.open_file)(file).read_all()
    return from_memory(str(path), data)


def from_memory(name: str, source: Any) -> Part:
    try:
        if hasattr(source, "iloc"):
            return _from_pandas(name, source)
        data = source if isinstance(source, pa.Table) else pa.table(source)
    except (TypeError, ValueError, AttributeError, pa.ArrowException) as error:
        raise InputError(f"{name}: expected a path, an Arrow table or a data frame ({error})") from None
    geometry, crs = _declared_geometry(data.schema.metadata)
    return Part(name, _with_geometry_named(data, geometry), data.column_names, crs=crs)


def _from_pandas(name: str, frame: Any) -> Part:
    crs = getattr(frame, "crs", None) if hasattr(frame, "to_wkb") else None
    frame = frame.to_wkb() if hasattr(frame, "to_wkb") else frame
    named_levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
    frame = frame.reset_index(named_levels) if named_levels else frame
    headers = list(map(str, frame.columns))
    return Part(name, pa.table([column_of(series) for _, series in frame.items()], headers), headers, crs=crs)


def _declared_geometry(metadata: dict[bytes, bytes] | None) -> tuple[str, object]:
    """GeoParquet's geometry column and its coordinate system."""
    geo = json.loads((metadata or {}).get(b"geo", "{}"))
    column = geo.get("primary_column", "geometry")
    return column, geo.get("columns", {}).get(column, {}).get("crs")


def _with_geometry_named(data: pa.Table, geometry: str) -> pa.Table:
    if "geometry" in data.column_names:
        return data
    return data.rename_columns(["geometry" if name == geometry else name for name in data.column_names])


def column_of(values: Any) -> pa.Array:
    """Python values as a column, which is text if they are of mixed types."""
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return pa.array([None if value is None else str(value) for value in values], pa.string())
