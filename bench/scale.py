"""20,000,000 person-days over 2,000,000 places, beside a tenth of the people. Needs 10 GB of disk."""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench.timing import COPB, argument_parser, print_table, time_command

WRITE_CITY = """
import sys, pyarrow.parquet
from copb.places.demo import demo_table
pyarrow.parquet.write_table(demo_table(int(sys.argv[1]), seed=3), sys.argv[2])
"""


def rows(city: Path, most_people: int) -> Iterator[list[object]]:
    sample = city.with_name("sample")
    time_command([COPB, "generate", "--city", city, "--people", 4000, "--seed", 1, "--out", sample])
    time_command([COPB, "report", sample, sample])  # compiles the kernels
    for people in (most_people // 10, most_people):
        with tempfile.TemporaryDirectory() as run:
            commands = {
                "generate": ["generate", "--city", city, "--people", people, "--out", run],
                "evaluate": ["evaluate", run, sample],
                "report": ["report", run, sample],
            }
            for name, words in commands.items():
                timing = time_command([COPB, *words])
                stays = json.loads(Path(run, "run.json").read_bytes())["counts"]["stays"]
                written = Path(run).glob({"generate": "*/*.arrow", "report": "*.html"}.get(name, "nothing"))
                written_mb = sum(path.stat().st_size for path in written) / 1e6
                yield [name, people, *timing, stays / timing.cpu_s, written_mb or ""]


def main() -> None:
    places, people = (
        (2000, 20_000) if argument_parser(__doc__).parse_args().quick else (2_000_000, 20_000_000)
    )
    with tempfile.TemporaryDirectory() as folder:
        city = Path(folder, "city.parquet")
        time_command([sys.executable, "-c", WRITE_CITY, places, city])
        header = ["Command", "Person-days", "Wall s", "CPU s", "Peak MB", "Stays per CPU-s", "MB written"]
        print_table(header, rows(city, people))


if __name__ == "__main__":
    main()
