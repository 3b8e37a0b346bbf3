import pytest

from copb.cli.main import main
from copb.errors import InputError
from copb.export.export import export_run
from copb.export.formats import FORMATS
from tests.export.runs import HOME, by_hand


@pytest.mark.parametrize("format", FORMATS)
def test_a_run_in_which_no_one_goes_out_exports(tmp_path, format):
    run = by_hand(tmp_path / "run", [("idle", "29 00:00", "31 00:00", "home", HOME, None)])
    count = export_run(run, format=format, out=tmp_path / "out")
    assert count == (0 if format in ("trips", "od", "sumo") else 1)
    assert (tmp_path / "out").stat().st_size > 0


@pytest.mark.parametrize("format", ["csv", "trips", "od", "matsim", "sumo", "skmob", "trackintel"])
def test_how_a_run_is_cut_into_parts_changes_nothing(town, exported, format):
    assert (
        exported(town, format).read_text()
        == exported(town.folder.parent / "whole", format, "whole").read_text()
    )


def test_an_existing_file_is_replaced_only_when_asked(small, tmp_path, capsys):
    path = tmp_path / "mine.csv"
    path.write_text("mine")
    command = ["export", str(small.folder), "--format", "csv", "--out", str(path)]
    assert main(command) == 2
    assert "already exists" in capsys.readouterr().err
    assert path.read_text() == "mine"
    assert main([*command, "--overwrite"]) == 0
    assert capsys.readouterr().out == f"Wrote 10 stays to {path}\n"


@pytest.mark.parametrize("name", ["run.json", "stays/extra.csv", "people"])
def test_the_runs_own_files_are_never_a_target(small, name):
    with pytest.raises(InputError, match=r"run's own files|is a folder"):
        export_run(small, format="csv", out=small.folder / name, overwrite=True)


def test_a_failed_export_leaves_nothing_behind(tmp_path):
    run = by_hand(tmp_path / "run")
    sorted((run.folder / "stays").iterdir())[-1].write_bytes(b"cut off")
    with pytest.raises(InputError, match="damaged"):
        export_run(run, format="sumo", out=tmp_path / "out" / "routes.xml")
    assert not any((tmp_path / "out").iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "xlsx"}, "use one of parquet"),
        ({"format": "csv", "crs": "EPSG:25833"}, "--crs does not apply"),
        ({"format": "matsim", "crs": "EPSG:4326"}, "not in metres"),
        ({"format": "matsim", "crs": "EPSG:2263"}, "not in metres"),
        ({"format": "matsim", "crs": "EPSG:32750"}, "does not cover the city"),
        ({"format": "matsim", "crs": "berlin"}, "not a known coordinate system"),
        ({"format": "od", "cell_m": 1}, "at least 50"),
        ({"format": "od", "cell_m": 500, "zones": "zones.geojson"}, "one or the other"),
    ],
)
def test_a_wrong_option_is_named(small, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        export_run(small, out=tmp_path / "out", **options)


@pytest.mark.parametrize(("format", "name"), [("csv", "stays.parquet"), ("parquet", "stays.CSV")])
def test_a_name_that_promises_another_format_is_refused(small, tmp_path, format, name):
    with pytest.raises(InputError, match="does not write"):
        export_run(small, format=format, out=tmp_path / name)
