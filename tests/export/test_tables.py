import gzip
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Transformer

from copb.errors import InputError
from copb.export.clock import Clock, first_midnight_s
from copb.export.sorting import in_order
from tests.export.runs import FORMULA, HOME, MARKUP, ODD_ID, by_hand
from tests.people.helpers import strips


def read_csv(path):
    return pd.read_csv(path, dtype=dict.fromkeys(["person_id", "origin", "destination"], str))


def test_a_stay_across_midnight_is_one_stay(small, exported):
    stays = pq.read_table(exported(small, "parquet")).to_pandas()
    found = [(row.person_id, f"{row.start:%d %H:%M}", f"{row.end:%d %H:%M}") for row in stays.itertuples()]
    assert found == [
        ("007", "29 00:00", "29 08:00"),
        ("007", "29 08:00", "29 09:00"),
        ("007", "29 09:20", "29 20:00"),
        ("007", "29 20:10", "30 02:10"),
        ("007", "30 02:40", "31 00:00"),
        ("idle", "29 00:00", "30 00:00"),
        ("idle", "30 00:00", "31 00:00"),
        (ODD_ID, "29 00:00", "29 07:00"),
        (ODD_ID, "29 07:30", "29 16:00"),
        (ODD_ID, "29 16:30", "31 00:00"),
    ]
    assert list(stays.place_name.dropna()) == [MARKUP, FORMULA, MARKUP]


def test_joining_loses_no_time_and_leaves_no_spike_at_midnight(town, exported):
    def hours_by_intention(stays):
        return (
            (stays.end - stays.start).groupby([stays.person_id, stays.intention.astype(str)]).sum().to_dict()
        )

    stays = pd.read_csv(exported(town, "csv"), parse_dates=["start", "end"])
    assert hours_by_intention(stays) == hours_by_intention(town.table().to_pandas())
    assert (stays.start == stays.start.dt.normalize()).sum() < 60 + 12


@pytest.mark.parametrize(("format", "column"), [("csv", "place_name"), ("trips", "destination_place_name")])
def test_names_stay_text_in_a_spreadsheet(small, exported, format, column):
    rows = read_csv(exported(small, format))
    assert set(rows[column].dropna()) == {MARKUP, f"'{FORMULA}"}
    assert {"007", ODD_ID} <= set(rows.person_id)


def test_only_ids_that_would_run_as_formulas_are_marked(tmp_path, exported):
    ids = ["-5", "+34", "@x", "-2+3", " =1", "a=b"]
    run = by_hand(tmp_path / "run", [(person, "29 00:00", "31 00:00", "home", HOME, None) for person in ids])
    assert list(read_csv(exported(run, "csv")).person_id) == ["-5", "+34", "'@x", "'-2+3", "' =1", "a=b"]


def test_trips_join_the_places_either_side(small, exported):
    trips = read_csv(exported(small, "trips"))
    columns = [
        "person_id",
        "departure",
        "arrival",
        "origin_purpose",
        "purpose",
        "mode",
        "origin_lon",
        "destination_lon",
    ]
    assert trips[columns].to_numpy().tolist()[:3] == [
        ["007", "2025-03-29 09:00:00", "2025-03-29 09:20:00", "home", "work", "car", 13.40, 13.42],
        ["007", "2025-03-29 20:00:00", "2025-03-29 20:10:00", "work", "leisure", "walk", 13.42, 13.41],
        ["007", "2025-03-30 02:10:00", "2025-03-30 02:40:00", "leisure", "home", "bike", 13.41, 13.40],
    ]
    assert list(trips.person_id[3:]) == [ODD_ID] * 2


def test_the_files_name_chooses_parquet_or_compression(town, exported):
    assert (
        gzip.decompress(exported(town, "trips", "trips.csv.gz").read_bytes())
        == exported(town, "trips").read_bytes()
    )
    trip_count = len(town.table()["mode"].drop_null())
    assert pq.read_table(exported(town, "trips", "trips.parquet")).num_rows == trip_count > 100


def test_flows_between_zones_are_by_date_and_hour(small, exported, tmp_path):
    flows = read_csv(exported(small, "od", zones=strips(tmp_path, [13.39, 13.405, 13.415], id=["01", "02"])))
    assert flows.to_numpy().tolist() == [
        ["01", "outside", "2025-03-29", 7, 1],
        ["01", "outside", "2025-03-29", 9, 1],
        ["outside", "01", "2025-03-29", 16, 1],
        ["outside", "02", "2025-03-29", 20, 1],
        ["02", "01", "2025-03-30", 2, 1],
    ]


def test_zones_of_another_city_are_refused(small, exported, tmp_path):
    with pytest.raises(InputError, match=r"zones.geojson: the zones lie about 7\d\d km"):
        exported(small, "od", zones=strips(tmp_path, [2.0, 2.1]))


def test_flows_on_a_grid_count_every_trip_once(town, exported):
    trips, to_utm = (
        read_csv(exported(town, "trips")),
        Transformer.from_crs(4326, 32633, always_xy=True).transform,
    )

    def cells(table, end):
        return [
            f"E{x // 800:.0f}N{y // 800:.0f}"
            for x, y in map(to_utm, table[f"{end}_lon"], table[f"{end}_lat"])
        ]

    when = pd.to_datetime(trips.departure)
    keys = [
        pd.Series(cells(trips, "origin")),
        pd.Series(cells(trips, "destination")),
        when.dt.strftime("%F"),
        when.dt.hour,
    ]
    flows = read_csv(exported(town, "od", cell_m=800))
    wanted = trips.groupby(keys).size().to_dict()
    assert flows.set_index(["origin", "destination", "date", "hour"]).flow.to_dict() == wanted
    assert len(flows) == len(wanted)
    assert cells(flows, "origin") == list(flows.origin)


@pytest.mark.parametrize(
    ("timezone", "day"),
    [
        ("Europe/Berlin", date(2025, 3, 30)),
        ("Europe/Berlin", date(2025, 10, 26)),
        ("America/Santiago", date(2025, 9, 7)),  # midnight itself is skipped
        ("Asia/Kathmandu", date(2025, 1, 1)),
    ],
)
def test_time_never_runs_backwards_when_clocks_change(timezone, day):
    wall_s = first_midnight_s([day]) + np.arange(86_401)
    utc_s = Clock(timezone, [day]).utc_s(wall_s)
    assert (np.diff(utc_s) >= 0).all()
    wanted = pd.to_datetime(wall_s, unit="s").tz_localize(
        timezone, np.ones(len(wall_s), bool), "shift_forward"
    )
    assert np.array_equal(utc_s, wanted.as_unit("s").asi8)


@given(st.lists(st.lists(st.integers(0, 30), max_size=700), max_size=6), st.integers(1, 20_000))
def test_sorting_on_disk_orders_every_row_and_splits_no_key(tmp_path_factory, parts, held_bytes):
    tables = [
        pa.table({"key": pa.array(keys, pa.int64()), "text": pa.array(map(str, keys), pa.string())})
        for keys in parts
    ]
    ordered = list(in_order(tables, "key", tmp_path_factory.getbasetemp(), held_bytes))
    keys = sorted(key for part in parts for key in part)
    assert [int(text) for table in ordered for text in table["text"].to_pylist()] == keys
    assert sum(len(table["key"].unique()) for table in ordered) == len(set(keys))


def test_sorting_on_disk_holds_a_small_share_of_the_rows(tmp_path):
    random = np.random.default_rng(0)
    tables = (pa.table({"key": random.integers(0, 10**6, 5_000)}) for _ in range(20))
    sizes = [len(table) for table in in_order(tables, "key", tmp_path, held_bytes=40_000)]
    assert sum(sizes) == 100_000
    assert max(sizes) < 6_000
