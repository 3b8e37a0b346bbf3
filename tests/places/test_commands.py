"""A city's file, from the command line to the run."""

import json
import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
import shapely

import copb
from copb.cli.main import main
from copb.places import osm
from copb.tables import geojson
from tests.places.test_reading import WORSHIP, kinds, of_categories, written
from tests.runs.checks import assert_days_are_possible, frame_of

WORDS = ["house", "office", "cafe", "bakery", "gym", "park", "pub", "clinic", "bank", "school", "mosque"]


def town(lon=13.4, lat=52.5):
    offsets = np.random.default_rng(0).uniform(-0.02, 0.02, (2, 5 * len(WORDS))).round(5)
    ids = [f"{number:03}" for number in range(offsets.shape[1])]
    return pa.table({"poi_id": ids, "category": WORDS * 5, "lon": lon + offsets[0], "lat": lat + offsets[1]})


@pytest.fixture
def city_file(tmp_path):
    pyarrow.csv.write_csv(town(), tmp_path / "town.csv")
    return tmp_path / "town.csv"


def test_every_format_gives_the_same_stays(tmp_path, city_file):
    places = town()
    points = shapely.points(places["lon"], places["lat"])
    properties = places.select(["poi_id", "category"])
    features = [
        {"type": "Feature", "properties": row, "geometry": point.__geo_interface__}
        for row, point in zip(properties.to_pylist(), points, strict=True)
    ]
    written(tmp_path, "town.geojson", json.dumps({"type": "FeatureCollection", "features": features}))
    pq.write_table(properties.append_column("geometry", [shapely.to_wkb(points)]), tmp_path / "town.parquet")
    pyarrow.feather.write_feather(places, tmp_path / "town.arrow")
    (tmp_path / "parts").mkdir()
    for number, part in enumerate([places[:20], places[20:]]):
        pq.write_table(part, tmp_path / "parts" / f"{number}.parquet")

    def stays(city):
        return copb.stream(city=city, people=30, seed=1).read_all().to_pylist()

    expected = stays(places)
    files = [tmp_path / name for name in ("town.geojson", "town.parquet", "town.arrow", "parts")]
    for source in (city_file, *files, places.to_pandas()):
        assert stays(source) == expected, source


def test_a_users_intention_is_planned_and_visited_at_its_own_places(tmp_path, city_file):
    own, run = written(tmp_path, "own.toml", WORSHIP + "share = 0.5\n"), tmp_path / "run"
    options = ["--city", city_file, "--intentions", own, "--people", 400, "--out", run]
    assert main(["generate", *map(str, options)]) == 0
    assert_days_are_possible(run, copb.City.load(city_file, intentions=own))
    counts = frame_of(run).intention.value_counts()
    assert counts["worship"] / (counts["worship"] + counts["leisure"]) == pytest.approx(0.5, abs=0.12)


def test_inspect_follows_the_options_that_generate_takes(tmp_path, city_file, capsys):
    own = written(tmp_path, "own.toml", WORSHIP)
    mapping = written(tmp_path, "m.csv", "category,intention\npub,worship\nhouse,ignore\n")
    options = ["--intentions", own, "--mapping", mapping, "--bbox", "13,52,14,53"]
    assert main(["inspect", *map(str, [city_file, *options])]) == 0
    lines = {line.strip() for line in capsys.readouterr().out.splitlines()}
    assert {"10 worship", "0 leisure", "0 home", "5 left out by the mapping"} <= lines
    assert any(line.startswith("With no homes") for line in lines)


def test_inspect_lists_a_file_that_nothing_maps(tmp_path, capsys):
    path = written(tmp_path, "c.csv", "category,lon,lat\n药店,116.4,39.9\n药店,116.5,39.9\n,116.6,39.9\n")
    assert main(["inspect", str(path)]) == 0
    lines = [line.strip() for line in capsys.readouterr().out.splitlines()]
    assert lines[lines.index("Unmapped, and so never visited: 3") + 1 :][:2] == ["2 '药店'", "1 (none)"]


def test_a_border_given_as_the_city_is_refused_in_one_line(tmp_path, capsys):
    path = written(tmp_path, "border.geojson", shapely.to_geojson(shapely.box(13, 52, 14, 53)))
    assert main(["inspect", str(path)]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "no category column" in line
    assert "--boundary" in line


@pytest.mark.parametrize(("lon", "lat", "zone"), [(13.4, 52.5, "Berlin"), (-74.0, 40.7, "New_York")])
def test_a_city_that_a_swap_puts_at_sea_or_on_the_ice_is_refused(lon, lat, zone):
    with pytest.raises(copb.InputError, match=f"{zone} with longitude and latitude swapped"):
        copb.stream(city=town(lat, lon), people=5).read_all()
    assert len(copb.stream(city=town(lat, lon), people=5, timezone="UTC").read_all())


@pytest.mark.parametrize(
    ("module", "limit", "name", "fix"),
    [
        (osm, "MAX_OSM_BYTES", "big.osm.pbf", "osmium extract"),
        (geojson, "MAX_GEOJSON_BYTES", "big.geojson", "GeoParquet"),
    ],
)
def test_a_file_over_its_limit_is_refused_unread(tmp_path, monkeypatch, module, limit, name, fix):
    monkeypatch.setattr(module, limit, 5)
    with pytest.raises(copb.InputError, match=fix):
        copb.City.load(written(tmp_path, name, "not what its name says"))


def test_the_manuals_example_files_are_read(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "city.md").read_text("utf-8")
    blocks = re.findall(r"```(csv|toml)\n(.*?)```", manual, re.DOTALL)
    places, *mappings, own = (written(tmp_path, f"{n}.{kind}", text) for n, (kind, text) in enumerate(blocks))
    assert copb.City.load(places).places.poi_id.to_pylist() == ["001", "002", "003"]
    words = ["药店", "shop=bakery", "tourism=hotel", "mosque"]
    for mapping in mappings:
        city = of_categories(*words, mapping=mapping, intentions=own)
        assert kinds(city) == ["medical", "eat", "worship"]
        assert city.places.weight.tolist() == [1, 2, 1]
