"""Scores the teacher's days against NHTS, beside as many of the compact planner's and as many real ones.

COPB_TEST_DATA names the folder of real data. The independent scorer lies beside it, in tools/score.py.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import copb
from bench.data import real_data
from bench.realism_nhts import score
from bench.timing import argument_parser, print_table
from copb.runs.folder import source_folder
from copb.runs.saved_planner import saved_population

DAYS_A_WEEK = {False: 5, True: 2}
"""By whether a day is at the weekend. The teacher has as many of each kind, so they are weighted."""


def score_days(data: Path, stays: pd.DataFrame, people: pd.DataFrame) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        stays.to_csv(Path(folder, "stays.csv"), index=False)
        people.to_csv(Path(folder, "people.csv"), index=False)
        return score(data, Path(folder, "stays.csv"), "--people", Path(folder, "people.csv"))


def score_run(data: Path, run: copb.Run) -> dict[str, float]:
    """The scorer reads one day a person, so each resident-day becomes a person."""
    stays = run.table().to_pandas().merge(run.table("people").to_pandas()[["person_id", "employment"]])
    stays["person_id"] = stays.groupby(["person_id", stays.start.dt.date]).ngroup()
    stays["weight"] = (stays.start.dt.day_of_week > 4).map(DAYS_A_WEEK)
    return score_days(data, stays, stays.drop_duplicates("person_id")[["person_id", "employment", "weight"]])


def score_compact(data: Path, teacher: copb.Run, seed: int) -> dict[str, float]:
    same = {"population": saved_population(teacher, None), "start_date": teacher.dates[0]}
    with tempfile.TemporaryDirectory() as out:
        return score_run(data, copb.generate(**same, days=len(teacher.dates), seed=seed, out=out))


def score_real(data: Path, days_of_each_kind: int, seed: int) -> dict[str, float]:
    """Training days, drawn by survey weight as the teacher's residents were."""
    stays = pd.read_csv(data / "nhts2022" / "train_stays.csv.gz", parse_dates=["start"])
    people = pd.read_csv(data / "nhts2022" / "train_people.csv")
    is_weekend = people.person_id.map(stays.groupby("person_id").start.min().dt.day_of_week > 4)
    random = np.random.default_rng(seed)
    drawn = pd.concat(
        kind.iloc[random.choice(len(kind), days_of_each_kind, p=kind.weight / kind.weight.sum())].assign(
            weight=DAYS_A_WEEK[weekend]
        )
        for weekend, kind in people.groupby(is_weekend)
    ).assign(number=range(2 * days_of_each_kind))
    stays = stays.merge(drawn[["person_id", "number"]]).assign(person_id=lambda rows: rows.number)
    return score_days(data, stays, drawn.assign(person_id=drawn.number))


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--run", default="teacher", help="a run of one weekday and one weekend day")
    args = parser.parse_args()
    data, seeds = real_data(parser), range(2 if args.quick else 20)
    teacher = copb.Run.open(source_folder(args.run))
    residents = teacher.manifest["counts"]["people"]
    scores = {
        "Teacher": pd.DataFrame([score_run(data, teacher)]),
        "Compact planner": pd.DataFrame(score_compact(data, teacher, seed) for seed in seeds),
        "Real training days": pd.DataFrame(score_real(data, residents, seed) for seed in seeds),
    }
    rows = {name: each.mean() for name, each in scores.items()}
    rows["Their standard deviation"] = scores["Real training days"].std()
    print(f"{2 * residents} days a row; the lower rows are over {len(seeds)} draws.")
    print_table(
        ["", *rows["Teacher"].index], ([name, *map("{:.4f}".format, row)] for name, row in rows.items())
    )


if __name__ == "__main__":
    main()
