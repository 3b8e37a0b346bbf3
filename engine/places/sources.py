"""Where a table of places keeps its categories, names and closures: Overture's, Foursquare's or anyone's."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from copb.errors import InputError
from copb.kernels.arrays import Bools
from copb.tables.cells import is_text, numbers, texts, whole, without_placeholders
from copb.tables.coordinates import coordinate_columns
from copb.tables.table import InputTable

ID_HEADERS = ("poi_id", "fsq_place_id", "place_id", "id", "osm_id", "feature_id")
PLACE_TAGS = ("amenity", "shop", "healthcare", "leisure", "tourism", "office", "craft", "club", "building")
"""The OpenStreetMap keys that make something a place, the most telling first."""
CATEGORY_HEADERS = ("category", "intention", "category_name", "poi_category", "primary_category")
_VAGUE_CATEGORY_HEADERS = ("categories", "fclass", "poi_type", "place_type", "type", "kind", "class", "tag")
_OVERTURE_CATEGORIES = ("taxonomy.hierarchy", "taxonomy.primary", "categories.primary", "basic_category")
_NAME_HEADERS = ("name", "poi_name", "place_name", "names.primary")
_GONE_FLAGS = "closed|doesnt_exist|delete"

WANTED_COLUMNS = (
    *ID_HEADERS,
    *CATEGORY_HEADERS,
    *_VAGUE_CATEGORY_HEADERS,
    *_OVERTURE_CATEGORIES,
    *PLACE_TAGS,
    *_NAME_HEADERS,
    *coordinate_columns(),
    *("fsq_category_labels", "date_closed", "unresolved_flags", "operating_status", "confidence", "weight"),
)


def categories_of(table: InputTable) -> tuple[pa.DictionaryArray, str]:
    """Each row's category, and the name of the vocabulary that they are in."""
    if column := table.find(*CATEGORY_HEADERS):
        return _encoded(table, table.data[column]), "words"
    if column := table.find("fsq_category_labels"):
        return _encoded(table, table.data[column]), "foursquare"
    if overture := [_joined(cells, " > ") for cells in _fields(table, _OVERTURE_CATEGORIES)]:
        return _encoded(table, pc.coalesce(*overture)), "overture"
    vague = table.find(*_VAGUE_CATEGORY_HEADERS)
    if vague and not table.find("amenity", "shop"):
        return _encoded(table, table.data[vague]), "words"
    if tags := [_tags(key, texts(table, column)) for key in PLACE_TAGS if (column := table.find(key))]:
        return _encoded(table, pc.coalesce(*tags)), "words"
    if table.find("fsq_place_id"):
        raise table.missing("category column", "export the places again with fsq_category_labels")
    if "geometry" in table.data.column_names and len(table) == 1:
        raise table.missing("category column", "if this is the city's border, give it as --boundary")
    raise table.missing("category column", "add one called category, with words such as restaurant or office")


def names_of(table: InputTable) -> pa.Array | None:
    plain = (cells for cells in _fields(table, _NAME_HEADERS) if not pa.types.is_nested(cells.type))
    return next((whole(cells.cast(pa.string())) for cells in plain), None)


def closed(table: InputTable, vocabulary: str) -> list[Bools]:
    """One mask for each way in which the table marks places as closed."""
    flags = []
    if column := table.find("date_closed"):
        flags.append(without_placeholders(texts(table, column)).is_valid())
    for name in ("operating_status", "unresolved_flags"):
        if column := table.find(name):
            flags.append(
                pc.match_substring_regex(_joined(table.data[column], " "), _GONE_FLAGS, ignore_case=True)
            )
    masks = [np.asarray(flag.fill_null(False)) for flag in flags]
    if vocabulary == "overture" and (column := table.find("confidence")):
        masks.append(numbers(table, column) == 0)  # the older schema's only sign of a closure
    return masks


def _fields(table: InputTable, names: tuple[str, ...]) -> list[pa.ChunkedArray]:
    """Those of the named columns that exist. "a.b" is a struct's field, or a column flattened from it."""
    found = []
    for name in names:
        parent, _, child = name.partition(".")
        if column := table.find(name):
            found.append(table.data[column])
        elif child and (column := table.find(parent)):
            cells = table.data[column]
            if pa.types.is_struct(cells.type) and cells.type.get_field_index(child) >= 0:
                found.append(pc.struct_field(cells, child))
            elif is_text(cells.type) and child == "primary":
                # GDAL and pandas write a struct as JSON-like text.
                matches = pc.extract_regex(cells, r"""["']?primary["']?:\s*["']?(?P<word>.*?)["']?\s*[,}]""")
                if matches.null_count < len(matches):
                    found.append(pc.struct_field(matches, "word"))
    return found


def _joined(cells: Any, separator: str) -> Any:
    if pa.types.is_list(cells.type) or pa.types.is_large_list(cells.type):
        joined = pc.binary_join(cells.cast(pa.list_(pa.string())), separator)
        return pc.if_else(pc.equal(joined, ""), None, joined)
    return cells.cast(pa.string())


def _tags(key: str, values: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(key, without_placeholders(values), "=")


def _encoded(table: InputTable, cells: Any) -> pa.DictionaryArray:
    try:
        if not pa.types.is_dictionary(cells.type):
            cells = _joined(cells, ";").dictionary_encode()
        encoded = whole(cells) if isinstance(cells, pa.ChunkedArray) else cells
        return encoded.cast(pa.dictionary(pa.int32(), pa.string()))
    except pa.ArrowException:
        raise InputError(f"{table.source}: categories must be text, not {cells.type}") from None
