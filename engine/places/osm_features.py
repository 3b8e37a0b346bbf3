"""OpenStreetMap's nodes, ways and relations as columns of ids, tags, centres and areas."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from copb.kernels.arrays import Bools, Floats, Int64s
from copb.places.osm_lines import OsmFile, ending_with, fields_of
from copb.tables.columns import from_numpy, to_numpy

M_PER_DEGREE = 111_195.0
_AXES_TO_COMMAS = bytes.maketrans(b"xy", b",,")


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
    draw: Callable[[Bools], Any]
    """Makes the Shapely polygons of some elements. That is slow, and most buildings never need one."""

    def polygons(self, wanted: Bools) -> Any:
        """A polygon for each wanted element that has an area, and None for the rest."""
        wanted = wanted & (self.area_m2 > 0)
        polygons = np.full(len(wanted), None)
        if wanted.any():
            polygons[wanted] = self.draw(wanted)
        return polygons


class _Outlines(NamedTuple):
    xy: Floats
    way: Int64s
    """The position of the way that each point belongs to."""
    way_count: int

    def shapes(self, make: Any, wanted: Bools) -> Any:
        kept = wanted[self.way]
        return make(self.xy[kept], indices=(np.cumsum(wanted) - 1)[self.way[kept]])


def read_features(path: Path, keys: Sequence[str]) -> Iterator[Features]:
    """The elements that have any of these keys. Of relations, only those that are areas."""
    file = OsmFile(path)
    relations = []
    for lines in file.tagged(keys):
        nodes, ways, others = (lines.filter(pc.starts_with(lines, letter)) for letter in "nwr")
        if len(nodes):
            yield _nodes(nodes)
        if len(ways):
            yield _ways(ways)
        if len(others):
            relations.append(others)
    if relations:
        yield _relations(pa.concat_arrays(relations), file)


def _features(element: str, numbers: pa.Array, tags: pa.Array, *geometry: Any) -> Features:
    ids = pc.binary_replace_slice(numbers, 0, 0, f"{element}/")
    return Features(ids, pc.split_pattern(tags, ","), *geometry)


def _nodes(lines: pa.Array) -> Features:
    numbers, tags, lon, lat = fields_of(lines, 4)
    return _features("node", numbers, tags, _degrees(lon), _degrees(lat), np.zeros(len(lines)), None)


def _ways(lines: pa.Array) -> Features:
    numbers, tags, nodes = fields_of(lines, 3)
    outlines = _outlines(nodes)

    def draw(wanted: Bools) -> Any:
        return shapely.polygons(outlines.shapes(shapely.linearrings, wanted))

    return _features("way", numbers, tags, *_measured(outlines), draw)


def _relations(lines: pa.Array, file: OsmFile) -> Features:
    numbers, tags, member_lists = fields_of(lines, 3)
    listed = pc.split_pattern(member_lists, ",")
    is_way = pc.starts_with(listed.values, "w")
    members, owner = listed.values.filter(is_way), to_numpy(pc.list_parent_indices(listed).filter(is_way))
    outlines = _member_outlines(pc.replace_substring_regex(members, "^w|@.*", ""), file)
    is_line = np.bincount(outlines.way, minlength=len(members)) > 1

    def borders_of(wanted: Bools) -> Any:
        drawn, borders = wanted[owner] & is_line, np.full(len(lines), None)
        if drawn.any():
            edges = outlines.shapes(shapely.linestrings, drawn)
            shapely.multilinestrings(edges, indices=owner[drawn], out=borders)
        return borders[wanted]

    # Most are a building round its courtyards: one closed outer way, less closed inner ones.
    ring_lon, ring_lat, ring_m2 = _measured(outlines)
    is_outer, is_inner = (ending_with(members, role) & (ring_m2 > 0) for role in ("@outer", "@inner"))
    area_m2 = np.bincount(owner, ring_m2 * is_outer - ring_m2 * is_inner, len(lines)).astype(np.float64)
    lon, lat = np.full((2, len(lines)), np.nan)
    lon[owner[is_outer]], lat[owner[is_outer]] = ring_lon[is_outer], ring_lat[is_outer]

    pieced = (np.bincount(owner[~is_inner], minlength=len(lines)) != 1) | (area_m2 <= 0)
    borders = borders_of(pieced)
    polygons = shapely.build_area(borders)
    # A ring that the extract cuts has no area, but is still somewhere.
    centres = shapely.point_on_surface(polygons)
    centres = np.where(shapely.is_empty(centres), shapely.centroid(borders), centres)
    centres[shapely.is_empty(centres)] = None
    lon[pieced], lat[pieced] = shapely.get_x(centres), shapely.get_y(centres)
    area_m2[pieced] = _m2(shapely.area(polygons), lat[pieced])
    return _features(
        "relation", numbers, tags, lon, lat, area_m2, lambda wanted: shapely.build_area(borders_of(wanted))
    )


def _member_outlines(numbers: pa.Array, file: OsmFile) -> _Outlines:
    wanted = np.abs(to_numpy(numbers.cast(pa.int64()))).tolist()
    found, _, nodes = fields_of(pa.concat_arrays([numbers[:0], *file.ways(wanted)]), 3)
    return _outlines(nodes.take(pc.index_in(numbers, found)))


def _degrees(texts: pa.Array) -> Floats:
    """NaN for a node that the extract lacks."""
    known = to_numpy(pc.binary_length(texts)) > 0
    degrees = np.full(len(texts), np.nan)
    texts = texts if known.all() else texts.take(from_numpy(np.flatnonzero(known)))
    degrees[known] = to_numpy(texts.cast(pa.float64()))
    return degrees


def _outlines(nodes: pa.Array) -> _Outlines:
    """From lists such as "n3x-15.4y28.1,n4x-15.5y28.1", which become three cells a node."""
    validity, offsets, text = nodes.buffers()
    buffers = [validity, offsets, pa.py_buffer(text.to_pybytes().translate(_AXES_TO_COMMAS))]
    cells = pc.split_pattern(pa.Array.from_buffers(pa.string(), len(nodes), buffers), ",")
    starts = to_numpy(cells.offsets)
    counts = np.diff(starts) // 3
    way = np.repeat(np.arange(len(nodes)), counts)
    id_cells = 3 * np.arange(len(way)) + (starts[:-1] - 3 * (np.cumsum(counts) - counts))[way]
    xy = np.column_stack([_degrees(cells.values.take(from_numpy(id_cells + axis))) for axis in (1, 2)])
    known = ~np.isnan(xy[:, 0])
    return _Outlines(xy, way, len(nodes)) if known.all() else _Outlines(xy[known], way[known], len(nodes))


def _measured(outlines: _Outlines) -> tuple[Floats, Floats, Floats]:
    """A closed way's centroid and area, by the shoelace formula. An open way gets its mean and no area."""
    xy, way, way_count = outlines

    def total(values: Floats) -> Floats:
        return np.asarray(np.bincount(way, values, way_count), np.float64)

    counts = np.bincount(way, minlength=way_count)
    ends = np.cumsum(counts)[counts > 0]
    first, last = np.full((2, way_count, 2), np.nan)
    first[counts > 0], last[counts > 0] = xy[ends - counts[counts > 0]], xy[ends - 1]
    # Each way is measured from its first point, so the step from one way to the next adds nothing.
    x, y = (xy[:, axis] - np.repeat(first[:, axis], counts) for axis in (0, 1))
    next_x, next_y = np.roll(x, -1), np.roll(y, -1)
    cross = x * next_y - next_x * y
    twice_area = np.where((counts > 3) & (first == last).all(axis=1), total(cross), 0)
    with np.errstate(all="ignore"):
        mean = np.array([total(x), total(y)]) / counts
        centroid = np.array([total((x + next_x) * cross), total((y + next_y) * cross)]) / (3 * twice_area)
    # An outline that crosses itself has lobes that cancel, which throws its centroid beyond its reach.
    is_sound = (centroid**2).sum(axis=0) <= total(x * x + y * y)
    lon, lat = first.T + np.where(is_sound, centroid, mean)
    return lon, lat, _m2(np.abs(twice_area) / 2, lat)


def _m2(square_degrees: Floats, lat: Floats) -> Floats:
    return np.nan_to_num(square_degrees * M_PER_DEGREE**2 * np.cos(np.radians(lat)))
