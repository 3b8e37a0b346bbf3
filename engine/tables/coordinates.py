"""Where a table's rows are, in WGS84 degrees: from two columns, or from WKT, WKB or GeoArrow geometry."""

from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from copb.errors import InputError
from copb.kernels.arrays import Bools, Floats
from copb.tables.cells import is_text, numbers, texts, whole, without_placeholders
from copb.tables.table import InputTable

_X = ("x", "easting", "x_coord")
_Y = ("y", "northing", "y_coord")
_LON = ("lon", "longitude", "lng", "long", "longitud", "经度", *_X)
_LAT = ("lat", "latitude", "latitud", "纬度", *_Y)
_AFFIXES = {
    "": ("", "poi", "place", "point", "location", "centroid", "center", "dd"),
    "home": ("home", "residence", "household", "hh"),
    "work": ("work", "workplace"),
}
_GEOMETRY = ("geometry", "geom", "wkt", "the_geom", "wkb_geometry", "wkt_geom", "geometry_wkt", "point")
_WKB_POINT = np.dtype([("byte_order", "u1"), ("type", "<u4"), ("x", "<f8"), ("y", "<f8")])
_CITY_SPAN_DEGREES = 30


def coordinate_columns(prefix: str = "") -> list[str]:
    """Every header that `coordinates` may read."""
    return _spellings(prefix, _LON + _LAT + _GEOMETRY)


def coordinate_sources(table: InputTable, prefix: str = "") -> list[str | None]:
    """The table's columns of longitudes, of latitudes and of geometry."""
    return [table.find(*_spellings(prefix, names)) for names in (_LON, _LAT, _GEOMETRY)]


def coordinates(table: InputTable, prefix: str = "") -> tuple[Floats, Floats] | None:
    """Longitudes and latitudes, both NaN where either is empty, or None if the table has none.

    With the prefix "home", the columns are home_lon and home_lat, or the like. A line or an area
    is placed at a point inside it.
    """
    lon_column, lat_column, geometry = coordinate_sources(table, prefix)
    # Columns beside a true geometry may be stale, and x and y are often projected.
    is_copy = geometry is not None and (
        lon_column == table.find(*_spellings(prefix, _X))
        or (geometry == "geometry" and not is_text(table.data[geometry].type))
    )
    if lon_column and lat_column and not is_copy:
        lon, lat = numbers(table, lon_column, small=True), numbers(table, lat_column, small=True)
    elif geometry:
        lon, lat = to_degrees(table, *_points(table, geometry))
    elif lon_column or lat_column:
        absent = _spellings(prefix, _LAT if lon_column else _LON)[0]
        raise table.missing(f"{absent} column", f"add it beside {lon_column or lat_column}")
    else:
        return None
    return _checked(table, lon, lat, prefix)


def required_coordinates(table: InputTable) -> tuple[Floats, Floats]:
    found = coordinates(table)
    if found is None:
        raise table.missing("coordinates", "add lon and lat columns in degrees, or a geometry column")
    return found


def failed_geocodes(lon: Floats, lat: Floats) -> Bools:
    """Geocoders write 0, 0 when they fail. It is a real place only in a city that lies around it."""
    at_zero: Bools = lat == 0
    if at_zero.any():
        at_zero &= lon == 0
        if at_zero.all() or ((np.abs(lon) < 1) & (np.abs(lat) < 1) & ~at_zero).any():
            at_zero[:] = False
    return at_zero


def shapes(table: InputTable, column: str) -> Any:
    """A WKT or WKB column as an array of Shapely geometries, in the file's own coordinates."""
    import shapely

    cells = whole(table.data[column])
    if is_text(cells.type) or pa.types.is_null(cells.type):
        cells = pc.replace_substring_regex(without_placeholders(texts(table, column)), "^SRID=4326;", "")
        is_hex = pc.all(pc.match_substring_regex(cells, "^[0-9A-Fa-f]+$")).as_py()
        parse = shapely.from_wkb if is_hex else shapely.from_wkt
    elif "binary" in str(cells.type):
        parse = shapely.from_wkb
    else:
        raise InputError(f"{table.source}: {column} must hold WKT or WKB, not {cells.type}")
    parsed = parse(np.array(cells.to_pylist(), object), on_invalid="ignore")
    for row in np.flatnonzero(shapely.is_missing(parsed) & np.asarray(cells.is_valid()))[:1]:
        raise table.cell_error(row, column, "which is not a geometry such as POINT (lon lat)")
    return parsed


def to_degrees(table: InputTable, x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Undo the projection that the file declares, if it declares one."""
    crs = table.parts[0].crs
    if any(part.crs != crs for part in table.parts):
        raise InputError(f"{table.source}: its files declare different coordinate systems")
    if crs is None or str(crs).endswith(("CRS84", ":4326")):
        return x, y
    import pyproj

    try:
        lon, lat = pyproj.Transformer.from_crs(crs, "OGC:CRS84", always_xy=True).transform(x, y)
    except pyproj.exceptions.ProjError:
        raise InputError(f"{table.source}: its coordinate system is unknown; convert it to WGS84") from None
    return np.where(np.isnan(x), np.nan, lon), np.where(np.isnan(x), np.nan, lat)


def _spellings(prefix: str, names: tuple[str, ...]) -> list[str]:
    """The plainest first, and x and y last, as they have other meanings too."""
    pairs = sorted(product(_AFFIXES[prefix], names), key=lambda pair: pair[1] in _X + _Y)
    return [text.strip("_") for affix, name in pairs for text in (f"{affix}_{name}", f"{name}_{affix}")]


def _points(table: InputTable, column: str) -> tuple[Floats, Floats]:
    cells = whole(table.data[column])
    if pa.types.is_struct(cells.type) and [field.name for field in cells.type][:2] == ["x", "y"]:
        x, y = (np.asarray(axis, np.float64) for axis in cells.flatten()[:2])
        return x, y
    if pa.types.is_binary(cells.type) and not cells.null_count:
        # Plain points are read straight from the buffer, with no Python object for each.
        offsets = np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1, 4 * cells.offset)
        if (np.diff(offsets) == _WKB_POINT.itemsize).all():
            points = np.frombuffer(cells.buffers()[2], _WKB_POINT, len(cells), int(offsets[0]))
            if (points["type"] == 1).all():
                return points["x"].copy(), points["y"].copy()
    import shapely

    inside = shapely.point_on_surface(shapes(table, column))
    inside[shapely.is_empty(inside)] = None
    return shapely.get_x(inside), shapely.get_y(inside)


def _checked(table: InputTable, lon: Floats, lat: Floats, prefix: str) -> tuple[Floats, Floats]:
    if lon.min() >= -180 and lon.max() <= 180 and lat.min() >= -90 and lat.max() <= 90:
        return lon, lat
    empty = np.isnan(lon) | np.isnan(lat)
    lon, lat = np.where(empty, np.nan, lon), np.where(empty, np.nan, lat)
    if 180 < np.fmax.reduce(lon) <= 360 and np.ptp(lon[~empty]) < _CITY_SPAN_DEGREES:
        lon = np.where(lon > 180, lon - 360, lon)
    for row in np.flatnonzero((np.abs(lon) > 180) | (np.abs(lat) > 90))[:1]:
        lon_name, lat_name = _spellings(prefix, _LON)[0], _spellings(prefix, _LAT)[0]
        if abs(lat[row]) <= 180 and abs(lon[row]) <= 90:
            cause = "are outside the globe and look swapped; exchange the two"
        elif min(abs(lon[row]), abs(lat[row])) > 180 or max(abs(lon[row]), abs(lat[row])) > 10_000:
            cause = "are not degrees and look projected; convert them to WGS84 (EPSG:4326)"
        else:
            cause = "are outside the globe; longitude runs from -180 to 180 and latitude from -90 to 90"
        raise table.error(row, f"{lon_name} {lon[row]:.10g} and {lat_name} {lat[row]:.10g} {cause}")
    return lon, lat
