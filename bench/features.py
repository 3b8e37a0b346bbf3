"""Each feature through the command line and the library, on a small and a large synthetic city.

A baseline is what a library takes merely to move the same data, so a ratio says how far a feature is from
free. Commands are timed whole. Library calls and baselines are the quicker of two, after imports.
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

from bench.timing import COPB, argument_parser, print_table, time_call, time_command
from copb.export.formats import FORMATS

SIZES = {"small": (6_000, 8_000), "large": (1_500_000, 2_000_000)}
"""Places, and residents for one day."""
QUICK_SIZES = {"tiny": (1_000, 200)}
BASELINE_OF_CITY = {
    "parquet": "read_parquet",
    "csv": "read_csv",
    "arrow": "read_arrow",
    "geojson": "json_loads",
    "osm.pbf": "osmium_loop",
}


class Feature(NamedTuple):
    name: str
    command: str | None
    function: str
    arguments: list[str]
    options: dict[str, object]
    baseline: str


def features(people: int, seed: int) -> Iterator[Feature]:
    city, out = {"city": "city.parquet"}, {"out": "out"}
    for ending, baseline in BASELINE_OF_CITY.items():
        yield Feature(f"load {ending}", "inspect", "copb:City.load", [f"city.{ending}"], {}, baseline)
    for name, options in {
        "generate": {"people": people},
        "generate, listed population": {"population": "people.csv"},
        "generate, saved plans": {"plans": "run"},
        "resume a finished run": {"people": people, "seed": seed, "out": "run"},
    }.items():
        yield Feature(name, "generate", "copb:generate", [], city | out | options, "copy_the_run")
    yield Feature("stream", None, "bench.calls:drain_stream", [], city | {"people": people}, "copy_the_run")
    yield Feature("calibrate", "calibrate", "copb:calibrate", ["sample.csv"], city | out, "read_parquet")
    for name, arguments, options in (
        ("evaluate", ["run", "sample.csv"], {}),
        ("report", ["run"], out),
        ("audit", ["run"], {"sample": "sample.csv"}),
    ):
        yield Feature(name, name, f"copb:{name}", arguments, options, "group_the_stays")
    for name in FORMATS:
        baseline = "write_parquet" if "parquet" in name else "write_csv"
        yield Feature(
            f"export {name}", "export", "copb:export_run", ["run"], out | {"format": name}, baseline
        )


def clear_output(folder: Path) -> None:
    out = folder / "out"
    if out.is_dir():
        shutil.rmtree(out)
    out.unlink(missing_ok=True)


def quicker_of_two_s(folder: Path, function: str, *arguments: str, **options: object) -> float:
    call = partial(resolve_name(function), *arguments, **options)
    os.chdir(folder)
    seconds = []
    for _ in range(2):
        seconds.append(time_call(call).wall_s)
        clear_output(folder)
    return min(seconds)


def library_s(*arguments: object, **options: object) -> float:
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        return fresh.submit(quicker_of_two_s, *arguments, **options).result()


def rows(folder: Path, chosen: list[Feature]) -> Iterator[list[object]]:
    baseline_s = cache(lambda name: library_s(folder, f"bench.calls:{name}"))
    for name, command, function, arguments, options, baseline in chosen:
        # The library goes first, so that no command is timed while it compiles.
        call_s = library_s(folder, function, *arguments, **options)
        whole: list[object] = ["", ""]
        if command:
            flags = [f"--{option}={value}" for option, value in options.items()]
            timing = time_command([COPB, command, *arguments, *flags], cwd=folder)
            whole = [timing.wall_s, timing.peak_mb]
            clear_output(folder)
        yield [name, *whole, call_s, baseline.replace("_", " "), call_s / baseline_s(baseline)]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--seed", type=int, default=11, help="which synthetic city")
    parser.add_argument("--only", default="", help="time only the features whose names hold this")
    args = parser.parse_args()
    for size, (places, people) in (QUICK_SIZES if args.quick else SIZES).items():
        with tempfile.TemporaryDirectory() as folder:
            time_command([sys.executable, "-m", "bench.inputs", folder, places, people, args.seed])
            chosen = [feature for feature in features(people, args.seed) if args.only in feature.name]
            print(f"\n{size}: {places:,} places, {people:,} person-days")
            header = ["Feature", "Command s", "Peak MB", "Library s", "Baseline", "Library / baseline"]
            print_table(header, rows(Path(folder), chosen))


if __name__ == "__main__":
    main()
