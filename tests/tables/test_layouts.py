import gzip
from datetime import datetime

import pyarrow as pa
import pytest

from copb.errors import InputError
from copb.tables.cells import inferred, numbers
from copb.tables.reading import read_table
from copb.tables.stays import read_stays
from tests.tables.test_reading import CLEAN, ROWS, saved, understood

PEOPLE = "age,gender\n34,female\n8,male\n"


@pytest.mark.parametrize(
    ("text", "skipped"),
    [
        ("Source,census\nYear,spring\n\n" + PEOPLE, {}),
        (PEOPLE + "\nBy the council, in June, 2024\nAll rights reserved\n", {"notes below the table": 2}),
        (PEOPLE + ",\nMade in June,\n", {"notes below the table": 1}),
        (PEOPLE + "Total,2\nSource: census\n", {"notes below the table": 1, "row of totals": 1}),
        (PEOPLE.replace("\n8", "\n\ufeffage,gender\n8"), {"repeated headers": 1}),
    ],
)
def test_titles_notes_and_repeated_headers_are_not_rows(tmp_path, text, skipped):
    table = read_table(saved(tmp_path, text))
    assert table.data.to_pydict() == {"age": ["34", "8"], "gender": ["female", "male"]}
    assert table.skipped == skipped


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("My survey\n\nage\n34\n", {"age": ["34"]}),
        ("employed\nemployed\nretired\n", {"employed": ["employed", "retired"]}),
        ("job,age\nnurse,34\nbus driver,\n", {"job": ["nurse", "bus driver"], "age": ["34", None]}),
        ("job,sex\nnurse,f\n\ncook,m\n", {"job": ["nurse", "cook"], "sex": ["f", "m"]}),
        ("zone,2020\nnorth,7\n", {"zone": ["north"], "2020": ["7"]}),
    ],
)
def test_rows_that_only_resemble_them_are_kept(tmp_path, text, columns):
    assert read_table(saved(tmp_path, text)).data.to_pydict() == columns


@pytest.mark.parametrize("text", ["34,female\n8,male\n71,female\n", "cafe,-15.431,28.112\npub,-15.4,28.1\n"])
def test_a_file_with_no_header_is_refused(tmp_path, text):
    with pytest.raises(InputError, match=r"row 1: .* looks like data"):
        read_table(saved(tmp_path, text))


@pytest.mark.parametrize(
    "text",
    [
        'income,lon\n"52,000",13.4051\n900,13.4\n',
        'income,lon\n"$52,000",13.4051\n$900,13.4\n',
        "income;lon\n52.000;13,4051\n900;13,4\n",
        "income;lon\n52.000 €;13,4051\n900 €;13,4\n",
        "income;lon\n52\u00a0000;13\n900;13\n",
    ],
)
def test_the_rest_of_the_file_settles_what_marks_thousands(tmp_path, text):
    assert inferred(read_table(saved(tmp_path, text)), "income") == pa.array([52_000, 900])


def test_a_point_is_in_doubt_only_among_semicolons_and_whole_numbers(tmp_path):
    def counts(text):
        return numbers(read_table(saved(tmp_path, text)), "count").tolist()

    with pytest.raises(InputError, match=r"row 2: count is '3\.000', whose point could mark thousands"):
        counts("zone;count\na;3.000\nb;500\n")
    assert counts("zone;count\na;3.000\nb;1.500.000\n") == [3000, 1_500_000]
    assert counts("lon;count\n13.4051;3.125\n13.4;500\n") == [3.125, 500]
    assert counts("zone,count\na,3.125\nb,500\n") == [3.125, 500]


@pytest.mark.parametrize(
    "headers", ["POINT_X,POINT_Y", "location.lng,location.lat", "lon_dd,lat_dd", "经度,纬度"]
)
def test_coordinates_go_by_many_names(tmp_path, headers):
    assert understood(saved(tmp_path, CLEAN.replace("lon,lat", headers))) == ROWS


def test_row_numbers_called_x_are_no_longitudes(tmp_path):
    text = "X,id,name,poi_lon,poi_lat\n1,007,Café,-15.431,28.112\n2,8,北京,-15.442,28.123\n"
    assert understood(saved(tmp_path, gzip.compress(text.encode()), "T.CSV.GZ")) == ROWS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ('[{"lon": 1, "lat": 2}]', "JSON, but not GeoJSON"),
        ('{"type": "Feature"}\n{"type": "Feature"}\n', "must end in .geojsonl"),
        ('{"type": "Feature", "id": "Café"}'.encode("cp1252"), "not UTF-8"),
    ],
)
def test_wrong_json_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read_table(saved(tmp_path, content, "t.json"))


def test_a_diary_with_a_date_column_may_run_past_midnight(tmp_path):
    rows = ["1,2024-06-05,00:00,8:30", "1,2024-06-05,22:00,01:15", "2,2024-06-05,00:00,00:00"]
    stays = read_stays(saved(tmp_path, "\n".join(["person_id,date,start,end", *rows])))
    assert stays["start"][1].as_py() == datetime(2024, 6, 5, 22)
    assert list(map(str, stays["end"])) == [
        "2024-06-05 08:30:00",
        "2024-06-06 01:15:00",
        "2024-06-06 00:00:00",
    ]
    with pytest.raises(InputError, match="before it starts"):
        read_stays(saved(tmp_path, "person_id,date,start,end\n1,2024-06-05,17:00,09:00\n"))


def test_stays_with_dates_alone_are_refused():
    with pytest.raises(InputError, match="dates but no times"):
        read_stays(pa.table({"person_id": [1], "start": ["2024-06-05"], "end": ["2024-06-05"]}))


def test_utc_among_other_offsets_is_moved_to_the_local_zone():
    times = ["2024-01-05T08:00:00Z", "2024-01-05T10:00:00+01:00"]
    stays = {"person_id": [1, 1], "start": times, "end": times}
    in_paris = read_stays(pa.table(stays | {"lon": [2.35, 0], "lat": [48.85, 0]}))
    assert [time.hour for time in in_paris["start"].to_pylist()] == [9, 10]
    assert in_paris["lon"].to_pylist() == [2.35, None]
    assert [time.hour for time in read_stays(pa.table(stays))["start"].to_pylist()] == [8, 10]


@pytest.mark.parametrize("per_second", [10**3, 10**6, 10**9])
def test_unix_time_is_read_in_any_unit(per_second):
    times = [1_717_575_301 * per_second]
    stays = read_stays(pa.table({"person_id": [1], "start": times, "end": times}), "Europe/Madrid")
    assert stays["start"][0].as_py() == datetime(2024, 6, 5, 10, 15, 1)
