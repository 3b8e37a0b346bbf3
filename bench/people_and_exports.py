"""What a resident costs to make, and each export's speed and peak memory at two sizes of run.

python -m bench.people_and_exports
"""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from bench.timing import COPB, argument_parser, print_table, time_call, time_command
from copb.calibration.model import load_calibration
from copb.export.formats import FORMATS
from copb.people.population import Population, load_population
from copb.places.demo import demo_city

RESIDENTS_PER_RANGE = 65_536
DAYS = 7


def make_everyone(population: Population) -> None:
    for first in range(0, population.size, RESIDENTS_PER_RANGE):
        population.residents(range(first, min(first + RESIDENTS_PER_RANGE, population.size)))


def residents(people: int, place_count: int) -> Iterator[tuple[str, float, float]]:
    random = np.random.default_rng(0)
    survey = {"age": random.integers(0, 90, 100_000), "weight": random.uniform(1, 9, 100_000)}
    sources = {
        "built-in profiles": None,
        "100,000 weighted rows": pa.table(survey),
        "the same, in households": pa.table(survey | {"household_id": random.integers(0, 40_000, 100_000)}),
        "shares of 4 attributes": pa.table(
            {"attribute": [*"abcd"] * 5, "value": range(20), "count": range(1, 21)}
        ),
    }
    load = partial(
        load_population, zones=None, city=demo_city(place_count), calibration=load_calibration(None), seed=0
    )
    make_everyone(load(None, people=1))
    for name, source in sources.items():
        loading = time_call(partial(load, source, people=people), repeats=2)
        making = time_call(partial(make_everyone, load(source, people=people)), repeats=2)
        yield name, loading.cpu_s, making.cpu_s / people * 1e6


def exports(sizes: tuple[int, ...]) -> Iterator[tuple[str, int, float, float, float]]:
    for people in sizes:
        with tempfile.TemporaryDirectory() as folder:
            run, out = Path(folder, "run"), Path(folder, "out")
            time_command([COPB, "generate", "--people", people, "--days", DAYS, "--out", run])
            for name in FORMATS:
                timing = time_command([COPB, "export", run, "--format", name, "--out", out, "--overwrite"])
                yield name, people * DAYS, timing.wall_s, timing.peak_mb, out.stat().st_size / 1e6


def main() -> None:
    quick = argument_parser(__doc__).parse_args().quick
    # A child's peak memory starts at its parent's, so exports go first, while this process is small.
    print_table(
        ["format", "person-days", "seconds", "peak MB", "file MB"],
        exports((100,) if quick else (100_000, 500_000)),
    )
    print_table(
        ["population", "CPU seconds to load", "microseconds a resident"],
        residents(*((10_000, 2_000) if quick else (20_000_000, 1_000_000))),
    )


if __name__ == "__main__":
    main()
