"""`read_table`: a file, a folder of parts, an Arrow table or a data frame, as one table.

Cells are left as they came. `cells`, `times` and `coordinates` turn a column into what it means.
"""

import os
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from copb.errors import InputError
from copb.tables.columnar import from_memory, read_arrow, read_parquet
from copb.tables.table import (
    COMPRESSIONS,
    Box,
    InputTable,
    Part,
    Request,
    check_row_count,
    column_key,
    column_name,
)

MAX_FILE_BYTES = 10 * 10**9
"""Parquet has no such limit, as only some of it is read."""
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
    **dict.fromkeys([".zip", ".7z", ".rar", ".tar", ".tgz", ".xz"], "unpack it first"),
    **dict.fromkeys([".yaml", ".yml", ".html", ".xml"], "write it as CSV"),
}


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
    request = Request(columns, repetitive, near)
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        name, parts = str(path), _read_folder(path, request) if path.is_dir() else [_read_file(path, request)]
    else:
        name = f"the {what} given in memory"
        parts = [_tidy(from_memory(name, source), request)]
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
    except UnicodeError:
        raise InputError(
            f'{path}: the text is not UTF-8; save the file again as UTF-8 ("CSV UTF-8" in Excel)'
        ) from None
    except (PermissionError, IsADirectoryError) as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from None
    except (OSError, RuntimeError, ValueError, pa.ArrowException) as error:
        detail = " ".join(str(error).split())[:200]
        raise InputError(f"{path}: cut off, damaged or not {format_name} ({detail})") from None


def _suffix(path: Path) -> str:
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path).suffix.lower()


def _format_of(path: Path) -> str | None:
    with reading(path, "a table"), path.open("rb") as file:
        start = file.read(8)
    signed = (name for signature, name in _SIGNATURES.items() if start.startswith(signature))
    return next(signed, _FORMATS.get(_suffix(path)))


def _read_folder(folder: Path, request: Request) -> list[Part]:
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


def _read_file(path: Path, request: Request, partitions: dict[str, str] | None = None) -> Part:
    format_name = _format_of(path) or "CSV"
    if _suffix(path) in _OTHER_FORMATS:
        raise InputError(f"{path}: {_suffix(path)} is not read as a table; {_OTHER_FORMATS[_suffix(path)]}")
    if format_name != "Parquet" and path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: over {MAX_FILE_BYTES // 10**9} GB, which is the limit; save it as Parquet")
    with reading(path, format_name):
        if format_name == "Parquet":
            part = read_parquet(path, request)
        elif format_name == "Arrow":
            part = read_arrow(path)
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


def _tidy(part: Part, request: Request) -> Part:
    """Keep the wanted columns, under plain names and as plain Arrow types."""
    check_row_count(part.source, part.data.num_rows)
    wanted = None
    if request.columns is not None:
        wanted = {column_key(spelling) for name in request.columns for spelling in (name, name.split(".")[0])}
    spellings = Counter(header.strip().casefold() for header in part.data.column_names)
    columns: dict[str, pa.ChunkedArray] = {}
    for header, column in zip(part.data.column_names, part.data.columns, strict=True):
        name = column_name(header)
        if not name or header.startswith(("Unnamed: ", "__index_level_")):
            continue
        if wanted is not None and column_key(header) not in wanted:
            continue
        if isinstance(column.type, pa.BaseExtensionType):
            column = pa.chunked_array([chunk.storage for chunk in column.chunks], column.type.storage_type)
        if pa.types.is_string_view(column.type):
            column = column.cast(pa.string())
        if name in columns and column.equals(columns[name]):
            continue
        # "pop" and "pop %" are two columns, whereas "lon" and "LON" leave in doubt which is meant.
        if spellings[header.strip().casefold()] > 1 and name in columns:
            raise InputError(
                f"{part.source}: two different columns are called {name!r}; rename or remove one"
            )
        while name in columns or (name in spellings and name != header.strip().casefold()):
            name += "_2"
        columns[name] = column
    return replace(part, data=pa.table(columns))
