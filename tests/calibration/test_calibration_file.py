"""The `copb calibrate` command and the file that it writes."""

import json
from pathlib import Path

import pytest

import copb
from copb.calibration.model import FORMAT_VERSION, load_calibration
from copb.cli.main import main
from copb.errors import InputError
from copb.places.demo import demo_table

VERSION_1 = Path(__file__).with_name("version_1.json")
"""Fitted on synthetic days in the demo city. Never refit it: it stands for the files that users keep."""


@pytest.fixture
def folder(sample, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    city = demo_table(3000).to_pandas()
    city.to_csv("city.csv", index=False)
    city.assign(lon=city.lon + 100).to_csv("elsewhere.csv", index=False)
    sample.to_csv("stays.csv", index=False)
    sample.drop(columns="start").to_csv("no_start.csv", index=False)
    sample.assign(end="soon").to_csv("bad_times.csv", index=False)
    sample[sample.person_id < 3].to_csv("few.csv", index=False)
    sample[:0].to_csv("empty.csv", index=False)
    Path("strangers.csv").write_text("person_id,age\nx,30\n")
    Path("fit.json").write_bytes(VERSION_1.read_bytes())
    return tmp_path


def test_the_command_replaces_a_calibration_and_says_what_it_fitted(folder, capsys):
    assert main(["calibrate", "stays.csv", "--city", "city.csv", "--out", "fit.json"]) == 0
    summary = capsys.readouterr().out
    assert all(words in summary for words in ("300 people", "exponent", "Trips under 1 km", "Wrote fit.json"))
    assert main(["generate", "--city", "city.csv", "--people", "20", "--calibration", "fit.json"]) == 0
    assert "300 people" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("missing.csv --out fit.json", "missing.csv"),
        ("no_start.csv --out fit.json", "start"),
        ("bad_times.csv --out fit.json", "soon"),
        ("empty.csv --out fit.json", "empty.csv"),
        ("few.csv --out fit.json", "at least 10"),
        ("stays.csv --city elsewhere.csv --out fit.json", "stays.csv"),
        ("stays.csv --population strangers.csv --out fit.json", "is in the population"),
        ("stays.csv --detour-factor 0.5 --out fit.json", "--detour-factor"),
        ("stays.csv --bbox 0,0,1,1 --out fit.json", "needs --city"),
        ("stays.csv --out stays.csv", "is not a calibration"),
        ("stays.csv --out .", "is a folder"),
    ],
)
def test_bad_input_gets_one_line_and_changes_no_file(folder, capsys, words, cause):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert main(["calibrate", *words.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_stored_file_of_version_1_opens_and_generates(small_city):
    stored = load_calibration(VERSION_1)
    assert stored.format_version == 1
    assert stored.homes and stored.movement.visits
    assert copb.stream(city=small_city, calibration=VERSION_1, people=50).read_all().num_rows > 150


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": FORMAT_VERSION + 1}, "upgrade copb"),
        ({"format": "other"}, "its format is 'other'"),
        ({"habits": {"intentions_per_day": [1], "parameters": {}}}, "habits need"),
        ({"movement": None}, "movement"),
    ],
)
def test_a_newer_or_damaged_file_is_refused(tmp_path, change, cause):
    path = tmp_path / "fit.json"
    path.write_text(json.dumps(json.loads(VERSION_1.read_text()) | change))
    with pytest.raises(InputError, match=cause):
        load_calibration(path)
