"""An OpenStreetMap extract as a table of places."""

from collections import Counter
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from copb.errors import InputError
from copb.intentions import HOME
from copb.places.area import in_box
from copb.places.mapping import IGNORED, Mapping
from copb.places.osm_features import Features, read_features
from copb.places.osm_survey import Elements, Survey
from copb.places.osm_tags import NO_CATEGORY, Categories, Tags
from copb.places.places import UNMAPPED
from copb.places.repeats import repeated_ids
from copb.tables.columns import from_numpy
from copb.tables.reading import reading
from copb.tables.table import Box, InputTable, Part, check_row_count

MAX_OSM_BYTES = 5 * 10**9
_OUTSIDE = "outside the area"
# A whole city takes about 100 bytes for each place or building. Far more means that they were filtered out.
_STRIPPED_BYTES_PER_ELEMENT = 3000
_STRIPPED_BUILDINGS = 50
_SMALL_FILE_BYTES = 500_000


def read_osm(path: Path, files: list[Path], mapping: Mapping, box: Box | None) -> InputTable:
    """poi_id, name, category (a tag), lon, lat and weight. Most of what is outside `box` is left out.

    `files` are the extracts at `path`, which may overlap.
    """
    categories = Categories(mapping)
    skipped: Counter[str] = Counter()
    batches = []
    size = sum(file.stat().st_size for file in files if file.exists())
    if size > MAX_OSM_BYTES:
        raise InputError(f"{path}: over {MAX_OSM_BYTES // 10**9} GB; cut your city out with `osmium extract`")
    for file in files:
        with reading(file, "an OpenStreetMap extract"):
            for features in read_features(file, categories.keys):
                batches.append(_elements_of(features, categories, box, skipped))
                check_row_count(str(path), sum(len(batch.lon) for batch in batches))
    if not any(len(batch.lon) for batch in batches):
        inside = "" if box is None else " inside --bbox or --boundary, which take longitude before latitude"
        raise InputError(f"{path}: it has no buildings, shops or other places{inside}")
    columns = [_joined([getattr(batch, each.name) for batch in batches]) for each in fields(Elements)]
    again, _ = repeated_ids(columns[0])
    if len(again):
        rows = np.delete(np.arange(len(columns[0])), again)
        columns = [column.take(rows) for column in columns]
    elements = Elements(*columns)
    if not skipped[_OUTSIDE]:
        _refuse_roads_only(path, size, elements)

    survey = Survey(elements, categories)
    skipped["outbuildings and parts of other places"] = survey.settle_untyped_buildings()
    skipped["mapped twice"] = survey.merge_doubles() + len(again)
    data = survey.table()
    if not data.num_rows:
        raise InputError(f"{path}: it has no buildings, shops or other places")
    return InputTable(str(path), data, [Part(str(path), data, data.column_names)], dict(+skipped))


def _joined(columns: list[Any]) -> Any:
    return np.concatenate(columns) if isinstance(columns[0], np.ndarray) else pa.concat_arrays(columns)


def _elements_of(
    features: Features, categories: Categories, box: Box | None, skipped: Counter[str]
) -> Elements:
    tags = Tags(features.tags)
    category = categories.choose(tags)
    is_building = tags.has("building")
    is_closed = (category != NO_CATEGORY) & (tags.has("disused") | tags.has("abandoned"))
    skipped["closed"] += int(is_closed.sum())
    kept = (category != NO_CATEGORY) & ~is_closed
    kind = np.array([*(rule.kind for rule in categories.rules), UNMAPPED])[category]
    polygon = features.polygons(kept & ~(is_building & np.isin(kind, (HOME, IGNORED, UNMAPPED))))
    if box is not None:
        outside = kept & ~in_box(box, features.lon, features.lat)
        if box[0] < box[2]:  # an area that reaches into the box still tells what its buildings are
            outside &= ~shapely.intersects(polygon, shapely.box(*box))
        skipped[_OUTSIDE] += int(outside.sum())
        kept &= ~outside
    rows = np.flatnonzero(kept)
    texts = (column.take(from_numpy(rows)) for column in (features.ids, tags.texts("name")))
    arrays = (category, features.lon, features.lat, features.area_m2, tags.storeys(), is_building, polygon)
    return Elements(*texts, *(array[rows] for array in arrays))


def _refuse_roads_only(path: Path, size: int, elements: Elements) -> None:
    buildings = int(elements.is_building.sum())
    most_bytes = max(_SMALL_FILE_BYTES, _STRIPPED_BYTES_PER_ELEMENT * len(elements.lon))
    if buildings < _STRIPPED_BUILDINGS and size > most_bytes:
        raise InputError(
            f"{path}: nearly all of it is roads or other lines, with only {buildings} buildings, so it has "
            "too few homes and places for a city; download a full extract, not one filtered for routing"
        )
