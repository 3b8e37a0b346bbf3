"""The zones that residents live in, and how many live in each."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from copb.errors import InputError
from copb.kernels.arrays import Bools, Floats, Int64s
from copb.people.extent import Extent
from copb.people.table import checked_weights
from copb.places.nearness import FAR_KM
from copb.tables.cells import texts
from copb.tables.columns import from_texts
from copb.tables.table import InputTable, Part, spelling_key
from copb.tables.zones import read_zones

_PEOPLE = ("population", "pop", "total_population", "residents", "inhabitants", "people", "weight")
_POINTS_PER_SIDE = 30


class Zoning:
    """Loading a population narrows `is_inhabited`, and then only those zones need homes."""

    def __init__(self, source: Any, extent: Extent) -> None:
        self.zones = read_zones(source)
        self._extent = extent
        name, properties = self.zones.source, self.zones.properties
        self._table = InputTable(name, properties, [Part(name, properties, properties.column_names)], {})
        column = self._table.find(*_PEOPLE)
        self.people = checked_weights(self._table, column) if column else None
        self.is_inhabited: Bools = np.zeros(len(self.zones), bool) if self.people is None else self.people > 0

    def positions_of(self, table: InputTable, column: str) -> Int64s:
        """The zone that each row names, by its id or any other property that is unique, or -1 if empty."""
        named = texts(table, column)
        candidates = [self.zones.ids.cast(pa.string())]
        candidates += [
            texts(self._table, field.name)
            for field in self.zones.properties.schema
            if not pa.types.is_nested(field.type)
        ]
        matches = [
            pc.index_in(spelled(named), known)
            for spelled in (_exactly, _loosely)
            for candidate in candidates
            if len((known := spelled(candidate)).drop_null().unique()) == len(self.zones)
        ]
        positions: Int64s = (
            min(matches, key=lambda match: match.null_count).fill_null(-1).to_numpy().astype(np.int64)
        )
        for row in np.flatnonzero((positions < 0) & np.asarray(named.is_valid()))[:1]:
            known_ids = ", ".join(map(repr, self.zones.ids[:3].to_pylist()))
            raise table.cell_error(
                row, column, f"which is not in {self.zones.source}, whose ids start {known_ids}"
            )
        return positions

    def points_in(self, zone: int) -> tuple[Floats, Floats]:
        """Points spread evenly over a zone that is within reach of the city."""
        polygon = self.zones.polygons[zone]
        west, south, east, north = polygon.bounds
        steps = np.linspace(0, 1, _POINTS_PER_SIDE)
        x, y = np.meshgrid(west + steps * (east - west), south + steps * (north - south))
        inside, middle = shapely.contains_xy(polygon, x, y), polygon.point_on_surface()
        lon, lat = np.append(x[inside], middle.x), np.append(y[inside], middle.y)
        distance_km = self._extent.distance_km(lon, lat)
        if distance_km.min() > FAR_KM:
            raise InputError(
                f"{self.zones.source}: zone {self.zones.ids[zone]} has residents but is "
                f"{distance_km.min():,.0f} km from the city; leave it out, or check that longitude is first"
            )
        return lon, lat


def _exactly(names: pa.Array) -> pa.Array:
    return names


def _loosely(names: pa.Array) -> pa.Array:
    """Names however they are typed, and without the leading zeros that a spreadsheet drops from a code."""
    encoded = names.dictionary_encode()
    keys = [spelling_key(name).lstrip("0") for name in encoded.dictionary.to_pylist()]
    return from_texts(keys).take(encoded.indices)
