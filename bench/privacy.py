"""Membership inference on Beijing: copb calibrated on the sample days, beside two controls that leak.

COPB_TEST_DATA names the folder of real data. Needs the audit extra.
"""

import tempfile
from pathlib import Path
from typing import Any

import copb
from bench.data import real_data
from bench.timing import argument_parser, print_table

TARGET = 0.53


def audit_row(name: str, runs: list[Any], beijing: Path) -> list[str]:
    result = copb.audit(*runs, sample=beijing / "sample_stays.csv.gz", holdout=beijing / "test_stays.csv.gz")
    attack, overlap = result.membership, result.overlap["place"]
    assert attack
    shares = (attack.logistic_regression, attack.random_forest)
    overlaps = (overlap.mean, overlap.closest, result.holdout_overlap["place"].closest, overlap.copies)
    return [name, *(f"{share:.1%}" for share in shares), *(f"{share:.2%}" for share in overlaps)]


def main() -> None:
    parser = argument_parser(__doc__)
    quick = parser.parse_args().quick
    beijing = real_data(parser) / "beijing"
    sample, city = beijing / "sample_stays.csv.gz", copb.City.load(beijing / "pois.csv")
    people, seeds = (200, [0]) if quick else (20_000, [0, 1, 2])
    with tempfile.TemporaryDirectory() as folder:
        calibration = Path(folder) / "beijing.json"
        copb.calibrate(sample, city=city, population=beijing / "sample_people.csv", out=calibration)
        # No population is given: real people's homes would be an input, and not something learnt.
        options = {"city": city, "calibration": calibration, "people": people, "start_date": "2024-06-05"}
        runs = [copb.generate(**options, seed=seed, out=Path(folder) / str(seed)) for seed in seeds]
        cases: dict[str, list[Any]] = {f"copb, seed {seed}": [runs[seed]] for seed in seeds}
        cases |= {"copb, all runs together": runs, "Control: a copy of the sample": [sample]}
        housed = options | {"people": None, "population": beijing / "sample_people.csv"}
        cases["Control: copb given the sample's homes"] = [
            copb.generate(**housed, out=Path(folder) / "housed")
        ]
        print(f"{people:,} generated days a run. The target for both attackers is at most {TARGET:.0%}.")
        attackers = ["Logistic regression", "Random forest"]
        overlaps = ["Mean overlap", "Closest sample day", "Closest holdout day", "Copies"]
        print_table(["", *attackers, *overlaps], (audit_row(*case, beijing) for case in cases.items()))


if __name__ == "__main__":
    main()
