"""Time and memory of `copb evaluate` and `copb report` on 20 million person-days, and the page's size."""

import tempfile
from pathlib import Path

from bench.timing import COPB, argument_parser, print_table, time_command


def main() -> None:
    people = 2000 if argument_parser(__doc__).parse_args().quick else 20_000_000
    with tempfile.TemporaryDirectory() as folder:
        run, real = Path(folder) / "run", Path(folder) / "real"
        time_command([COPB, "generate", "--people", people, "--out", run])
        time_command([COPB, "generate", "--people", 4000, "--seed", 1, "--out", real])
        time_command([COPB, "report", real, real])  # compiles the kernels
        commands = {
            "evaluate": [COPB, "evaluate", run, real],
            "report": [COPB, "report", run],
            "report, with real days": [COPB, "report", run, real],
        }
        print_table(
            [f"{people:,} person-days", "Wall s", "CPU s", "Peak MB"],
            ([name, *time_command(command)] for name, command in commands.items()),
        )
        print(f"\nThe page takes {(run / 'report.html').stat().st_size / 1000:,.0f} kB.")


if __name__ == "__main__":
    main()
