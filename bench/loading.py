"""Times loading a city: Parquet beside pyarrow's own read, and OpenStreetMap beside pyrosm and QuackOSM.

Parquet: in one process, City.load and then an index for every kind of place.
OpenStreetMap: from process start to a table, with no cached result. The peers are asked for the tags that
copb's mapping names, with their quickest settings, and stop at geometries; copb goes on to weighted places.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bench.timing import argument_parser, print_table, time_call, time_command
from copb import City, Gravity
from copb.intentions import Intentions
from copb.places.demo import demo_table
from copb.places.mapping import Mapping
from copb.places.sources import PLACE_TAGS

COPB = "import sys, copb; copb.City.load(sys.argv[1])"
PYROSM = """
import json, sys, pyrosm
tags = json.loads(sys.argv[2])
osm = pyrosm.OSM(sys.argv[1], keep_metadata=False, engine=sys.argv[3], progress=False)
columns = [*tags, "name", "building:levels", "height"]
must_keep = sys.argv[3] == "in_memory"
assert len(osm.get_data_by_custom_criteria(tags, tags_as_columns=columns, keep_other_tags=must_keep))
"""
QUACKOSM = """
import json, os, sys, pyarrow.parquet, quackosm
path = quackosm.convert_pbf_to_parquet(
    sys.argv[1], tags_filter=json.loads(sys.argv[2]), keep_all_tags=True, explode_tags=False,
    sort_result=False, ignore_cache=True, working_directory=os.environ["TMPDIR"], verbosity_mode="silent",
)
assert len(pyarrow.parquet.read_table(path))
"""
INSTALL_SPATIAL = "import duckdb_extensions; duckdb_extensions.import_extension('spatial')"


def city_tables(place_count):
    plain = demo_table(place_count)
    yield "rising integer ids", plain
    random = np.random.default_rng(0)
    digits = pa.array(random.integers(10**17, 10**18, place_count)).cast(pa.string())
    names = pc.binary_join_element_wise(plain["category"], plain["poi_id"].cast(pa.string()), " ")
    fuller = plain.append_column("name", names).append_column("weight", [random.lognormal(size=place_count)])
    for label, ids in (("text", pc.utf8_replace_slice(digits, 0, 1, "p")), ("digit-string", digits)):
        yield f"random {label} ids, names, weights", fuller.set_column(0, "poi_id", ids)


def load_and_index(path):
    city = City.load(path)
    for kind in city.intentions.place_kinds:
        if kind != "sleep":  # it shares home's places
            city.sampler(kind, Gravity())


def parquet_rows(place_count, repeats, scratch):
    path = scratch / "city.parquet"
    for label, table in city_tables(place_count):
        pq.write_table(table, path)
        load_and_index(path)  # compiles the kernels, and warms the page cache
        read, load, index = (
            time_call(lambda step=step: step(path), repeats).wall_s
            for step in (pq.read_table, City.load, load_and_index)
        )
        yield label, place_count, read, load, index, index / read


def wanted_tags():
    tags = dict.fromkeys(PLACE_TAGS, True)
    for key, value in (tag.split("=") for tag in Mapping(Intentions(), "osm").tags):
        if key not in PLACE_TAGS:
            tags.setdefault(key, []).append(value)
    return json.dumps(tags)


def osm_rows(path, peers, repeats, scratch):
    commands = {"copb": [sys.executable, "-c", COPB, path]}
    home = {"HOME": str(scratch)}
    if peers:
        python, tags = peers / "bin/python", wanted_tags()
        subprocess.run(
            [python, "-c", INSTALL_SPATIAL], check=True, capture_output=True, env=os.environ | home
        )
        for engine in ("out_of_core", "in_memory"):
            commands[f"pyrosm, {engine}"] = [python, "-c", PYROSM, path, tags, engine]
        commands["QuackOSM"] = [python, "-c", QUACKOSM, path, tags]

    def once(command):
        # pyrosm keeps its results in the temporary folder, so each run gets a new one.
        return time_command(command, home | {"TMPDIR": tempfile.mkdtemp(dir=scratch)})

    timings = {name: min(once(command) for _ in range(repeats)) for name, command in commands.items()}
    for name, timing in timings.items():
        yield name, timing.wall_s, timing.cpu_s, timing.wall_s / timings["copb"].wall_s


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--osm", type=Path, metavar="FILE", help="an .osm.pbf extract")
    parser.add_argument(
        "--peers", type=Path, metavar="VENV", help="a venv with bench/requirements-loading.txt"
    )
    args = parser.parse_args()
    place_count, repeats = (20_000, 1) if args.quick else (5_000_000, 5)
    with tempfile.TemporaryDirectory() as scratch:
        header = [
            "Parquet file",
            "places",
            "pyarrow read, s",
            "load, s",
            "load and index, s",
            "times the read",
        ]
        print_table(header, parquet_rows(place_count, repeats, Path(scratch)))
        if args.osm:
            header = [args.osm.name, "wall, s", "CPU, s", "times copb's wall time"]
            print_table(header, osm_rows(args.osm, args.peers, repeats, Path(scratch)))


if __name__ == "__main__":
    main()
