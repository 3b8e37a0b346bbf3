"""Start-up, as a multiple of `python -c "import numba, pyarrow, scipy"`."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench.timing import COPB, argument_parser, print_table, time_command


def rows(scratch: Path, repeats: int) -> Iterator[list[object]]:
    cache = {"NUMBA_CACHE_DIR": str(scratch / "cache")}
    first = time_command([COPB, "generate", "--out", scratch / "first"], cache)
    rounds = [
        {
            "import numba, pyarrow, scipy": time_command(
                [sys.executable, "-c", "import numba, pyarrow, scipy"]
            ),
            "copb --help": time_command([COPB, "--help"]),
            "copb generate, 10,000 people": time_command(
                [COPB, "generate", "--out", scratch / str(n)], cache
            ),
        }
        for n in range(repeats)
    ]
    timings = {name: min(each[name] for each in rounds) for name in rounds[0]}
    timings["the same on first use, compiling"] = first
    import_s = timings["import numba, pyarrow, scipy"].wall_s
    return (
        [name, timing.wall_s, timing.wall_s / import_s, timing.peak_mb] for name, timing in timings.items()
    )


def main() -> None:
    repeats = 1 if argument_parser(__doc__).parse_args().quick else 9
    with tempfile.TemporaryDirectory() as scratch:
        print_table(["Command", "Seconds", "x import", "Peak MB"], rows(Path(scratch), repeats))


if __name__ == "__main__":
    main()
