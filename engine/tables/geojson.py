"""GeoJSON features as a table: a column for each property, and the geometry as WKB."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import shapely

from copb.errors import InputError
from copb.tables.columnar import column_of
from copb.tables.table import Part, open_bytes

MAX_GEOJSON_BYTES = 2 * 10**9
_ONE_FEATURE_A_LINE = {".geojsonl", ".geojsonseq", ".ndjson", ".jsonl"}


class _Object(msgspec.Struct):
    """A collection, a feature or a bare geometry."""

    type: str
    features: list["_Object"] = []
    geometry: msgspec.Raw = msgspec.Raw(b"null")
    properties: dict[str, Any] | None = None
    id: Any = None
    crs: dict[str, Any] | None = None


def read_geojson(path: Path) -> Part:
    with open_bytes(path) as stream:
        text = b"" if path.stat().st_size > MAX_GEOJSON_BYTES else stream.read(MAX_GEOJSON_BYTES + 1)
    if max(len(text), path.stat().st_size) > MAX_GEOJSON_BYTES:
        raise InputError(
            f"{path}: GeoJSON is limited to {MAX_GEOJSON_BYTES // 10**9} GB; convert it to GeoParquet"
        )
    features, crs = _features_of(path, text.decode("utf-8-sig"))

    texts = np.array([None if (raw := bytes(f.geometry)) == b"null" else raw for f in features], object)
    shapes = shapely.from_geojson(texts, on_invalid="ignore")
    for row in np.flatnonzero(shapely.is_missing(shapes) & texts.astype(bool))[:1]:
        raise InputError(f"{path}, row {row + 1}: the feature's geometry is not valid GeoJSON")

    rows = [feature.properties or {} for feature in features]
    keys = dict.fromkeys(key for row in rows for key in row)
    columns = {key: column_of([row.get(key) for row in rows]) for key in keys}
    if "id" not in map(str.lower, keys) and any(feature.id is not None for feature in features):
        columns["id"] = column_of([feature.id for feature in features])
    columns["geometry"] = pa.array(shapely.to_wkb(shapes), pa.binary())
    return Part(str(path), pa.table(columns), list(columns), crs=crs)


def _features_of(path: Path, text: str) -> tuple[list[_Object], str | None]:
    if not text.strip():
        raise InputError(f"{path}: the file is empty")
    decoder = msgspec.json.Decoder(_Object)
    try:
        if _ONE_FEATURE_A_LINE.intersection(suffix.lower() for suffix in path.suffixes):
            return decoder.decode_lines(text.replace("\x1e", "")), None
        top = decoder.decode(text)
    except msgspec.ValidationError as error:
        raise InputError(
            f"{path}: JSON, but not GeoJSON ({error}); write a FeatureCollection, or save the table as CSV"
        ) from None
    except msgspec.DecodeError as error:
        hint = "; a file with one feature a line must end in .geojsonl" * ("trailing char" in str(error))
        raise InputError(f"{path}: not GeoJSON, or cut off ({error}){hint}") from None
    crs = (top.crs or {}).get("properties", {}).get("name")
    if top.type == "FeatureCollection":
        return top.features, crs
    return [top if top.type == "Feature" else _Object("Feature", geometry=msgspec.Raw(text.encode()))], crs
