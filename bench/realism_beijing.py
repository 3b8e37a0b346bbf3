"""Calibrates on Beijing's sample days and scores against its test days, as the mean of three seeds.

Runs are given the test people's homes. COPB_TEST_DATA names the folder of real data, and the independent
scorer lies beside it, in tools/score.py.
"""

import runpy
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from msgspec.structs import replace

import copb
from bench.data import real_data
from bench.timing import argument_parser, print_table
from copb.calibration.calibrate import calibrate
from copb.calibration.model import Calibration, load_calibration
from copb.calibration.movement import Returns

TARGETS = {
    "radius": 0.0095, "jump": 0.010, "dayloc": 0.007, "itdNum": 0.007, "g-rank": 0.0045,
    "duration": 0.005, "departure": 0.005, "locfreq": 0.035, "od": 0.09,
}  # fmt: skip
PEER_EXPONENTS = (1.0, 1.5, 2.0, 2.5, 3.0)
Scores = dict[str, float]


class Beijing:
    def __init__(self, data: Path, scratch: Path):
        self._folder, self._scratch = data / "beijing", scratch
        self._score_files: Callable[..., Scores] = runpy.run_path(str(data.parent / "tools/score.py"))[
            "score_files"
        ]
        self._city = copb.City.load(self._folder / "pois.csv")

    def _real(self, half: str) -> tuple[Path, Path]:
        return self._folder / f"{half}_stays.csv.gz", self._folder / f"{half}_people.csv"

    def sample(self, days: int, seed: int) -> tuple[Path, Path]:
        """The stays and people of some of the sample's days, drawn at random."""
        stays, people = map(pd.read_csv, self._real("sample"))
        people = people.sample(days, random_state=seed).sort_index()
        paths = self._scratch / f"stays-{days}-{seed}.csv", self._scratch / f"people-{days}-{seed}.csv"
        stays[stays.person_id.isin(people.person_id)].to_csv(paths[0], index=False)
        people.to_csv(paths[1], index=False)
        return paths

    def calibration(self, days: int, seed: int) -> Calibration:
        return calibrate(self.sample(days, seed)[0], city=self._city).calibration

    def score(self, calibration: Calibration, seed: int, *, given_homes: bool = True) -> Scores:
        stays, people = self._real("test")
        population = people if given_homes else pd.read_csv(people, usecols=["person_id"])
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            out = Path(folder, "run")
            copb.generate(
                city=self._city,
                population=population,
                calibration=calibration,
                start_date="2024-06-05",
                seed=seed,
                out=out,
            )
            return self._score_files(out, stays, people)

    def score_sample(self) -> Scores:
        stays, people = self._real("sample")
        return self._score_files(stays, *self._real("test"), people)

    def score_peer(self, python: str, model: str, days: int, seed: int) -> Scores:
        """The peer's exponent is whichever best matches the sample's own radius and jump."""
        sample = self.sample(days, seed)

        def run(exponent: float, stays: Path, people: Path) -> Scores:
            out = self._scratch / "peer.csv"
            arguments = (model, self._folder / "pois.csv", sample[0], people, out, exponent, seed)
            subprocess.run(
                [python, Path(__file__).with_name("peer_generators.py"), *map(str, arguments)], check=True
            )
            return self._score_files(out, stays, people, people)

        trials = {exponent: run(exponent, *sample) for exponent in PEER_EXPONENTS}
        best = min(trials, key=lambda exponent: trials[exponent]["radius"] + trials[exponent]["jump"])
        return run(best, *self._real("test"))


def without_each_addition(full: Calibration) -> dict[str, Calibration]:
    movement = full.movement

    def with_reaches(**changes: object) -> dict[str, object]:
        return {"reaches": {name: replace(reach, **changes) for name, reach in movement.reaches.items()}}

    changes: dict[str, dict[str, object]] = {
        "No map of visits": {"visits": None},
        "No nearby draws": with_reaches(nearby=0.0, nearby_there_and_back=0.0),
        "No draws round the next anchor": with_reaches(near_anchor=0.0),
        "No limit on detours": {"detour_slack_min": None},
        "No returns": {"returns": Returns(same_day=0, explore=1, explore_decay=0)},
        "Only each intention's own kind of place": with_reaches(venues={}),
    }
    variants = {name: replace(full, movement=replace(movement, **change)) for name, change in changes.items()}
    return variants | {"The paper's rule": replace(full, movement=load_calibration("paper").movement)}


def row(label: str, runs: list[Scores]) -> list[str]:
    return [label, *(f"{np.mean([scores[name] for scores in runs]):.4f}" for name in TARGETS)]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--peers", metavar="PYTHON", help="a Python that has requirements-generators.txt")
    args = parser.parse_args()
    seeds, sizes = ((0,), (50,)) if args.quick else ((0, 1, 2), (50, 200, 1400))
    with tempfile.TemporaryDirectory() as scratch:
        beijing = Beijing(real_data(parser), Path(scratch))
        full = beijing.calibration(sizes[-1], 0)

        def by_size() -> Iterator[list[str]]:
            yield row("Target", [TARGETS])
            yield row("The sample's real days", [beijing.score_sample()])
            for days in reversed(sizes):
                fitted = [full if days == sizes[-1] else beijing.calibration(days, seed) for seed in seeds]
                yield row(f"copb, {days:,} days", list(map(beijing.score, fitted, seeds)))
            yield row("copb, not calibrated", [beijing.score(load_calibration(), seed) for seed in seeds])
            for model in ("DITRAS", "DensityEPR") if args.peers else ():
                for days in reversed(sizes):
                    runs = [beijing.score_peer(args.peers, model, days, seed) for seed in seeds]
                    yield row(f"{model}, {days:,} days", runs)

        def by_addition() -> Iterator[list[str]]:
            for label, variant in without_each_addition(full).items():
                yield row(label, [beijing.score(variant, seed) for seed in seeds])
            for label, homes in (("Homes drawn with the map", full.homes), ("Homes drawn without it", None)):
                variant = replace(full, homes=homes)
                yield row(label, [beijing.score(variant, seed, given_homes=False) for seed in seeds])

        print_table(["", *TARGETS], by_size())
        print_table(["", *TARGETS], by_addition())


if __name__ == "__main__":
    main()
