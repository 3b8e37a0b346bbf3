"""The profile distribution used when no population is given, and the fit that makes it.

Refit with `python -m copb.people.built_in NHTS_PEOPLE.csv engine/people/built_in.csv`.
"""

import re
import sys
from bisect import bisect
from collections import defaultdict
from importlib.resources import files

import pyarrow as pa
import pyarrow.csv

_AGE_BANDS = {
    15: "5-15",
    24: "16-24",
    34: "25-34",
    44: "35-44",
    54: "45-54",
    64: "55-64",
    74: "65-74",
    200: "75+",
}
_INCOME_STEPS_USD = (50_000, 125_000)
_INCOME_BANDS = ("low", "medium", "high")
_FEWEST_RESPONDENTS = 10


def built_in_profiles() -> pa.Table:
    """Age band, gender, employment and household income, with each combination's share as `weight`."""
    with (files("copb.people") / "built_in.csv").open("rb") as file:
        return pyarrow.csv.read_csv(file)


def fit_profiles(people: pa.Table) -> pa.Table:
    """Weighted shares of NHTS respondents. A combination with few respondents is left out."""
    weights: dict[tuple[str, ...], list[float]] = defaultdict(list)
    for person in people.to_pylist():
        age = next(band for oldest, band in _AGE_BANDS.items() if person["age"] <= oldest)
        lowest_usd = re.match(r"\$([\d,]+)", person["income"])
        income = _INCOME_BANDS[
            bisect(_INCOME_STEPS_USD, int(lowest_usd[1].replace(",", "")) if lowest_usd else 0)
        ]
        weights[age, person["gender"].lower(), person["employment"], income].append(person["weight"])
    totals = {profile: sum(each) for profile, each in weights.items() if len(each) >= _FEWEST_RESPONDENTS}
    whole = sum(totals.values())
    names = ("age", "gender", "employment", "income", "weight")
    return pa.Table.from_pylist(
        [
            dict(zip(names, (*profile, round(totals[profile] / whole, 5)), strict=True))
            for profile in sorted(totals)
        ]
    )


if __name__ == "__main__":
    _source, _target = sys.argv[1:]
    pyarrow.csv.write_csv(fit_profiles(pyarrow.csv.read_csv(_source)), _target)
