"""Polygons that split a city into zones, or bound it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from copb.errors import InputError
from copb.kernels.arrays import Bools, Floats, Int32s
from copb.tables.cells import ids
from copb.tables.coordinates import shapes, to_degrees
from copb.tables.reading import read_table
from copb.tables.table import Box, InputTable

_GEOMETRY = ("geometry", "geom", "wkt")
_ID_HEADERS = ("zone_id", "zone", "geoid", "tile_id", "taz", "id", "code", "name")


@dataclass(frozen=True)
class Zones:
    source: str
    ids: pa.Array
    """From the first usual id property that names each zone once, else positions from 0."""
    properties: pa.Table
    """Every property, under its plain name."""
    polygons: Any
    """Shapely geometries in degrees."""

    def __len__(self) -> int:
        return len(self.polygons)

    @property
    def box(self) -> Box:
        west, south, east, north = shapely.total_bounds(self.polygons)
        return west, south, east, north

    def locate(self, lon: Floats, lat: Floats) -> Int32s:
        """The position of the first zone that holds each point, edges included, or -1."""
        zone = np.full(len(lon), -1, np.int32)
        order = np.argsort(lon)
        sorted_lon, sorted_lat = lon[order], lat[order]
        for position, (west, south, east, north) in reversed(list(enumerate(shapely.bounds(self.polygons)))):
            strip = slice(np.searchsorted(sorted_lon, west), np.searchsorted(sorted_lon, east, "right"))
            near = order[strip][(sorted_lat[strip] >= south) & (sorted_lat[strip] <= north)]
            # A private copy is prepared, as threads must not share a prepared geometry.
            polygon = shapely.transform(self.polygons[position], lambda points: points)
            shapely.prepare(polygon)
            zone[near[shapely.intersects_xy(polygon, lon[near], lat[near])]] = position
        return zone


def read_zones(source: Any) -> Zones:
    """Polygons from GeoJSON, GeoParquet, a table with WKT or a GeoDataFrame."""
    table = read_table(source, what="zones")
    polygons, is_area = _geometries(table)
    for row in np.flatnonzero(~is_area)[:1]:
        raise table.error(row, "the geometry is not a polygon; keep only areas in this file")
    return Zones(table.source, _zone_ids(table), table.data.drop_columns(table.require(*_GEOMETRY)), polygons)


def read_boundary(source: Any) -> Zones:
    """A file's polygons alone. A boundary from OpenStreetMap often comes with a point for its label."""
    table = read_table(source, _GEOMETRY, what="boundary")
    polygons, is_area = _geometries(table)
    if not is_area.any():
        raise InputError(f"{table.source}: it holds no polygon, so it bounds nothing")
    return Zones(table.source, pa.array(np.flatnonzero(is_area)), pa.table({}), polygons[is_area])


def _geometries(table: InputTable) -> tuple[Any, Bools]:
    """Each row's geometry in degrees, and whether it is an area."""
    given = shapes(table, table.require(*_GEOMETRY))
    geometries = shapely.transform(given, lambda xy: np.column_stack(to_degrees(table, *xy.T)))
    if np.any(np.abs(shapely.bounds(geometries)) > (360, 90, 360, 90)):
        raise InputError(
            f"{table.source}: its coordinates are projected or swapped; write WGS84 longitude, then latitude"
        )
    return geometries, (shapely.get_dimensions(geometries) == 2) & ~shapely.is_empty(geometries)


def _zone_ids(table: InputTable) -> pa.Array:
    for column in filter(None, map(table.find, _ID_HEADERS)):
        candidates = ids(table, column)
        if len(candidates.drop_null().unique()) == len(table):
            return candidates
    return pa.array(np.arange(len(table)))
