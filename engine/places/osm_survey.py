"""Which OpenStreetMap elements are places, and what each weighs, judged by what lies inside what.

Homes and workplaces are mostly buildings, weighed by their floor space. An untyped building takes its
use from the land that it stands on. Something mapped twice, as a node and as an area, is one place.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from copb.intentions import EAT, ERRANDS, EXCURSION, HOME, LEISURE, MEDICAL, SHOP, WORK
from copb.kernels.arrays import Bools, Floats, Int64s
from copb.places.mapping import IGNORED
from copb.places.osm_features import M_PER_DEGREE
from copb.places.osm_lines import unescaped
from copb.places.osm_tags import UNTYPED_BUILDING, Categories
from copb.places.places import UNMAPPED
from copb.tables.columns import from_numpy, from_texts, to_numpy

_FLOOR_M2_PER_WEIGHT = 200.0
_MOST_FLOOR_M2 = 100_000.0
_USUAL_STOREYS = {"building=apartments": 4.0, "building=office": 4.0, "building=residential": 3.0}
_OTHER_STOREYS = 1.5
_SMALLEST_HOME_M2 = 25.0
_LARGEST_UNTYPED_HOME_M2 = 2500.0
_UNZONED_SHARE = 0.5
_LARGEST_GROUNDS_M2 = 1e6
_FLOOR_PER_LAND_M2 = 0.3
_PLOT_M = 100.0
_MOST_PLOTS_A_SIDE = 50
_ORDINARY_PARK_M2 = 5000.0
_STAFF = {EAT: 0.6, SHOP: 0.4, LEISURE: 0.4, MEDICAL: 0.8, ERRANDS: 0.3}
"""The jobs at an ordinary place, where 1 is those of a small office. They grow faster than its pull."""
_SCHOOL_STAFF = 4.0
_STAFF_GROWTH = 1.5


@dataclass(frozen=True)
class Elements:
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


class Survey:
    def __init__(self, elements: Elements, categories: Categories):
        self._elements, self._categories = elements, categories
        self._untyped, self._large_shed, self._staff = map(
            categories.code_of, (UNTYPED_BUILDING, "building=industrial", "staff")
        )
        self._kinds = np.array([rule.kind for rule in categories.rules], np.int64)
        is_landuse = np.array([tag.startswith("landuse=") for tag in categories.tags])
        self._is_land = is_landuse[elements.category] & ~elements.is_building
        self._share = np.ones(len(elements.lon))
        self._outer, self._inner = _nested_pairs(elements)

        # Land is itself a place only where its buildings are not mapped.
        is_built_on = np.zeros(len(elements.lon), bool)
        is_built_on[self._outer[elements.is_building[self._inner]]] = True
        self._kept: Bools = ~(self._is_land & (is_built_on | (self._kind() == IGNORED)))

    def settle_untyped_buildings(self) -> int:
        """Give each the use of the smallest area round it. Returns how many are no place at all."""
        if self._kinds[self._untyped] != HOME:
            return 0
        elements, kind = self._elements, self._kind()
        untyped = elements.category == self._untyped
        is_grounds = ~self._is_land & (elements.area_m2 < _LARGEST_GROUNDS_M2) & (kind != UNMAPPED)
        pairs = untyped[self._inner] & (self._is_land | is_grounds)[self._outer]
        site = np.full(len(kind), -1)
        site[self._inner[pairs]] = self._outer[pairs]

        zoned = (site >= 0) & self._is_land[site] & (kind[site] != IGNORED)
        rezoned = zoned & (kind[site] != HOME)
        elements.category[rezoned] = elements.category[site[rezoned]]
        unzoned = untyped & (site < 0)
        elements.category[unzoned & (elements.area_m2 > _LARGEST_UNTYPED_HOME_M2)] = self._large_shed
        self._share[unzoned] = _UNZONED_SHARE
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

        types = np.unique([tag.split("=")[-1] for tag in self._categories.tags], return_inverse=True)[1]
        same_type = types[elements.category[outer]] == types[elements.category[inner]]
        encoded = pc.utf8_lower(elements.name).dictionary_encode()
        name = np.full(len(kind), -1)
        name[to_numpy(pc.indices_nonzero(encoded.is_valid()))] = to_numpy(encoded.indices.drop_null())
        inner_goes = np.where(name[inner] < 0, same_type, name[inner] == name[outer])
        outer_goes = same_type & (name[outer] < 0) & (name[inner] >= 0)

        doubles = np.zeros(len(kind), bool)
        doubles[inner[inner_goes]] = doubles[outer[outer_goes]] = True
        return self._drop(doubles)

    def table(self) -> pa.Table:
        """The places, then the plots of bare land, then the jobs at places that are not just workplaces."""
        elements, weight = self._elements, self._weights()
        land, plot_lon, plot_lat = _plots(elements, np.flatnonzero(self._kept & self._is_land))
        plot_counts = np.bincount(land, minlength=len(weight))
        whole = np.flatnonzero(self._kept & (plot_counts == 0))
        jobs = self._jobs()
        staffed = whole[jobs[whole] > 0]

        def of_rows(column: Any, in_plots: Any, in_jobs: Any) -> Any:
            return np.concatenate([column[whole], in_plots, in_jobs])

        rows = np.concatenate([whole, land, staffed])
        plot_numbers = np.arange(len(land)) - np.searchsorted(land, land)
        suffixes = from_texts(["", "#staff", *(f"#{n + 1}" for n in range(plot_counts.max()))])
        suffix = of_rows(np.zeros(len(weight), int), 2 + plot_numbers, np.ones(len(staffed), int))
        category = of_rows(elements.category, elements.category[land], np.full(len(staffed), self._staff))
        ids = [elements.ids.take(from_numpy(rows)), suffixes.take(from_numpy(suffix))]
        return pa.table(
            {
                "poi_id": pc.binary_join_element_wise(*ids, suffixes[0]),
                "name": unescaped(elements.name).take(from_numpy(rows, plot_counts[rows] == 0)),
                "category": pa.DictionaryArray.from_arrays(
                    from_numpy(category), from_texts(self._categories.tags)
                ),
                "lon": from_numpy(of_rows(elements.lon, plot_lon, elements.lon[staffed]).round(7)),
                "lat": from_numpy(of_rows(elements.lat, plot_lat, elements.lat[staffed]).round(7)),
                "weight": from_numpy(of_rows(weight, weight[land] / plot_counts[land], jobs[staffed])),
            }
        )

    def _kind(self) -> Int64s:
        return self._kinds[self._elements.category]

    def _drop(self, rows: Bools) -> int:
        count = int(np.count_nonzero(rows & self._kept))
        self._kept &= ~rows
        return count

    def _weights(self) -> Floats:
        """What an element's size adds to the weight of its category."""
        elements, kind = self._elements, self._kind()
        usual = np.array([_USUAL_STOREYS.get(tag, _OTHER_STOREYS) for tag in self._categories.tags])
        storeys = np.where(np.isnan(elements.storeys), usual[elements.category], elements.storeys)
        floor_m2 = elements.area_m2 * np.where(elements.is_building, storeys, _FLOOR_PER_LAND_M2)
        by_floor = (
            np.where(self._is_land, floor_m2, np.minimum(floor_m2, _MOST_FLOOR_M2)) / _FLOOR_M2_PER_WEIGHT
        )
        by_extent = np.clip(np.sqrt(elements.area_m2 / _ORDINARY_PARK_M2), 0.3, 10)
        cases = [elements.area_m2 == 0, np.isin(kind, (HOME, WORK)), kind == EXCURSION]
        return np.asarray(np.select(cases, [1, by_floor, by_extent], 1) * self._share)

    def _jobs(self) -> Floats:
        staff = _STAFF | {self._categories.school: _SCHOOL_STAFF}
        jobs = np.array(
            [staff.get(rule.kind, 0) * rule.weight**_STAFF_GROWTH for rule in self._categories.rules]
        )
        return np.where(np.isnan(self._elements.lon), 0, jobs[self._elements.category])


def _nested_pairs(elements: Elements) -> tuple[Int64s, Int64s]:
    """Each area paired with each smaller element whose centre it holds, the smallest areas last."""
    areas = np.flatnonzero(shapely.is_geometry(elements.polygon))
    centres = shapely.STRtree(shapely.points(elements.lon, elements.lat))
    outer, inner = centres.query(elements.polygon[areas], "contains")
    outer = areas[outer]
    size = np.argsort(np.argsort(elements.area_m2, kind="stable"))
    nested = np.flatnonzero(size[outer] > size[inner])
    nested = nested[np.lexsort((inner[nested], -size[outer[nested]]))]
    return outer[nested], inner[nested]


def _plots(elements: Elements, land: Int64s) -> tuple[Int64s, Floats, Floats]:
    """A grid of points over each large piece of land, so that its people are not all on one spot."""
    land = land[elements.area_m2[land] > 2 * _PLOT_M**2]
    polygons = elements.polygon[land]
    west, south, east, north = shapely.bounds(polygons).T
    sides_m = M_PER_DEGREE * np.array([(east - west) * np.cos(np.radians(south)), north - south])
    across, along = np.minimum(np.ceil(sides_m / _PLOT_M), _MOST_PLOTS_A_SIDE).astype(np.int64)
    piece = np.repeat(np.arange(len(land)), across * along)
    up, right = np.divmod(np.arange(len(piece)) - np.searchsorted(piece, piece), across[piece])
    lon = west[piece] + (right + 0.5) * ((east - west) / across)[piece]
    lat = south[piece] + (up + 0.5) * ((north - south) / along)[piece]
    shapely.prepare(polygons)
    inside = shapely.contains_xy(polygons[piece], lon, lat)
    return land[piece[inside]], lon[inside], lat[inside]
