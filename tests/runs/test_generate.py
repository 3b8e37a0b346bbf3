"""Whole runs with the compact planner."""

import asyncio
import json
import threading

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import copb
from copb.places.demo import demo_table
from copb.runs import job
from tests.llm.server import error, serving
from tests.runs.checks import assert_days_are_possible, assert_same_rows, frame_of

CITY = copb.demo_city(3000)
WEEK = {"city": CITY, "people": 600, "days": 7, "seed": 3}


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    return copb.generate(**WEEK, threads=1, out=tmp_path_factory.mktemp("week"))


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(job, "_PERSON_DAYS_PER_PART", 400)


def test_every_day_is_possible_and_weekends_differ(week):
    assert_days_are_possible(week, CITY)
    stays = frame_of(week)
    workers = stays[stays.intention == "work"].groupby(stays.start.dt.day_of_week).person_id.nunique()
    assert workers[:5].min() > 2 * workers[5:].max()


@settings(max_examples=8)
@given(
    places=st.integers(400, 2000),
    people=st.integers(1, 60),
    days=st.integers(1, 9),
    seed=st.integers(-9, 2**40),
)
def test_any_small_run_is_possible(tmp_path_factory, places, people, days, seed):
    city = copb.demo_city(places, seed=abs(seed))
    run = copb.generate(city=city, people=people, days=days, seed=seed, out=tmp_path_factory.mktemp("run"))
    assert_days_are_possible(run, city)


def test_a_real_city_is_possible(real_data, tmp_path):
    city = copb.City.load(real_data / "places/las_palmas.osm.pbf")
    run = copb.generate(city=city, people=5000, days=7, out=tmp_path)
    assert_days_are_possible(run, city)
    assert run.timezone == "Atlantic/Canary"


def test_the_folder_opens_as_datasets_and_run_json_counts_it(week):
    manifest = json.loads((week.folder / "run.json").read_text())
    rows = {
        name: ds.dataset(week.folder / name, format="arrow").count_rows()
        for name in ("stays", "people", "plans")
    }
    assert (manifest["counts"]["stays"], manifest["counts"]["people"]) == (rows["stays"], 600)
    assert rows["plans"] >= 600 * 7
    assert manifest["complete"] and manifest["format_version"] == 1 and manifest["city"]["synthetic"]


def test_threads_and_part_size_change_no_row(week, small_parts, tmp_path):
    run = copb.generate(**WEEK, threads=2, out=tmp_path)
    assert len(run.part_ranges("stays")) > 10
    assert_same_rows(run, week)


def test_another_seed_gives_other_rows(week, tmp_path):
    assert copb.generate(**WEEK | {"seed": 4}, out=tmp_path).table() != week.table()


def test_shards_at_once_in_one_folder_make_the_same_run(week, tmp_path):
    async def all_shards():
        await asyncio.gather(
            *(copb.agenerate(**WEEK, shard=f"{i}/4", out=tmp_path / "run") for i in range(4))
        )

    asyncio.run(all_shards())
    assert_same_rows(tmp_path / "run", week)
    assert copb.Run.open(tmp_path / "run").manifest["counts"] == week.manifest["counts"]


def test_a_run_that_lacks_a_shard_is_not_passed_off_as_whole(tmp_path):
    assert not copb.generate(**WEEK, shard="1/3", out=tmp_path).manifest["complete"]
    with pytest.raises(copb.InputError, match=r"unfinished: .* 200 of 600 residents"):
        copb.Run.open(tmp_path)


def test_more_shards_than_residents(tmp_path):
    for index in range(3):
        run = copb.generate(city=CITY, people=2, shard=(index, 3), out=tmp_path)
    assert frame_of(run, "people").person_id.tolist() == [0, 1]


def test_a_cancelled_run_carries_on_without_redoing_parts(week, small_parts, tmp_path):
    async def cancel_midway():
        task = asyncio.create_task(
            copb.agenerate(
                **WEEK, out=tmp_path, progress=lambda now: now.residents_done > 100 and task.cancel()
            )
        )
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(cancel_midway())
    written = {path: path.stat().st_mtime_ns for path in (tmp_path / "stays").iterdir()}
    assert 0 < len(written) < 11
    assert_same_rows(copb.generate(**WEEK, out=tmp_path), week)
    assert all(path.stat().st_mtime_ns == then for path, then in written.items())


def test_a_full_disk_leaves_no_partial_part(week, small_parts, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(pa.ipc.RecordBatchFileWriter, "write_batch", full)
        with pytest.raises(copb.RunStopped, match="no room left"):
            copb.generate(**WEEK, out=tmp_path)
    assert not list(tmp_path.rglob("*.arrow"))
    assert_same_rows(copb.generate(**WEEK, out=tmp_path), week)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"seed": 4}, "--seed was 3 and is now 4"),
        ({"days": 2}, "--days was 7 and is now 2"),
        ({"shard": "0/2"}, "--shard I/N was 1 and is now 2"),
        ({"city": copb.demo_city(3001)}, "its city differs"),
        ({"calibration": "paper"}, "its calibration differs"),
    ],
)
def test_another_run_is_never_written_over(week, change, reason):
    before = {path: path.read_bytes() for path in week.folder.rglob("*") if path.is_file()}
    with pytest.raises(copb.InputError, match=reason):
        copb.generate(**WEEK | change, out=week.folder)
    assert before == {path: path.read_bytes() for path in week.folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["notes.txt", "run.json", "stays/mine.arrow", "progress/notes.txt"])
def test_a_folder_with_other_files_is_left_alone(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("{}")
    with pytest.raises(copb.InputError, match=r"holds other files|not a run folder"):
        copb.generate(**WEEK, out=tmp_path)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [tmp_path / name]


def test_a_run_that_fails_before_it_spends_anything_frees_its_folder(tmp_path):
    with serving(
        answer=lambda request: error(404, "no such model") if request["model"] == "typo" else None
    ) as server:
        job = {"city": CITY, "people": 20, "base_url": server.url, "out": tmp_path}
        with pytest.raises(copb.CopbError, match="no such model"):
            copb.generate(**job, llm="typo")
        assert copb.generate(**job, llm="right").manifest["complete"]


def test_a_second_writer_is_refused(tmp_path):
    writing, refused = threading.Event(), threading.Event()

    def hold(_):
        writing.set()
        refused.wait(30)

    first = threading.Thread(target=copb.generate, kwargs=WEEK | {"out": tmp_path, "progress": hold})
    first.start()
    writing.wait(30)
    with pytest.raises(copb.InputError, match="another process is writing"):
        copb.generate(**WEEK, out=tmp_path)
    refused.set()
    first.join()
    assert copb.Run.open(tmp_path).manifest["complete"]


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "run.json").write_text('{"format": "copb run", "format_version": 2}')
    with pytest.raises(copb.InputError, match="upgrade copb"):
        copb.Run.open(tmp_path)


def test_generate_works_inside_a_running_loop_as_in_a_notebook(week, tmp_path):
    async def cell():
        return copb.generate(**WEEK, out=tmp_path)

    assert_same_rows(asyncio.run(cell()), week)


def test_stream_gives_the_same_stays_and_writes_nothing(week, small_parts, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert copb.stream(**WEEK).read_all() == week.table()
    assert not list(tmp_path.iterdir())


def test_a_stream_makes_only_a_little_more_than_is_read(small_parts, monkeypatch):
    grounded, ground = [], job.Grounder.ground
    monkeypatch.setattr(job.Grounder, "ground", lambda *args: grounded.append(1) or ground(*args))
    before = set(threading.enumerate())
    reader = copb.stream(city=CITY, people=1_000_000, threads=2)
    reader.read_next_batch()
    del reader
    for thread in set(threading.enumerate()) - before:
        thread.join(30)
    assert len(grounded) <= 6
    assert set(threading.enumerate()) <= before


def test_thinning_a_city_tenfold_barely_moves_the_median_trip():
    table = demo_table(1_000_000)
    dense, thin = (
        copb.stream(city=places, people=10_000).read_pandas().trip_km.median()
        for places in (table, table.slice(0, 100_000))
    )
    assert thin == pytest.approx(dense, rel=0.15)


def test_saved_plans_are_grounded_in_another_city(week, small_parts, tmp_path):
    other = copb.demo_city(2000, seed=9)
    run = copb.generate(city=other, plans=week.folder, out=tmp_path)
    assert_same_rows(run, week, ["plans"])
    assert_days_are_possible(run, other)
    now, then = frame_of(run, "people"), frame_of(week, "people")
    assert (now.employment == then.employment).all() and (now.home_lon != then.home_lon).all()


def test_saved_plans_serve_more_residents_and_other_dates(week, tmp_path):
    run = copb.generate(city=CITY, plans=week, people=1000, start_date="2026-01-03", days=1, out=tmp_path)
    steps = ["intention", "start_s", "duration_s"]
    saturday = frame_of(week, "plans").query("person_id == 17 and date == date.unique()[5]")[steps]
    given = frame_of(run, "plans").query("person_id == 617")[steps]
    pd.testing.assert_frame_equal(given.reset_index(drop=True), saturday.reset_index(drop=True))


def test_saved_plans_refuse_a_kind_of_day_or_residents_that_they_lack(tmp_path):
    monday = copb.generate(city=CITY, people=2, out=tmp_path / "monday")
    with pytest.raises(copb.InputError, match="no weekend day"):
        copb.generate(city=CITY, plans=monday, days=7, out=tmp_path / "week")
    with pytest.raises(copb.InputError, match="same ids"):
        copb.generate(
            city=CITY, plans=monday, population=pa.table({"person_id": [1, 0]}), out=tmp_path / "other"
        )
