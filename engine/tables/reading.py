"""`read_table`: a file, a folder of parts, an Arrow table or a data frame, as one table.

Cells are left as they came. `cells`, `times` and `coordinates` turn a column into what it means.
"""

import json
import os
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from copb.errors import InputError
from copb.tables.table import InputTable, Part, check_row_count, column_key, plain_name

Box = tuple[float, float, float, float]
"""West, south, east and north, in degrees."""

_COMPRESSED = {".gz", ".bz2", ".zst", ".lz4"}
_FORMATS = {
    **dict.fromkeys([".csv", ".tsv"], "CSV"),
    **dict.fromkeys([".parquet", ".geoparquet", ".pq"], "Parquet"),
    **dict.fromkeys([".arrow", ".arrows", ".feather", ".ipc"], "Arrow"),
    **dict.fromkeys([".geojson", ".json", ".geojsonl", ".geojsonseq", ".ndjson", ".jsonl"], "GeoJSON"),
}
_SIGNATURES = {b"PAR1": "Parquet", b"ARROW1": "Arrow", b"\xff\xff\xff\xff": "Arrow"}
_OTHER_FORMATS = {
    **dict.fromkeys([".xlsx", ".xls", ".ods"], 'save the sheet as "CSV UTF-8"'),
    **dict.fromkeys(
        [".shp", ".gpkg", ".kml", ".fgb"], "convert it: ogr2ogr -t_srs EPSG:4326 OUT.geojson FILE"
    ),
    ".pbf": "an OpenStreetMap extract can only be a city",
    ".zip": "unpack it first",
}


@dataclass(frozen=True)
class _Request:
    columns: Collection[str] | None
    repetitive: Collection[str]
    near: Box | None


def read_table(
    source: Any,
    columns: Collection[str] | None = None,
    *,
    what: str = "table",
    repetitive: Collection[str] = (),
    near: Box | None = None,
) -> InputTable:
    """Read a table that has at least one row. `what` names it in messages if it has no file.

    The rest only saves work: `columns` are those wanted (all by default; "names.primary" is a field of
    a struct), `repetitive` ones may come as dictionaries, and rows not `near` a box may be left unread.
    """
    request = _Request(columns, repetitive, near)
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        name, parts = str(path), _read_folder(path, request) if path.is_dir() else [_read_file(path, request)]
    else:
        name = f"the {what} given in memory"
        parts = [_tidy(_from_memory(name, source), request)]
    try:
        data = pa.concat_tables([part.data for part in parts], promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"{name}: its files give one column different types ({error})") from None
    if data.num_columns and not data.num_rows:
        inside = "" if near is None else " in the area of --bbox or --boundary"
        raise InputError(f"{name}: it has no rows{inside}")
    return InputTable(name, data, parts, dict(sum((Counter(part.skipped) for part in parts), Counter())))


@contextmanager
def reading(path: Path, format_name: str) -> Iterator[None]:
    """Turn whatever stops a file from being read into one line that names it."""
    if not path.exists():
        raise InputError(f"{path}: no such file")
    try:
        yield
    except InputError:
        raise
    except UnicodeDecodeError:
        raise InputError(f"{path}: the text is not UTF-8; save the file again as UTF-8") from None
    except (PermissionError, IsADirectoryError) as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from None
    except (OSError, RuntimeError, ValueError, pa.ArrowException) as error:
        detail = " ".join(str(error).split())[:200]
        raise InputError(f"{path}: cut off, damaged or not {format_name} ({detail})") from None


def _suffix(path: Path) -> str:
    return (path.with_suffix("") if path.suffix.lower() in _COMPRESSED else path).suffix.lower()


def _format_of(path: Path) -> str | None:
    with reading(path, "a table"), path.open("rb") as file:
        start = file.read(8)
    signed = (name for signature, name in _SIGNATURES.items() if start.startswith(signature))
    return next(signed, _FORMATS.get(_suffix(path)))


def _read_folder(folder: Path, request: _Request) -> list[Part]:
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if not any(name.startswith((".", "_")) for name in path.relative_to(folder).parts)
        and path.is_file()
        and _format_of(path)
    ]
    if not files:
        raise InputError(f"{folder}: the folder holds no CSV, Parquet, Arrow or GeoJSON file")
    parts: list[Part] = []
    for path in files:
        partitions = dict(name.split("=", 1) for name in path.relative_to(folder).parts[:-1] if "=" in name)
        parts.append(_read_file(path, request, partitions))
        check_row_count(str(folder), sum(part.data.num_rows for part in parts))
        differing = set(parts[0].data.column_names) ^ set(parts[-1].data.column_names)
        # GeoJSON has no header: a property that none of a file's features has is simply absent.
        if differing and {_format_of(path), _format_of(files[0])} != {"GeoJSON"}:
            raise InputError(
                f"{folder}: only one of {files[0].name} and {path.name} has a column {min(differing)!r}; "
                "a folder must hold parts of one table and nothing else"
            )
    return parts


def _read_file(path: Path, request: _Request, partitions: dict[str, str] | None = None) -> Part:
    format_name = _format_of(path) or "CSV"
    if _suffix(path) in _OTHER_FORMATS:
        raise InputError(f"{path}: {_suffix(path)} is not read as a table; {_OTHER_FORMATS[_suffix(path)]}")
    with reading(path, format_name):
        if format_name == "Parquet":
            part = _read_parquet(path, request)
        elif format_name == "Arrow":
            part = _read_arrow(path)
        elif format_name == "GeoJSON":
            from copb.tables.geojson import read_geojson

            part = read_geojson(path)
        else:
            from copb.tables.delimited import read_delimited

            part = read_delimited(path)
    # Spark, DuckDB and pyarrow move a column into the folder names, as in category=eat/part-0.parquet.
    for column, value in (partitions or {}).items():
        if column not in part.headers:
            cell = pa.scalar(None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value), pa.string())
            part = replace(part, data=part.data.append_column(column, pa.repeat(cell, len(part.data))))
    return _tidy(part, request)


def _read_parquet(path: Path, request: _Request) -> Part:
    import pyarrow.parquet as pq

    metadata = pq.read_metadata(path)
    schema = metadata.schema.to_arrow_schema()
    geometry, crs = _declared_geometry(metadata.metadata)
    leaves = [metadata.schema.column(i).path for i in range(metadata.num_columns)]
    columns = None
    if request.columns is not None:
        keys = {*map(column_key, request.columns), column_key(geometry)}
        fields = {".".join(leaf.split(".")[:2]) for leaf in leaves}.intersection(request.columns)
        columns = [name for name in schema.names if column_key(name) in keys] + sorted(
            fields - {*schema.names}
        )

    groups = [
        g for g in range(metadata.num_row_groups) if _may_meet(metadata.row_group(g), leaves, request.near)
    ]
    ends = np.cumsum([0, *(metadata.row_group(g).num_rows for g in range(metadata.num_row_groups))])
    check_row_count(str(path), sum(ends[g + 1] - ends[g] for g in groups))
    row_numbers = None
    if len(groups) < metadata.num_row_groups:
        row_numbers = np.concatenate([np.arange(0), *(np.arange(ends[g], ends[g + 1]) + 1 for g in groups)])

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


def _read_arrow(path: Path) -> Part:
    with pa.OSFile(str(path)) as file:
        is_stream = file.read(6) != b"ARROW1"
        file.seek(0)
        data = (pa.ipc.open_stream if is_stream else pa.ipc.open_file)(file).read_all()
    return _from_memory(str(path), data)


def _from_memory(name: str, source: Any) -> Part:
    try:
        if hasattr(source, "iloc"):
            return _from_pandas(name, source)
        data = source if isinstance(source, pa.Table) else pa.table(source)
    except (TypeError, ValueError, AttributeError, pa.ArrowException) as error:
        raise InputError(f"{name}: expected a path, an Arrow table or a data frame ({error})") from None
    geometry, crs = _declared_geometry(data.schema.metadata)
    return Part(name, _with_geometry_named(data, geometry), data.column_names, crs=crs)


def _from_pandas(name: str, frame: Any) -> Part:
    from copb.tables.geojson import column_of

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


def _tidy(part: Part, request: _Request) -> Part:
    """Keep the wanted columns, under plain names and as plain Arrow types."""
    check_row_count(part.source, part.data.num_rows)
    wanted = None
    if request.columns is not None:
        wanted = {column_key(spelling) for name in request.columns for spelling in (name, name.split(".")[0])}
    columns: dict[str, pa.ChunkedArray] = {}
    for header, column in zip(part.data.column_names, part.data.columns, strict=True):
        name = plain_name(header)
        if not name or header.startswith(("Unnamed: ", "__index_level_")):
            continue
        if wanted is not None and column_key(header) not in wanted:
            continue
        if isinstance(column.type, pa.BaseExtensionType):
            column = pa.chunked_array([chunk.storage for chunk in column.chunks], column.type.storage_type)
        if pa.types.is_string_view(column.type):
            column = column.cast(pa.string())
        if name in columns and not column.equals(columns[name]):
            raise InputError(
                f"{part.source}: two different columns are called {name!r}; rename or remove one"
            )
        columns[name] = column
    return replace(part, data=pa.table(columns))
