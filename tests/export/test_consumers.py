"""Each export, loaded by the tool that it is for."""

import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
from pyproj import Transformer

from tests.export.runs import FORMULA, MARKUP, ODD_ID


def consumer(name):
    return pytest.importorskip(name, reason=f"{name} comes with the `consumers` extra")


def trip_count(run):
    return len(run.table()["mode"].drop_null())


def test_geopandas_loads_geoparquet(town, exported):
    stays = consumer("geopandas").read_parquet(exported(town, "geoparquet"))
    assert stays.crs.equals("OGC:CRS84")
    assert list(zip(stays.geometry.x, stays.geometry.y, strict=True)) == list(
        zip(stays.lon, stays.lat, strict=True)
    )
    pd.testing.assert_frame_equal(
        pd.DataFrame(stays.drop(columns="geometry")), pd.read_parquet(exported(town, "parquet"))
    )


def test_trackintel_loads_staypoints_across_a_change_of_clocks(small, exported):
    path = exported(small, "trackintel")
    points = consumer("trackintel").read_staypoints_csv(
        path, index_col="id", crs="EPSG:4326", dtype={"user_id": str}
    )
    mine = points[points.user_id == "007"]
    local = [
        list(mine[end].dt.tz_convert("Europe/Berlin").dt.strftime("%H:%M%z"))
        for end in ("started_at", "finished_at")
    ]
    assert local == [
        ["00:00+0100", "09:20+0100", "20:10+0100", "03:00+0200"],
        ["09:00+0100", "20:00+0100", "03:00+0200", "00:00+0200"],
    ]
    assert list(mine.purpose) == ["home", "work", "leisure", "home"]
    assert (mine.geometry.x.iloc[1], mine.geometry.y.iloc[1]) == (13.42, 52.51)
    assert points.index.is_unique


def test_trackintel_sees_a_day_of_25_hours(town, exported):
    points = consumer("trackintel").read_staypoints_csv(
        exported(town, "trackintel"), index_col="id", crs="EPSG:4326"
    )
    people = points.groupby("user_id")
    assert len(points) == trip_count(town) + 60
    assert set(people.finished_at.max() - people.started_at.min()) == {pd.Timedelta(hours=73)}
    assert not (points.started_at < people.finished_at.shift()).any()


def test_fastmob_measures_the_runs_trips_from_skmob(town, exported):
    fastmob = consumer("fastmob")
    stops = pd.read_csv(exported(town, "skmob"), parse_dates=["datetime", "leaving_datetime"])
    jumps_km = fastmob.jump_lengths(fastmob.TrajDataFrame(stops), merge=True)
    assert sorted(jumps_km) == pytest.approx(
        sorted(town.table()["trip_km"].drop_null().to_pylist()), abs=0.005
    )
    assert set(stops.groupby("uid").datetime.min()) == {pd.Timestamp("2025-10-25")}


def test_matsim_tools_loads_plans_whose_times_run_past_24(small, exported):
    path = exported(small, "matsim", "plans.xml.gz")
    plans = consumer("matsim").Plans.plan_reader_dataframe(str(path))
    assert list(plans.plans.person_id) == ["007", "idle", ODD_ID]
    assert plans.persons.iloc[0].to_dict() == {
        "id": "007",
        "age": "34",
        "job & <title>": "R&D\ufffd",
        "car": "true",
    }
    activities = plans.activities.fillna("")
    assert activities[["plan_id", "type", "start_time", "end_time", "place_name"]][
        :5
    ].to_numpy().tolist() == [
        [1, "home", "", "09:00:00", ""],
        [1, "work", "09:20:00", "20:00:00", MARKUP],
        [1, "leisure", "20:10:00", "26:10:00", FORMULA],
        [1, "home", "26:40:00", "", ""],
        [2, "home", "", "", ""],
    ]
    assert plans.legs[["mode", "dep_time", "trav_time"]][:3].to_numpy().tolist() == [
        ["car", "09:00:00", "00:20:00"],
        ["walk", "20:00:00", "00:10:00"],
        ["bike", "26:10:00", "00:30:00"],
    ]


@pytest.mark.parametrize(("crs", "declared"), [(None, "EPSG:32633"), ("epsg:31468", "EPSG:31468")])
def test_matsim_plans_are_in_the_metres_that_they_declare(small, exported, crs, declared):
    root = ElementTree.parse(exported(small, "matsim", crs=crs)).getroot()
    assert root.find("attributes/attribute[@name='coordinateReferenceSystem']").text == declared
    home = root.find("person/plan/activity")
    wanted = Transformer.from_crs(4326, declared, always_xy=True).transform(13.40, 52.50)
    assert (float(home.get("x")), float(home.get("y"))) == pytest.approx(wanted, abs=0.5)


def test_matsim_plans_alternate_activities_and_legs(town, exported):
    plans = ElementTree.parse(exported(town, "matsim")).findall("person/plan")
    assert len(plans) == 60
    assert all(
        [step.tag for step in plan] == ["activity", "leg"] * (len(plan) // 2) + ["activity"] for plan in plans
    )
    assert sum(len(plan) // 2 for plan in plans) == trip_count(town)


def test_sumo_persons_are_in_order_of_departure_across_parts(small, exported):
    early, late = ElementTree.parse(exported(small, "sumo")).getroot()
    assert (early.attrib, late.attrib) == (
        {"id": "a%20%3Cb%3E%20%26%20%22c%22", "depart": "25200"},
        {"id": "007", "depart": "32400"},
    )
    assert [step.attrib for step in late] == [
        {"fromLonLat": "13.4,52.5", "toLonLat": "13.42,52.51", "modes": "car"},
        {"lon": "13.42", "lat": "52.51", "until": "72000", "actType": "work"},
        {"toLonLat": "13.41,52.505"},
        {"lon": "13.41", "lat": "52.505", "until": "94200", "actType": "leisure"},
        {"toLonLat": "13.4,52.5", "modes": "bicycle"},
    ]


@pytest.mark.parametrize("name", ["small", "town"])
def test_sumo_takes_everyone_through_their_day(request, name, exported, tmp_path):
    programs = Path(consumer("sumo").SUMO_HOME) / "bin"

    def call(program, options):
        command = [programs / program, "--xml-validation", "never", *options.split()]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stderr

    corners = [(x, y) for x in range(4) for y in range(4)]
    nodes = "".join(f'<node id="{x}{y}" x="{13.39 + x / 100}" y="{52.494 + y * 0.007}"/>' for x, y in corners)
    streets = [(f"{x}{y}", f"{u}{v}") for x, y in corners for u, v in corners if abs(x - u) + abs(y - v) == 1]
    edges = "".join(f'<edge id="{a}to{b}" from="{a}" to="{b}"/>' for a, b in streets)
    (tmp_path / "nodes.xml").write_text(f"<nodes>{nodes}</nodes>")
    (tmp_path / "edges.xml").write_text(f"<edges>{edges}</edges>")
    call("netconvert", "-n nodes.xml -e edges.xml --proj.utm --sidewalks.guess -o net.xml")

    persons = ElementTree.parse(exported(request.getfixturevalue(name), "sumo", "routes.xml")).getroot()
    warnings = call(
        "sumo",
        "-n net.xml -r routes.xml --mapmatch.distance 1000 --tripinfo-output trips.xml --no-step-log "
        "--pedestrian.model nonInteracting",
    )
    finished = ElementTree.parse(tmp_path / "trips.xml").findall("personinfo")
    assert "sorted" not in warnings
    assert {each.get("id"): len(each.findall("stop")) for each in finished} == {
        each.get("id"): len(each.findall("stop")) for each in persons
    }
