"""OpenStreetMap's nodes, ways and relations as columns, with no Python object for each.

libosmium filters the file, joins ways to their nodes and writes what is left in its line format, OPL.
Arrow splits those lines, a batch at a time:

    n1 Tamenity=cafe,name=Sol x-15.4 y28.1
    w2 Tbuilding=yes Nn3x-15.4y28.1,n4x-15.5y28.1,...
    r5 Ttype=multipolygon,leisure=park Mw6@outer,w7@inner
"""

import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import osmium
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from copb.kernels.arrays import Bools, Floats, Int64s
from copb.tables.columns import from_numpy, from_texts, to_numpy

M_PER_DEGREE = 111_195.0
_BATCH_BYTES = 1 << 24


@dataclass(frozen=True)
class Features:
    """A batch of elements of one type."""

    ids: pa.Array
    """As in "way/2": a number is unique only within its type."""
    tags: pa.ListArray
    """Each element's key=value texts, still escaped."""
    lon: Floats
    lat: Floats
    """NaN if the extract lacks all of the element's nodes."""
    area_m2: Floats
    outlines: Any
    """The points of ways, the polygons of relations, or None for nodes."""

    def polygons(self, wanted: Bools) -> Any:
        """Shapely geometries for the wanted elements that have an area, and None for the rest."""
        wanted = wanted & (self.area_m2 > 0)
        if not isinstance(self.outlines, _Outlines):
            return np.where(wanted, self.outlines, None)
        polygons = np.full(len(wanted), None)
        if wanted.any():
            xy, way = self.outlines.points_of(wanted)
            polygons[wanted] = shapely.polygons(shapely.linearrings(xy, indices=way))
        return polygons


@dataclass(frozen=True)
class _Outlines:
    xy: Floats
    way: Int64s
    """The position of the way that each point belongs to."""

    def points_of(self, wanted: Bools) -> tuple[Floats, Int64s]:
        """The points of some ways, with those ways numbered afresh from 0."""
        kept = wanted[self.way]
        return self.xy[kept], (np.cumsum(wanted) - 1)[self.way[kept]]


def read_features(path: Path, keys: Sequence[str]) -> Iterator[Features]:
    """The elements that have any of these keys. Of relations, only those that are areas."""
    locations = osmium.NodeLocationsForWays(osmium.index.create_map("flex_mem"))
    locations.ignore_errors()
    has_key = osmium.filter.KeyFilter(*keys)
    is_area = osmium.filter.TagFilter(("type", "multipolygon"), ("type", "boundary"))
    is_area.enable_for(osmium.osm.RELATION)

    relations = []
    for lines in _lines(path, osmium.osm.NODE | osmium.osm.RELATION, locations, has_key, is_area):
        is_node = pc.starts_with(lines, "n")
        relations.append(lines.filter(pc.invert(is_node)))
        if is_node.true_count:
            yield _nodes(lines.filter(is_node))
    for lines in _lines(path, osmium.osm.WAY, has_key, locations):
        yield _ways(lines)
    if any(map(len, relations)):
        yield _relations(pa.concat_arrays(relations), path, locations)


def unescaped(texts: pa.Array) -> pa.Array:
    """OPL writes spaces, commas and most scripts as %HEX%."""
    encoded = texts.dictionary_encode()
    escape = re.compile("%([0-9a-f]+)%")
    plain = [escape.sub(lambda code: chr(int(code[1], 16)), text) for text in encoded.dictionary.to_pylist()]
    return from_texts(plain).take(encoded.indices)


def _lines(path: Path, entities: Any, *handlers: Any) -> Iterator[pa.Array]:
    with tempfile.TemporaryDirectory(prefix="copb-") as folder:
        filtered = Path(folder) / "filtered.opl"
        output = osmium.io.File(str(filtered), "opl,add_metadata=false,locations_on_ways=true")
        suffixes = (
            "osm.pbf" if path.suffix.lower() == ".pbf" else "osm" + path.name.lower().rsplit(".osm")[-1]
        )
        source = osmium.io.File(str(path.absolute()), suffixes)
        with osmium.SimpleWriter(output) as writer, osmium.io.Reader(source, entities) as reader:
            osmium.apply(reader, *handlers, writer)
        with filtered.open("rb") as file:
            while block := file.read(_BATCH_BYTES) + file.readline():
                ends = from_numpy(np.array([0, len(block) - 1], np.int32)).buffers()[1]
                yield pc.split_pattern(
                    pa.StringArray.from_buffers(1, ends, pa.py_buffer(block)), "\n"
                ).flatten()


def _fields(lines: pa.Array, count: int) -> list[pa.Array]:
    """The first fields of each line, without the letter that opens each."""
    split = pc.split_pattern(lines, " ")
    starts = to_numpy(split.offsets)[:-1]
    return [_after_letter(split.values.take(from_numpy(starts + field))) for field in range(count)]


def _after_letter(texts: pa.Array) -> pa.Array:
    return pc.binary_replace_slice(texts, 0, 1, "")


def _features(element: str, numbers: pa.Array, tags: pa.Array, *geometry: Any) -> Features:
    return Features(
        pc.binary_replace_slice(numbers, 0, 0, f"{element}/"), pc.split_pattern(tags, ","), *geometry
    )


def _degrees(texts: pa.Array) -> Floats:
    """NaN for a node that the extract lacks."""
    known = to_numpy(pc.binary_length(texts)) > 0
    degrees = np.full(len(texts), np.nan)
    degrees[known] = to_numpy(
        (texts if known.all() else texts.take(from_numpy(np.flatnonzero(known)))).cast(pa.float64())
    )
    return degrees


def _nodes(lines: pa.Array) -> Features:
    numbers, tags, lon, lat = _fields(lines, 4)
    return _features("node", numbers, tags, _degrees(lon), _degrees(lat), np.zeros(len(lines)), None)


def _outlines(nodes: pa.Array) -> _Outlines:
    cells = pc.split_pattern(pc.replace_substring(pc.replace_substring(nodes, "x", ","), "y", ","), ",")
    offsets = to_numpy(cells.offsets)
    counts = np.diff(offsets) // 3
    way = np.repeat(np.arange(len(nodes)), counts)
    first_cells = offsets[way] + 3 * (np.arange(len(way)) - (np.cumsum(counts) - counts)[way])
    xy = np.column_stack([_degrees(cells.values.take(from_numpy(first_cells + axis))) for axis in (1, 2)])
    known = ~np.isnan(xy[:, 0])
    return _Outlines(xy, way) if known.all() else _Outlines(xy[known], way[known])


def _ways(lines: pa.Array) -> Features:
    """A closed way is placed at its centroid, by the shoelace formula, and an open one at its mean."""
    numbers, tags, nodes = _fields(lines, 3)
    outlines = _outlines(nodes)
    way, xy = outlines.way, np.vstack([outlines.xy, [np.nan, np.nan]])

    def total(values: Floats) -> Floats:
        return np.asarray(np.bincount(way, values, len(lines)), np.float64)

    counts = np.bincount(way, minlength=len(lines))
    ends = np.cumsum(counts)
    origin = xy[np.where(counts > 0, ends - counts, -1)]
    # Each way is measured from its first point, so the step from one way to the next adds nothing.
    x, y = (outlines.xy - origin[way]).T
    next_x, next_y = np.roll(x, -1), np.roll(y, -1)
    cross = x * next_y - next_x * y
    twice_area = np.where((counts > 3) & (xy[ends - 1] == origin).all(axis=1), total(cross), 0)
    with np.errstate(all="ignore"):
        lon, lat = (
            start
            + np.where(twice_area, total((here + ahead) * cross) / (3 * twice_area), total(here) / counts)
            for start, here, ahead in ((origin[:, 0], x, next_x), (origin[:, 1], y, next_y))
        )
    # An outline that crosses itself has lobes that cancel, which throws its centroid far off.
    astray = np.hypot(lon - origin[:, 0], lat - origin[:, 1]) > total(np.hypot(next_x - x, next_y - y)) / 2
    lon[astray], lat[astray] = origin[astray].T
    return _features("way", numbers, tags, lon, lat, _m2(np.abs(twice_area) / 2, lat), outlines)


def _relations(lines: pa.Array, path: Path, locations: Any) -> Features:
    numbers, tags, member_lists = _fields(lines, 3)
    members = pc.split_pattern(member_lists, ",")
    is_way = pc.starts_with(members.values, "w")
    owner = to_numpy(pc.list_parent_indices(members).filter(is_way))
    way_numbers = pc.replace_substring_regex(members.values.filter(is_way), "^w|@.*", "").cast(pa.int64())

    edges: dict[int, Any] = {}
    is_member = osmium.filter.IdFilter(np.abs(to_numpy(way_numbers)).tolist())
    for way_lines in _lines(path, osmium.osm.WAY, is_member, locations):
        found, _, nodes = _fields(way_lines, 3)
        outlines = _outlines(nodes)
        drawn = np.bincount(outlines.way, minlength=len(found)) > 1
        if drawn.any():
            xy, way = outlines.points_of(drawn)
            edges |= zip(
                to_numpy(found.cast(pa.int64()))[drawn].tolist(),
                shapely.linestrings(xy, indices=way),
                strict=True,
            )

    member_edges = np.array([edges.get(number) for number in way_numbers.to_pylist()], np.object_)
    borders = np.full(len(lines), None)
    if edges:
        shapely.multilinestrings(member_edges, indices=owner, out=borders)
    polygons = shapely.build_area(borders)
    # A ring that the extract cuts has no area, but is still somewhere.
    centres = np.where(
        shapely.is_empty(polygons), shapely.centroid(borders), shapely.point_on_surface(polygons)
    )
    centres[shapely.is_empty(centres)] = None
    lon, lat = shapely.get_x(centres), shapely.get_y(centres)
    return _features("relation", numbers, tags, lon, lat, _m2(shapely.area(polygons), lat), polygons)


def _m2(square_degrees: Floats, lat: Floats) -> Floats:
    return np.nan_to_num(square_degrees * M_PER_DEGREE**2 * np.cos(np.radians(lat)))
