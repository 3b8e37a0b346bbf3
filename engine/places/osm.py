"""An OpenStreetMap extract as a table of places.

Homes and workplaces are mostly buildings, weighed by their floor space. An untyped building takes its
use from the land that it stands on. Something mapped twice, as a node and as an area, is one place.
"""

from collections import Counter
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from copb.errors import InputError
from copb.intentions import EXCURSION, HOME, WORK
from copb.kernels.arrays import Bools, Floats, Int64s
from copb.places.area import in_box
from copb.places.mapping import IGNORED, Mapping
from copb.places.osm_features import Features, read_features, unescaped
from copb.places.osm_tags import NO_CATEGORY, UNTYPED_BUILDING, Categories, Tags
from copb.places.places import UNMAPPED
from copb.tables.columns import from_numpy, from_texts, to_numpy
from copb.tables.reading import Box, reading
from copb.tables.table import InputTable, Part, check_row_count

MAX_OSM_BYTES = 5 * 10**9
_FLOOR_M2_PER_WEIGHT = 200.0
_MOST_FLOOR_M2 = 100_000.0
_USUAL_STOREYS = {"building=apartments": 4.0, "building=office": 4.0, "building=residential": 3.0}
_OTHER_STOREYS = 1.5
_SMALLEST_HOME_M2 = 25.0
_LARGEST_UNTYPED_HOME_M2 = 2500.0
_UNZONED_HOME_SHARE = 0.5
_LARGEST_GROUNDS_M2 = 1e6
_FLOOR_PER_LAND_M2 = 0.3
_ORDINARY_PARK_M2 = 5000.0


@dataclass
class _Elements:
    ids: Any
    name: Any
    category: Int64s
    lon: Floats
    lat: Floats
    area_m2: Floats
    storeys: Floats
    is_building: Bools
    polygon: Any
    """Only for areas that may hold other elements."""


def read_osm(path: Path, mapping: Mapping, box: Box | None) -> InputTable:
    """poi_id, name, category (a tag), lon, lat and weight. With a box, most of what is outside is left unread."""
    categories = Categories(mapping)
    with reading(path, "an OpenStreetMap extract"):
        if path.stat().st_size > MAX_OSM_BYTES:
            raise InputError(
                f"{path}: over {MAX_OSM_BYTES // 10**9} GB; cut your city out first, with `osmium extract`"
            )
        skipped: Counter[str] = Counter()
        batches = []
        for features in read_features(path, categories.keys):
            batches.append(_elements_of(features, categories, box, skipped))
            check_row_count(str(path), sum(len(batch.lon) for batch in batches))
    if not any(len(batch.lon) for batch in batches):
        inside = "" if box is None else " in the area of --bbox or --boundary (west,south,east,north)"
        raise InputError(f"{path}: it has no buildings, shops or other places{inside}")
    elements = _Elements(
        *(_joined([getattr(batch, field.name) for batch in batches]) for field in fields(_Elements))
    )

    city = _Survey(elements, categories)
    skipped["outbuildings and parts of other places"] = city.settle_untyped_buildings()
    skipped["mapped as both a point and an area"] = city.merge_doubles()
    data = city.table()
    return InputTable(str(path), data, [Part(str(path), data, data.column_names)], dict(+skipped))


def _joined(columns: list[Any]) -> Any:
    return np.concatenate(columns) if isinstance(columns[0], np.ndarray) else pa.concat_arrays(columns)


def _elements_of(
    features: Features, categories: Categories, box: Box | None, skipped: Counter[str]
) -> _Elements:
    tags = Tags(features.tags)
    category = categories.choose(tags)
    is_building = np.zeros(len(category), bool)
    is_building[tags.with_keys(["building"])[0]] = True
    kept = category != NO_CATEGORY
    kind = np.array([*(rule.kind for rule in categories.rules), UNMAPPED])[category]
    polygon = features.polygons(kept & ~(is_building & np.isin(kind, (HOME, IGNORED, UNMAPPED))))
    if box is not None:
        outside = kept & ~in_box(box, features.lon, features.lat)
        if box[0] < box[2]:
            outside &= ~shapely.intersects(polygon, shapely.box(*box))
        skipped["outside the area"] += int(outside.sum())
        kept &= ~outside
    rows = np.flatnonzero(kept)
    texts = (column.take(from_numpy(rows)) for column in (features.ids, tags.texts("name")))
    arrays = (category, features.lon, features.lat, features.area_m2, tags.storeys(), is_building, polygon)
    return _Elements(*texts, *(array[rows] for array in arrays))


class _Survey:
    """Decides which elements are places, and what each weighs, from what lies inside what."""

    def __init__(self, elements: _Elements, categories: Categories):
        self._elements, self._categories = elements, categories
        self._untyped = categories.code_of(UNTYPED_BUILDING)
        self._large_shed = categories.code_of("building=industrial")
        self._kinds = np.array([rule.kind for rule in categories.rules])
        self._is_land = np.array([tag.startswith("landuse=") for tag in categories.tags])[elements.category]
        self._is_land &= ~elements.is_building
        self._share = np.ones(len(elements.lon))

        areas = np.flatnonzero(shapely.is_geometry(elements.polygon))
        points = shapely.STRtree(shapely.points(elements.lon, elements.lat))
        outer, inner = points.query(elements.polygon[areas], "contains")
        outer = areas[outer]
        # Of two areas on one spot, the larger or else the later is the outer one. Smallest come last.
        size = np.argsort(np.argsort(elements.area_m2, kind="stable"))
        nested = np.flatnonzero(size[outer] > size[inner])
        nested = nested[np.argsort(-size[outer[nested]], kind="stable")]
        self._outer, self._inner = outer[nested], inner[nested]

        # Land is a place only where its buildings are not mapped.
        built_on = np.bincount(
            self._outer, elements.area_m2[self._inner] * elements.is_building[self._inner], len(size)
        )
        self._kept = ~(self._is_land & ((built_on > 0.02 * elements.area_m2) | (self._kind() == IGNORED)))

    def _kind(self) -> Int64s:
        return self._kinds[self._elements.category]

    def settle_untyped_buildings(self) -> int:
        """Give each the use of the smallest area round it. Returns how many are no place at all."""
        elements, kind = self._elements, self._kind()
        untyped = elements.category == self._untyped
        if self._kinds[self._untyped] != HOME:
            return 0
        is_grounds = ~self._is_land & (elements.area_m2 < _LARGEST_GROUNDS_M2) & (kind != UNMAPPED)
        pairs = untyped[self._inner] & (self._is_land | is_grounds)[self._outer]
        site = np.full(len(kind), -1)
        site[self._inner[pairs]] = self._outer[pairs]

        zoned = (site >= 0) & self._is_land[site] & (kind[site] != IGNORED)
        unzoned = untyped & (site < 0)
        rezoned = zoned & (kind[site] != HOME)
        elements.category[rezoned] = elements.category[site[rezoned]]
        elements.category[unzoned & (elements.area_m2 > _LARGEST_UNTYPED_HOME_M2)] = self._large_shed
        self._share[unzoned] = _UNZONED_HOME_SHARE
        is_tiny = (elements.area_m2 > 0) & (elements.area_m2 < _SMALLEST_HOME_M2)
        return self._drop(untyped & (is_tiny | ~(zoned | unzoned)))

    def merge_doubles(self) -> int:
        """Of a place inside an area of the same name or type, keep one. Returns how many go."""
        elements, kind = self._elements, self._kind()
        outer, inner = self._outer, self._inner
        alike = (
            (kind[outer] == kind[inner]) & (kind[outer] >= 0) & (kind[outer] != HOME) & ~self._is_land[outer]
        )
        outer, inner = outer[alike], inner[alike]

        types = np.unique([tag.split("=", 1)[1] for tag in self._categories.tags], return_inverse=True)[1]
        same_type = types[elements.category[outer]] == types[elements.category[inner]]
        encoded = pc.utf8_lower(elements.name).dictionary_encode()
        name = np.full(len(kind), -1)
        name[to_numpy(pc.indices_nonzero(encoded.is_valid()))] = to_numpy(encoded.indices.drop_null())
        inner_goes = np.where(name[inner] < 0, same_type, name[inner] == name[outer])
        outer_goes = same_type & (name[outer] < 0) & (name[inner] >= 0)

        doubles = np.zeros(len(kind), bool)
        doubles[inner[inner_goes]] = doubles[outer[outer_goes]] = True
        return self._drop(doubles)

    def _drop(self, rows: Bools) -> int:
        count = int(np.count_nonzero(rows & self._kept))
        self._kept &= ~rows
        return count

    def _weights(self) -> Floats:
        elements, kind = self._elements, self._kind()
        usual = np.array([_USUAL_STOREYS.get(tag, _OTHER_STOREYS) for tag in self._categories.tags])
        storeys = np.where(np.isnan(elements.storeys), usual[elements.category], elements.storeys)
        floor_m2 = elements.area_m2 * np.where(elements.is_building, storeys, _FLOOR_PER_LAND_M2)
        by_floor = np.minimum(floor_m2, _MOST_FLOOR_M2) / _FLOOR_M2_PER_WEIGHT
        by_extent = np.clip(np.sqrt(elements.area_m2 / _ORDINARY_PARK_M2), 0.3, 10)
        weight = np.select(
            [elements.area_m2 == 0, np.isin(kind, (HOME, WORK)), kind == EXCURSION],
            [1, by_floor, by_extent],
            1,
        )
        return weight * self._share

    def table(self) -> pa.Table:
        elements, rows = self._elements, np.flatnonzero(self._kept)
        codes = from_numpy(elements.category[rows].astype(np.int32))
        return pa.table(
            {
                "poi_id": elements.ids.take(from_numpy(rows)),
                "name": unescaped(elements.name.take(from_numpy(rows))),
                "category": pa.DictionaryArray.from_arrays(codes, from_texts(self._categories.tags)),
                "lon": from_numpy(elements.lon[rows].round(7)),
                "lat": from_numpy(elements.lat[rows].round(7)),
                "weight": from_numpy(self._weights()[rows]),
            }
        )
