"""The baselines of bench.features, and its calls that take more than one name. Paths are bench.inputs'."""

import json
from pathlib import Path

import osmium
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet

import copb


def read_parquet() -> None:
    pyarrow.parquet.read_table("city.parquet")


def read_csv() -> None:
    pyarrow.csv.read_csv("city.csv")


def read_arrow() -> None:
    pyarrow.feather.read_table("city.arrow")


def json_loads() -> None:
    json.loads(Path("city.geojson").read_bytes())


def osmium_loop() -> None:
    for _ in osmium.FileProcessor("city.osm.pbf"):
        pass


def copy_the_run() -> None:
    Path("out").mkdir()
    for name in ("stays", "people", "plans"):
        pyarrow.feather.write_feather(copb.Run.open("run").table(name), f"out/{name}", "uncompressed")


def group_the_stays() -> None:
    copb.Run.open("run").table().group_by("person_id").aggregate([("lon", "mean"), ("lat", "mean")])


def write_parquet() -> None:
    pyarrow.parquet.write_table(copb.Run.open("run").table(), "out")


def write_csv() -> None:
    pyarrow.csv.write_csv(copb.Run.open("run").table(), "out")


def drain_stream(**options: object) -> None:
    for _ in copb.stream(**options):
        pass
