import gzip
import json
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from copb.errors import InputError
from copb.tables import reading, table
from copb.tables.cells import ids, inferred, numbers
from copb.tables.coordinates import required_coordinates
from copb.tables.reading import read_table
from copb.tables.stays import read_stays
from copb.tables.zones import read_zones

CLEAN = "id,name,lon,lat\n007,Café,-15.431,28.112\n8,北京,-15.442,28.123\n"
ROWS = {"id": ["007", "8"], "name": ["Café", "北京"], "lon": [-15.431, -15.442], "lat": [28.112, 28.123]}
SEMICOLONS = CLEAN.replace(",", ";")


def saved(folder, content, name="table.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def understood(source):
    found = read_table(source)
    lon, lat = required_coordinates(found)
    names = found.data["name"].to_pylist()
    return {"id": ids(found, "id").to_pylist(), "name": names, "lon": list(lon), "lat": list(lat)}


def column(*cells):
    return read_table(pa.table({"cells": list(cells)})), "cells"


VARIANTS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", ", "),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "quoted decimal commas": 'id,name,lon,lat\n007,Café,"-15,431","28,112"\n8,北京,"-15,442","28,123"\n',
    "separator line": "sep=;\n" + SEMICOLONS,
    "title": "Places, as of June\n\n" + CLEAN,
    "padded title and groups": "Places,,,\nWhat,,Where,\n" + CLEAN,
    "blank rows": CLEAN.replace("\n8", "\n\n   \n,,,\n8") + "\n,,,\n",
    "units and totals": CLEAN.replace("lat\n", "lat\n,,deg,deg\n") + "Total,,-30.873,56.235\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "other headers": CLEAN.replace("id,name,lon,lat", "ID, Name ,LNG,Latitude (deg)"),
    "index column": ",id,name,lon,lat\n0,007,Café,-15.431,28.112\n1,8,北京,-15.442,28.123\n",
    "separate accents": CLEAN.replace("é", "e\u0301"),
    "full-width digits": CLEAN.replace("28.112", "２８.１１２"),
    "WKT": "id,name,WKT\n007,Café,POINT (-15.431 28.112)\n8,北京,SRID=4326;POINT(-15.442 28.123)\n",
    "0 to 360": CLEAN.replace("-15.431", "344.569").replace("-15.442", "344.558"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, variant):
    assert understood(saved(tmp_path, VARIANTS[variant])) == ROWS | {"lon": pytest.approx(ROWS["lon"])}


def test_every_container_gives_the_same_rows(tmp_path):
    rows = pa.table(ROWS)
    pq.write_table(rows, tmp_path / "no_suffix")
    pyarrow.feather.write_feather(rows, tmp_path / "t.arrow")
    pq.write_to_dataset(rows, tmp_path / "by_id", ["id"])
    (tmp_path / "by_id" / "_SUCCESS").touch()
    features = [
        {"type": "Feature", "id": row["id"], "properties": {"name": row["name"]}}
        | {"geometry": {"type": "Point", "coordinates": [row["lon"], row["lat"]]}}
        for row in rows.to_pylist()
    ]
    points = shapely.points(ROWS["lon"], ROWS["lat"])
    sources = [
        *(tmp_path / name for name in ("no_suffix", "t.arrow", "by_id")),
        saved(tmp_path, gzip.compress(CLEAN.encode()), "t.csv.gz"),
        saved(tmp_path, json.dumps({"type": "FeatureCollection", "features": features}), "t.geojson"),
        saved(tmp_path, "\n".join(map(json.dumps, features)), "t.geojsonl"),
        rows,
        pd.DataFrame(ROWS).set_index("id"),
        rows.select(["id", "name"]).append_column("geometry", [shapely.to_wkb(points)]),
        rows.select(["id", "name"]).append_column("geometry", [shapely.to_wkb(points, byte_order=0)]),
        rows.select(["id", "name"]).append_column(
            "geometry", pa.StructArray.from_arrays([ROWS["lon"], ROWS["lat"]], ["x", "y"])
        ),
    ]
    for source in sources:
        assert understood(source) == ROWS, source


def test_a_declared_projection_is_undone():
    geo = {"primary_column": "shape", "columns": {"shape": {"crs": "EPSG:3857"}}}
    rows = pa.table({"shape": [shapely.Point(111319.49, 0).wkb]}, metadata={"geo": json.dumps(geo)})
    assert np.ravel(required_coordinates(read_table(rows))) == pytest.approx([1, 0], abs=1e-6)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("id,name,lon,lat\n", "no rows"),
        ("Title\n\n" + CLEAN + "\n9,Bar,abc,28\n", "row 7: lon is 'abc', which is not a number"),
        (CLEAN + "9,Ba", "row 4: 2 cells where the header has 4 .* cut off"),
        (CLEAN + "9,A,-15.4,28.111\n10,B,-15.4,2", "row 5: the file looks cut off"),
        (CLEAN + "9,Bar, Grill,-15.4,28.1\n", "row 4: 5 cells .* quotes"),
        ('lon,lat,name\n1,2,"Joe\n3,4,Ann\n', "row 2: a quotation mark is never closed"),
        (CLEAN + "9,Bar,39.9,116.4\n", "row 4: .* swapped"),
        (CLEAN + "9,Bar,457000,3110000\n", "row 4: .* projected"),
        ("id,name,lon\n1,a,2\n", "no lat column"),
        ("id,name,lon,LON,lat\n1,a,2,3,4\n", "two different columns are called 'lon'"),
        ("id,name,wkt\n1,a,POINT (1\n", "row 2: wkt is .* not a geometry"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (b"id,name,lon,lat\n" + b"1,a,2,3\n" * 20_000 + b"1,Caf\xe9,2,3\n", "not UTF-8"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_a_wrong_file_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=f"table.csv.*{cause}"):
        understood(saved(tmp_path, content))


def test_cut_off_and_foreign_files_are_refused_by_name(tmp_path):
    pq.write_table(pa.table(ROWS), tmp_path / "whole.parquet")
    for name, content, cause in [
        ("t.parquet", (tmp_path / "whole.parquet").read_bytes()[:-30], "cut off"),
        ("t.csv.gz", gzip.compress(CLEAN.encode() * 50)[:-30], "cut off"),
        ("t.geojson", '{"type": "FeatureCollection", "features": [', "cut off"),
        ("t.xlsx", b"PK", "CSV UTF-8"),
    ]:
        with pytest.raises(InputError, match=f"{name}.*{cause}"):
            read_table(saved(tmp_path, content, name))
    with pytest.raises(InputError, match="no such file"):
        read_table(tmp_path / "absent.csv")


def test_a_folder_names_the_part_at_fault(tmp_path):
    saved(tmp_path, CLEAN, "a.csv")
    saved(tmp_path, CLEAN.replace("28.123", "north"), "b.csv")
    with pytest.raises(InputError, match=r"b\.csv, row 3"):
        understood(tmp_path)
    saved(tmp_path, "age\n30\n", "c.csv")
    with pytest.raises(InputError, match="parts of one table"):
        read_table(tmp_path)


def test_size_limits_are_enforced(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "MAX_ROWS", 1)
    with pytest.raises(InputError, match="more than 1 rows"):
        read_table(saved(tmp_path, CLEAN))
    monkeypatch.setattr(reading, "MAX_FILE_BYTES", 1)
    with pytest.raises(InputError, match="save it as Parquet"):
        read_table(saved(tmp_path, CLEAN))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "12"], [1234.5, 12]),
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1,234", "1,000,000"], [1234, 1e6]),
        (["1\u00a0234,5", "n/a", "1e3"], [1234.5, np.nan, 1000]),
    ],
)
def test_the_column_settles_what_a_comma_means(cells, expected):
    np.testing.assert_equal(numbers(*column(*cells)), expected)


def test_a_comma_that_could_mean_either_is_refused():
    with pytest.raises(InputError, match="row 2: cells is '1,234', whose comma could mark"):
        numbers(*column("12", "1,234"))


@given(st.lists(st.from_regex(r"-?\d{1,22}|[a-z]{1,3}", fullmatch=True), min_size=1))
def test_ids_keep_their_values(cells):
    assert list(map(str, ids(*column(*cells)).to_pylist())) == cells


@pytest.mark.parametrize("last", ["007", "0x1f", "+7", "7.5", "a", "9" * 20])
def test_one_late_id_that_is_no_plain_number_keeps_all_as_text(last):
    cells = [*map(str, range(150)), last]
    assert ids(*column(*cells)).to_pylist() == cells


@pytest.mark.parametrize("cells", [["1", "20"], ["1.0", "20.0"], [1.0, 20.0], [np.int16(1), np.int16(20)]])
def test_whole_numbers_are_integer_ids(cells):
    assert ids(*column(*cells)) == pa.array([1, 20], pa.int64())


def test_columns_of_unknown_meaning_keep_codes_and_merge_spellings():
    assert inferred(*column("34", "NA")).to_pylist() == [34, None]
    assert inferred(*column("01234", "90210")).to_pylist() == ["01234", "90210"]
    assert inferred(*column("FEMALE.", "Female", "Female", "<25", ">25")).to_pylist() == [
        *["Female"] * 3,
        *["<25", ">25"],
    ]


def stay_starting(start, timezone=None, **more):
    stays = pa.table({"User ID": [1], "start": [start], "end": ["2030-01-01 00:00"]} | more)
    return read_stays(stays, timezone)["start"][0].as_py()


@pytest.mark.parametrize(
    "start",
    [
        "2024-06-25T14:30",
        "2024-06-25 14:30:00.250",
        "2024-06-25T14:30:00+08:00",
        "2024-06-25T06:30:00Z",
        "25/06/2024 14:30",
        "6/25/2024 2:30:00 PM",
        "25.06.2024 14:30",
        "25 Jun 2024 14:30",
        "2024-06-24 38:30:00",
        45468 + 14.5 / 24,
        1719297000,
        pd.Timestamp("2024-06-25 06:30", tz="UTC"),
        pd.Timestamp("2024-06-25 14:30:00.5", tz="Asia/Shanghai"),
    ],
)
def test_times_become_the_local_wall_clock(start):
    assert stay_starting(start, lon=[116.4], lat=[39.9]) == datetime(2024, 6, 25, 14, 30)


def test_a_given_timezone_moves_times_that_have_an_offset():
    assert stay_starting("2024-06-25T14:30-03:30", "Europe/Madrid") == datetime(2024, 6, 25, 20)
    assert stay_starting("2024-06-25T14:30", "Europe/Madrid") == datetime(2024, 6, 25, 14, 30)


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        ("05/06/2024 08:00", "day first or month first"),
        ("2024-02-30 08:00", "not a date and time"),
        ("08:00", "not a date and time"),
        (480, "not a date and time"),
        ("2024-06-25T06:30:00Z", "UTC .* --timezone"),
        ("2031-01-01 00:00", "ends .* before it starts"),
        ("", "every stay needs one"),
    ],
)
def test_unclear_times_are_refused(start, cause):
    with pytest.raises(InputError, match=cause):
        stay_starting(start)


def test_stays_are_sorted_stably_and_otherwise_left_alone(tmp_path):
    rows = ["2,T09:00,T10:00,Eat", "1,T09:00,T09:00,shop", "1,T09:00,T11:00, WORK", "1,T08:00,T09:30,"]
    text = "\n".join(["person_id,start,end,purpose", *(row.replace("T", "2024-06-05T") for row in rows)])
    stays = read_stays(saved(tmp_path, text))
    assert stays["person_id"].to_pylist() == [1, 1, 1, 2]
    assert stays["intention"].to_pylist() == [None, "shop", "work", "eat"]


def test_zones_locate_points_and_know_their_ids():
    ring = shapely.box(0, 0, 3, 3).difference(shapely.box(1, 1, 2, 2))
    zones = read_zones(pa.table({"Zone ID": ["01", "02"], "wkt": [ring.wkt, shapely.box(3, 0, 4, 3).wkt]}))
    assert zones.ids.to_pylist() == ["01", "02"]
    lon = np.array([0.5, 1.5, 3, 3.5, 9, np.nan])
    assert zones.locate(lon, np.full(6, 1.5)).tolist() == [0, -1, 0, 1, -1, -1]
    with pytest.raises(InputError, match="row 1: the geometry is not a polygon"):
        read_zones(pa.table({"wkt": ["POINT (1 2)"]}))
    with pytest.raises(InputError, match="projected"):
        read_zones(pa.table({"wkt": [shapely.box(4e5, 3e6, 5e5, 4e6).wkt]}))


def test_stays_pasted_twice_count_once_and_na_is_no_place(tmp_path):
    header = "person_id,start,end,poi_id\n"
    rows = "1,2024-06-05 08:00,2024-06-05 08:00,4\n1,2024-06-05 08:00,2024-06-05 09:00,NA\n"
    (tmp_path / "stays.csv").write_text(header + rows * 2)
    assert read_stays(tmp_path / "stays.csv")["poi_id"].to_pylist() == [4, None]
