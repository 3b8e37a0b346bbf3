import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from copb import City, InputError
from copb.cli.main import main
from copb.intentions import load_intentions
from copb.places.inspection import inspect
from copb.places.nearness import require_near
from copb.places.repeats import repeated_ids

WORSHIP = '[worship]\ndescription = "go to a service"\ncategories = ["Mosque", "amenity=place_of_worship"]\n'


def in_a_row(count, **columns):
    """Places 0.01 degrees apart, from west to east."""
    return pa.table({"lon": 10 + 0.01 * np.arange(count), "lat": np.full(count, 50.0)} | columns)


def of_categories(*categories, **options):
    return City.load(in_a_row(len(categories), category=list(categories)), **options)


def kinds(city):
    return [[*city.intentions.place_kinds, None][kind] for kind in city.places.kind]


def written(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


def test_words_tags_and_paths_map_in_any_spelling():
    expected = {
        "errands": "errands",
        "School": "school",
        "sleep": "home",
        " RESIDENTIAL ": "home",
        "office": "work",
        "Thai Restaurants": "eat",
        "Amenity=Cafe": "eat",
        "shop=coffee": "shop",
        "shop=hairdresser": "errands",
        "fitness_centre": "sports",
        "Dining and Drinking > Bar > Speakeasy": "leisure",
        "zzz;hospital": "medical",
        "driving school": "leisure",
        "motor home": None,
        "zzz": None,
        "": None,
        None: None,
    }
    city = of_categories(*expected)
    assert dict(zip(expected, kinds(city), strict=True)) == expected
    assert city.places.weight is None
    assert city.places.poi_id.to_pylist() == list(range(len(expected)))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("m.csv", "Category;Intention;Weight\nCafe;leisure;2,5\n药店;medical;\nbank;ignore;\n"),
        ("m.toml", 'leisure = ["Cafe"]\nmedical = ["药店"]\nignore = ["bank"]\n[weights]\ncafe = 2.5\n'),
    ],
)
def test_a_users_mapping_overrides_and_extends_the_built_in_one(tmp_path, name, text):
    city = of_categories("amenity=cafe", "药店", "bank", "restaurant", mapping=written(tmp_path, name, text))
    assert kinds(city) == ["leisure", "medical", "eat"]
    assert city.places.weight.tolist() == [2.5, 1, 1]
    assert city.places.skipped == {"left out by the mapping": 1}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("category,intention\nzzz,eat\n", "no rule matches a category .* 'cafe'"),
        ("category,intention\ncafe,dine\n", "row 2: unknown intention 'dine'"),
        ("category,intention\ncafe,eat\nCafe,shop\n", "row 3: 'Cafe' is already mapped to eat"),
        ("category,intention,weight\ncafe,eat,-1\n", "above 0"),
    ],
)
def test_a_wrong_mapping_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        of_categories("cafe", mapping=written(tmp_path, "m.csv", text))


def test_a_users_intention_takes_its_places(tmp_path):
    own = written(tmp_path, "i.toml", WORSHIP)
    city = of_categories("mosque", "amenity=place_of_worship", "worship", "church", "school", intentions=own)
    assert kinds(city) == ["worship", "worship", "worship", "leisure", "school"]
    assert set(city.sample("worship", np.full(200, 10.0), np.full(200, 50.0))["poi_id"].to_pylist()) <= {
        0,
        1,
        2,
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[worship", "not valid TOML"),
        ("", "from 1 to 20"),
        (WORSHIP.replace("[worship]", "[eat]"), "name is taken"),
        (WORSHIP.replace("[worship]", '["a b"]'), "a name is"),
        (WORSHIP + "shares = 0.1", "unknown field `shares`"),
        (WORSHIP + 'like = "sleep"', "like is 'sleep'"),
        (WORSHIP + 'share = 1\n[dance]\ndescription = "dance"', "more than 1"),
    ],
)
def test_wrong_intentions_are_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"i.toml.*{cause}"):
        load_intentions(written(tmp_path, "i.toml", text))


def test_both_overture_schemas_are_read_without_closed_places_or_homes(tmp_path):
    paths = [["food_and_drink", "zzz"], ["health_care", "hospital"], ["shopping"], ["zzz", "apartment"], None]
    leaves = ["pizza_restaurant", "hospital", "shopping", "apartments", None]
    common = {
        "id": list("abcde"),
        "names": [{"primary": name, "common": "other"} for name in "ABCDE"],
        "geometry": [shapely.Point(10, 50 + i).wkb for i in range(5)],
        "type": ["place"] * 5,
    }
    newer = {
        "taxonomy": [path and {"primary": path[-1], "hierarchy": path} for path in paths],
        "operating_status": ["open", None, "permanently_closed", "open", "open"],
    }
    older = {"categories": [{"primary": leaf} for leaf in leaves], "confidence": [0.9, 0.5, 0, 0.9, 0.9]}
    for columns in (newer, older):
        pq.write_table(pa.table(common | columns), tmp_path / "overture.parquet")
        city = City.load(tmp_path / "overture.parquet")
        assert kinds(city) == ["eat", "medical", None]
        assert city.places.name.to_pylist() == ["A", "B", "E"]
        assert city.places.weight.tolist() == [1, 10, 1]
        assert city.places.skipped == {"closed": 1, "left out by the mapping": 1}


def test_foursquare_is_read_from_parquet_and_from_csv(tmp_path):
    labels = [
        ["Dining and Drinking > Cafe, Coffee, and Tea House", "Retail"],
        ["Business and Professional Services > Financial Service > Banking and Finance > ATM"],
        ["Retail > Bookstore"],
        ["Community and Government > Residential Building > Apartment or Condo"],
        [],
    ]
    frame = pd.DataFrame({"fsq_place_id": list("abcde"), "latitude": 50.0, "longitude": np.arange(5.0)})
    frame = frame.assign(fsq_category_labels=labels, date_closed=[None, None, "2020-01-01", None, None])
    frame.to_parquet(tmp_path / "f.parquet")
    frame.to_csv(tmp_path / "f.csv")
    for source in (frame, tmp_path / "f.parquet", tmp_path / "f.csv"):
        city = City.load(source)
        assert kinds(city) == ["eat", "errands", None]
        assert city.places.poi_id.to_pylist() == ["a", "b", "e"]


def test_columns_of_osm_tags_serve_as_categories():
    assert kinds(City.load(in_a_row(2, amenity=["cafe", None], shop=[None, "bakery"]))) == ["eat", "shop"]


def test_dictionaries_that_differ_between_row_groups_are_merged(tmp_path):
    words = ["cafe", "office", None, "cafe", "park", "office"]
    frame = in_a_row(6, category=words).to_pandas()
    for categories in (frame, frame.astype({"category": "category"})):
        categories.to_parquet(tmp_path / "c.parquet", row_group_size=2)
        for source in (categories, tmp_path / "c.parquet"):
            assert kinds(City.load(source)) == ["eat", "work", None, "eat", "excursion", "work"]


def test_rows_that_cannot_be_places_are_counted():
    rows = {"lon": [10, None, 0, 10, 10.1], "lat": [50, 50, 0, 50, 50], "weight": [2, 1, 1, 0, None]}
    places = City.load(pa.table(rows | {"category": ["cafe"] * 5})).places
    assert places.skipped == {"no coordinates": 2, "zero weight": 1}
    assert places.weight.tolist() == [2, 1]
    assert len(City.load(pa.table({"lon": [0, 0.01], "lat": [0, 0], "category": ["cafe"] * 2}))) == 2


def test_a_place_listed_twice_is_kept_once_for_each_intention():
    rows = {"poi_id": [7, 7, 7, 8], "lon": [1, 1, 1, 2], "lat": [1] * 4}
    city = City.load(pa.table(rows | {"category": ["cafe", "restaurant", "bakery", "cafe"]}))
    assert list(zip(city.places.poi_id.to_pylist(), kinds(city), strict=True)) == [
        (7, "eat"),
        (7, "shop"),
        (8, "eat"),
    ]
    assert city.places.skipped == {"listed twice": 1}


@given(st.lists(st.text("ab", max_size=20), min_size=2) | st.lists(st.integers(-5, 30), min_size=2))
def test_repeated_ids_are_exactly_those_seen_before(values):
    kept = values[1:]
    again, first = repeated_ids(pa.array(values)[1:])
    expected = [(row, kept.index(value)) for row, value in enumerate(kept) if kept.index(value) != row]
    assert list(zip(again, first, strict=True)) == expected


@pytest.mark.parametrize(
    ("columns", "options", "cause"),
    [
        ({"colour": ["a", "b"]}, {}, "no category column among 'lon', 'lat', 'colour'"),
        ({"category": ["x1", "x2"]}, {}, "no category maps to an intention .*'x1'.* --mapping"),
        ({"category": ["bench"] * 2}, {}, r"no place is left \(left out by the mapping: 2"),
        ({"type": ["cafe"] * 2, "id": ["a", "a"]}, {}, "row 2: id is 'a', as is another place .*row 1"),
        ({"type": ["cafe"] * 2, "id": ["a", None]}, {}, "row 2: id is empty"),
        ({"type": ["cafe"] * 2, "weight": [1, -1]}, {}, "row 2: weight .* negative"),
        ({"type": ["cafe"] * 2}, {"bbox": "49,9,51,11"}, "inside --bbox; .* swapped"),
        ({"type": ["cafe"] * 2}, {"bbox": "1,1,2,2"}, "they span 10.0000,50.0000,10.0100,50.0000"),
        ({"type": ["cafe"] * 2}, {"bbox": "11,49,9,51"}, "not west,south,east,north"),
        ({"type": ["cafe"] * 2}, {"bbox": "1,2,3"}, "not four numbers"),
    ],
)
def test_a_wrong_city_is_refused_with_its_cause(columns, options, cause):
    with pytest.raises(InputError, match=cause):
        City.load(in_a_row(2, **columns), **options)


def test_a_box_or_a_boundary_clips_the_city(tmp_path):
    geometries = [shapely.box(10.005, 49, 10.025, 51), shapely.Point(10, 50)]
    features = [{"type": "Feature", "geometry": shape.__geo_interface__} for shape in geometries]
    collection = written(
        tmp_path, "a.geojson", json.dumps({"type": "FeatureCollection", "features": features})
    )
    bare = written(tmp_path, "b.geojson", shapely.to_geojson(geometries[0]))
    for option, value in [("bbox", "10.005, 49, 10.025, 51"), ("boundary", collection), ("boundary", bare)]:
        places = of_categories(*["cafe"] * 5, **{option: value}).places
        assert places.poi_id.to_pylist() == [1, 2]
        assert places.skipped == {f"outside --{option}": 3}
    fiji = pa.table({"lon": [179.9, -179.9, 170], "lat": [-17] * 3, "category": ["cafe"] * 3})
    assert len(City.load(fiji, bbox=(179, -18, -179, -16))) == 2


def test_row_groups_outside_the_box_are_not_read(tmp_path):
    rows = in_a_row(6, category=["cafe"] * 6)
    corners = pa.table([rows["lon"], rows["lat"]] * 2, ["xmin", "ymin", "xmax", "ymax"]).to_struct_array()
    pq.write_table(rows.append_column("bbox", corners), tmp_path / "c.parquet", row_group_size=2)
    places = City.load(tmp_path / "c.parquet", bbox=(10.025, 49, 10.035, 51)).places
    assert (places.lon.tolist(), places.skipped) == ([10.03], {"outside --bbox": 1})
    with pytest.raises(InputError, match="no rows in the area"):
        City.load(tmp_path / "c.parquet", bbox=(1, 1, 2, 2))


def test_points_far_from_the_city_or_swapped_are_told_apart():
    places = of_categories(*["cafe"] * 5).places
    require_near(places, np.array([10.5, np.nan, 10.1, -70]), np.array([50.2, np.nan, 50, 40]), "homes")
    with pytest.raises(InputError, match=r"homes lie about .* swapped"):
        require_near(places, np.array([50.0]), np.array([10.0]), "homes")
    with pytest.raises(InputError, match=r"about 222 km .* --city"):
        require_near(places, np.array([10.0]), np.array([52.0]), "homes")


def test_inspect_finds_what_is_wrong_with_a_file(tmp_path, capsys):
    rows = [f"Shop {i},shop,10.{i:02},50" for i in range(20)] + [f"Stall {i},yurt,10.5,50" for i in range(6)]
    rows += ["Sol,cafe,10.0002,50.0102", "SOL,cafe,10.0003,50.0103", "Adrift,cafe,10,40"]
    path = written(tmp_path, "c.csv", "\n".join(["name,category,lon,lat", *rows]))
    found = inspect(path)
    assert (found.places_by_kind["shop"], found.places_by_kind["eat"], found.unmapped) == (20, 3, {"yurt": 6})
    assert [(each.label, each.size) for each in found.duplicates + found.piles] == [
        ("Sol", 2),
        ("Stall 0", 6),
    ]
    assert [(each.label, round(each.size)) for each in found.outliers] == [("Adrift", 1112)]

    assert main(["inspect", str(path)]) == 0
    lines = [line.strip() for line in capsys.readouterr().out.splitlines()]
    suggested = written(tmp_path, "m.csv", "\n".join(lines[lines.index("category,intention") :][:2]))
    assert inspect(path, mapping=suggested).unmapped == {}


@pytest.mark.parametrize("name", ["el_salvador.parquet", "mostar.geoparquet", "mostar.geojson"])
def test_nine_in_ten_real_overture_places_have_a_rule(real_data, name):
    found = inspect(real_data / "places" / f"overture_{name}")
    with_category = found.place_count + sum(found.skipped.values()) - found.unmapped.get("", 0)
    assert sum(count for word, count in found.unmapped.items() if word) < 0.1 * with_category


@pytest.mark.parametrize(
    ("name", "cause"),
    [("foursquare_no_categories.parquet", "no category column"), ("porto_roads_only.osm.pbf", "roads")],
)
def test_real_files_that_are_no_city_are_refused(real_data, name, cause):
    with pytest.raises(InputError, match=cause):
        City.load(real_data / "places" / name)
