"""Scores the built-in compact planner against held-out days of the 2022 National Household Travel Survey.

COPB_TEST_DATA names the folder of real data. The independent scorer lies beside it, in tools/score.py.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import copb
from bench.data import real_data
from bench.timing import argument_parser, print_table

TARGETS = {"itdNum": 0.008, "duration": 0.005, "departure": 0.005, "itdType": 0.003, "timeUse": 0.08}


def score(data: Path, *made: object) -> dict[str, float]:
    """Scores a run folder, or a table of stays followed by `--people FILE`, against the test days."""
    real = [data / "nhts2022" / name for name in ("test_stays.csv.gz", "test_people.csv")]
    command = [sys.executable, data.parent / "tools" / "score.py", made[0], *real, *made[1:]]
    scores: dict[str, float] = json.loads(subprocess.check_output(list(map(str, command))))
    return scores


def score_seed(data: Path, seed: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "run"
        copb.generate(population=data / "nhts2022" / "test_people.csv", days=7, seed=seed, out=out)
        return score(data, out)


def main() -> None:
    parser = argument_parser(__doc__)
    seeds = range(1 if parser.parse_args().quick else 3)
    data = real_data(parser)
    survey = data / "nhts2022"

    runs = {f"Seed {seed}": score_seed(data, seed) for seed in seeds}
    floor = score(data, survey / "train_stays.csv.gz", "--people", survey / "train_people.csv")
    mean = {name: sum(scores[name] for scores in runs.values()) / len(runs) for name in floor}
    rows = {**runs, "Mean": mean, "Target": TARGETS, "Real training days": floor}
    print_table(
        ["", *floor],
        (
            [label, *(f"{row[name]:.4f}" if name in row else "" for name in floor)]
            for label, row in rows.items()
        ),
    )


if __name__ == "__main__":
    main()
