import itertools

import numpy as np
import osmium
import pytest
import shapely

from copb import City, InputError
from copb.places import osm_features, osm_lines

DEGREES_PER_M = 1 / 111_195


class Extract:
    """Builds a small extract, in metres from a point on the equator."""

    def __init__(self):
        self._numbers = itertools.count(1)
        self.nodes, self.ways, self.relations = [], [], []

    def node(self, x, y, **tags):
        location = (10 + x * DEGREES_PER_M, y * DEGREES_PER_M)
        self.nodes.append(osmium.osm.mutable.Node(id=next(self._numbers), location=location, tags=tags))
        return self.nodes[-1].id

    def way(self, nodes, **tags):
        self.ways.append(osmium.osm.mutable.Way(id=next(self._numbers), nodes=nodes, tags=tags))
        return self.ways[-1].id

    def corners(self, x, y, side):
        return [
            self.node(x + dx * side / 2, y + dy * side / 2) for dx, dy in ((-1, -1), (1, -1), (1, 1), (-1, 1))
        ]

    def square(self, x, y, side, **tags):
        corners = self.corners(x, y, side)
        return self.way([*corners, corners[0]], **tags)

    def multipolygon(self, outer, inner=(), **tags):
        members = [("w", way, "outer") for way in outer] + [("w", way, "inner") for way in inner]
        tags = {"type": "multipolygon"} | tags
        self.relations.append(osmium.osm.mutable.Relation(id=next(self._numbers), members=members, tags=tags))
        return self.relations[-1].id

    def save(self, path):
        header = osmium.io.Header()
        header.set("sorting", "Type_then_ID")
        with osmium.SimpleWriter(str(path), header=header) as writer:
            for element in (*self.nodes, *self.ways, *self.relations):
                writer.add(element)
        return path


@pytest.fixture
def extract():
    return Extract()


def listed(source, **options):
    """Each place's id, with its kind, weight, position in metres and name."""
    city = City.load(source, **options)
    places, kinds = city.places, [*city.intentions.place_kinds, None]
    return {
        places.poi_id[row].as_py(): {
            "kind": kinds[places.kind[row]],
            "weight": round(places.weight[row], 1),
            "at": (round((places.lon[row] - 10) / DEGREES_PER_M), round(places.lat[row] / DEGREES_PER_M)),
            "name": places.name[row].as_py(),
        }
        for row in range(len(city))
    }


def only(field, places):
    return {poi_id: place[field] for poi_id, place in places.items() if not poi_id.endswith("#staff")}


@pytest.mark.parametrize("name", ["city.osm.pbf", "city.osm", "CITY.PBF"])
def test_nodes_ways_and_relations_become_places(extract, tmp_path, name):
    cafe = extract.node(5, 7, amenity="cafe", name="50% 咖啡, té=x\ny")
    shop = extract.square(100, 0, 20, shop="supermarket", building="yes")
    a, b, c, d = extract.corners(500, 500, 200)
    halves = [extract.way([a, b, c]), extract.way([a, d, c])]
    park = extract.multipolygon(halves, leisure="park")
    extract.way([a, b], highway="residential")
    extract.node(0, 0, amenity="bench")
    extract.node(0, 0, natural="tree")
    extract.node(0, 0, shop="books", disused="yes")
    path = extract.save(tmp_path / name.lower()).rename(tmp_path / name)

    places = listed(path)
    assert only("kind", places) == {
        f"node/{cafe}": "eat",
        f"way/{shop}": "shop",
        f"relation/{park}": "excursion",
    }
    assert list(only("at", places).values()) == [(5, 7), (100, 0), (500, 500)]
    assert places[f"node/{cafe}"]["name"] == "50% 咖啡, té=x\ny"
    assert City.load(path).places.skipped == {"closed": 1, "left out by the mapping": 1}


def test_homes_weigh_their_floor_space(extract, tmp_path, monkeypatch):
    monkeypatch.setattr(osm_lines, "_BATCH_BYTES", 100)
    extract.square(0, 0, 20, building="house", **{"building:levels": "1"})
    extract.square(100, 0, 20, building="apartments", **{"building:levels": "10"})
    extract.square(200, 0, 20, building="apartments", height="15 m")
    extract.square(300, 0, 20, building="apartments", **{"building:levels": "2019"})
    extract.square(400, 0, 20, building="garage")
    block = {"building": "residential", "building:levels": "2"}
    extract.multipolygon([extract.square(500, 0, 40)], [extract.square(500, 0, 20)], **block)
    wings = [extract.square(600, 0, 40), extract.square(700, 0, 20)]
    extract.multipolygon(wings, [extract.square(600, 0, 20)], **block)
    places = listed(extract.save(tmp_path / "c.osm.pbf"))
    assert list(only("weight", places).values()) == [2, 20, 10, 8, 12, 16]
    assert set(only("kind", places).values()) == {"home"}


def test_an_untyped_building_takes_the_use_of_the_smallest_area_round_it(extract, tmp_path):
    extract.square(0, 0, 1000, landuse="residential")
    extract.square(300, 0, 100, landuse="industrial")
    extract.square(-300, 0, 100, landuse="cemetery")
    school = extract.square(0, 300, 100, amenity="school")
    spots = [(0, 0, 20), (300, 0, 20), (2000, 0, 20), (-300, 0, 20), (0, 300, 20), (50, 0, 3)]
    home, works, unzoned, *_ = (extract.square(*spot, building="yes") for spot in spots)
    assert only("kind", listed(extract.save(tmp_path / "c.osm.pbf"))) == {
        f"way/{school}": "school",
        f"way/{home}": "home",
        f"way/{works}": "work",
        f"way/{unzoned}": "home",
    }


def test_land_with_no_mapped_buildings_is_cut_into_plots(extract, tmp_path):
    extract.square(0, 0, 290, landuse="residential")
    places = listed(extract.save(tmp_path / "c.osm.pbf"))
    assert len(set(only("at", places).values())) == 9
    assert sum(only("weight", places).values()) == pytest.approx(290**2 * 0.3 / 200, rel=0.01)


def test_a_place_mapped_twice_is_one_place_with_its_jobs(extract, tmp_path):
    grounds = extract.square(0, 0, 200, amenity="school", name="Alto")
    extract.node(10, 10, amenity="school", name="ALTO")
    extract.square(50, 50, 20, building="school")
    extract.square(500, 0, 30, amenity="restaurant")
    tenants = [extract.node(500 + x, 0, amenity="restaurant", name=name) for x, name in enumerate("AB")]
    places = listed(extract.save(tmp_path / "c.osm.pbf"))
    assert set(only("kind", places)) == {f"way/{grounds}", *(f"node/{tenant}" for tenant in tenants)}
    assert places[f"way/{grounds}#staff"] == {"kind": "work", "weight": 4, "at": (0, 0), "name": "Alto"}


def test_elements_that_the_extract_cuts_are_kept_where_they_can_be_placed(extract, tmp_path):
    cut = extract.way([extract.node(0, 0), extract.node(20, 0), 999], amenity="cafe")
    extract.way([998, 999], amenity="cafe")
    ring = extract.multipolygon(
        [997, extract.way([extract.node(90, 0), extract.node(110, 0)])], leisure="park"
    )
    extract.multipolygon([996], leisure="park")
    path = extract.save(tmp_path / "c.osm.pbf")
    assert only("at", listed(path)) == {f"way/{cut}": (10, 0), f"relation/{ring}": (100, 0)}
    assert City.load(path).places.skipped == {"no coordinates": 2}


def test_a_mapping_can_add_tags_and_a_box_clips(extract, tmp_path):
    station = extract.node(0, 0, railway="station")
    extract.node(5000, 0, railway="station")
    extract.node(10, 0, railway="signal")
    path = extract.save(tmp_path / "c.osm.pbf")
    places = listed(path, mapping={"railway=station": "errands"}, bbox=(9.99, -0.01, 10.01, 0.01))
    assert only("kind", places) == {f"node/{station}": "errands"}
    with pytest.raises(InputError, match="no buildings, shops or other places"):
        City.load(path)


def test_overlapping_extracts_in_a_folder_are_one_city(extract, tmp_path):
    extract.node(0, 0, office="company")
    extract.save(tmp_path / "west.osm.pbf")
    extract.node(100, 0, office="company")
    extract.save(tmp_path / "east.osm.pbf")
    assert list(listed(tmp_path)) == ["node/1", "node/2"]


def test_ways_may_come_before_their_nodes_as_from_overpass(extract, tmp_path):
    house = extract.square(0, 0, 20, building="house")
    path = tmp_path / "export.osm"
    with osmium.SimpleWriter(str(path)) as writer:
        for element in (*extract.ways, *extract.nodes):
            writer.add(element)
    assert only("weight", listed(path)) == {f"way/{house}": 3}


def test_a_cut_off_or_absent_extract_is_refused(extract, tmp_path):
    extract.square(0, 0, 20, building="house")
    path = extract.save(tmp_path / "c.osm.pbf")
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(InputError, match=r"c\.osm\.pbf: cut off"):
        City.load(path)
    with pytest.raises(InputError, match="no such file"):
        City.load(tmp_path / "absent.osm.pbf")


def test_real_areas_measure_as_libosmium_and_shapely_have_them(real_data):
    path = real_data / "places/las_palmas.osm.pbf"
    found = {}
    for batch in osm_features.read_features(path, ["leisure"]):
        found |= zip(
            batch.ids.to_pylist(), zip(batch.lon, batch.lat, batch.area_m2, strict=True), strict=True
        )
    areas = osmium.FileProcessor(path).with_areas(osmium.filter.KeyFilter("leisure"))
    compared = 0
    for area in areas.with_filter(osmium.filter.KeyFilter("leisure")):
        if area.is_area() and area.num_rings()[0]:
            shape = shapely.from_wkb(osmium.geom.WKBFactory().create_multipolygon(area))
            lon, lat, area_m2 = found[f"{'way' if area.from_way() else 'relation'}/{area.orig_id()}"]
            if area.from_way():
                assert (lon, lat) == pytest.approx(shape.centroid.coords[0], abs=1e-7)
            assert area_m2 == pytest.approx(shape.area / DEGREES_PER_M**2 * np.cos(np.radians(lat)), rel=1e-3)
            compared += 1
    assert compared > 1000


def test_a_real_city_has_its_homes_and_jobs_spread_widely(real_data):
    city = City.load(
        real_data / "places/las_palmas.osm.pbf", boundary=real_data / "places/las_palmas_boundary.geojson"
    )
    for kind in ("home", "work"):
        weights = np.sort(city.places.weight[city.rows_of(kind)])
        assert weights[-10:].sum() < 0.12 * weights.sum()
    assert all(len(city.rows_of(kind)) > 100 for kind in city.intentions.place_kinds)
