"""A population given as marginal shares, for the whole city or zone by zone.

Attributes are drawn independently, except age and employment: independence would retire children, so
those two are joined by iterative proportional fitting, which keeps both sets of shares.
"""

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from copb.errors import InputError
from copb.kernels.arrays import Floats, Int64s
from copb.kernels.choices import Choices
from copb.kernels.randomness import root_key
from copb.people.built_in import built_in_profiles
from copb.people.residents import Employment
from copb.people.rosters import Who, as_array
from copb.people.traits import WORKING_AGE_YEARS, read_traits
from copb.tables.columns import from_numpy, to_numpy

MAX_PROFILES = 2_000_000
_FITTING_ROUNDS = 100
_UNLIKELY = 1e-4


@dataclass(frozen=True)
class Marginal:
    """Some profile columns, and how common each of their rows is in each zone."""

    values: pa.Table
    shares: Floats
    """Shape (zones, values). A zone's shares add up to 1."""


class DrawnFromShares:
    """Each resident is given a zone, and then a profile from that zone's shares."""

    def __init__(self, name: str, marginals: list[Marginal], zone_weights: Floats | None, seed: int) -> None:
        marginals = _with_age_and_employment_joined(marginals)
        self._counts = [marginal.values.num_rows for marginal in marginals]
        if math.prod(self._counts) > MAX_PROFILES:
            raise InputError(
                f"{name}: its attributes combine into {math.prod(self._counts):,} profiles, and the limit is "
                f"{MAX_PROFILES:,}; merge some values or leave an attribute out"
            )
        self.profiles = _combinations([marginal.values for marginal in marginals])
        self.weights = np.zeros(self.profiles.num_rows)
        for zone, weight in enumerate([1.0] if zone_weights is None else zone_weights):
            joint = np.array([weight])
            for marginal in marginals:
                joint = np.outer(joint, marginal.shares[zone]).ravel()
            self.weights += joint
        self._zones = None if zone_weights is None else Choices(zone_weights)
        self._zone_key = root_key(seed, "zone")
        self._draws = [
            (
                Choices(marginal.shares.ravel(), np.arange(len(marginal.shares) + 1) * count),
                root_key(seed, f"attribute {marginal.values.column_names[0]}"),
            )
            for marginal, count in zip(marginals, self._counts, strict=True)
        ]

    def who(self, numbers: range) -> Who:
        residents = as_array(numbers)
        zone = None if self._zones is None else self._zones.draw(self._zone_key, residents)
        rows = np.zeros(len(residents), np.int64)
        for (choices, key), count in zip(self._draws, self._counts, strict=True):
            rows = rows * count + choices.draw(key, residents, zone) - (0 if zone is None else zone * count)
        return Who(rows, residents, zone)


def _combinations(tables: list[pa.Table]) -> pa.Table:
    """Every choice of one row from each table; the last table varies fastest."""
    rows: Int64s = np.indices([table.num_rows for table in tables]).reshape(len(tables), -1)
    taken = [table.take(from_numpy(row)) for table, row in zip(tables, rows, strict=True)]
    return pa.Table.from_arrays(
        [column for table in taken for column in table.columns],
        [name for table in taken for name in table.column_names],
    )


def _with_age_and_employment_joined(marginals: list[Marginal]) -> list[Marginal]:
    traits = [(marginal, read_traits(marginal.values)) for marginal in marginals]
    ages = [(marginal, each.age_years) for marginal, each in traits if np.isfinite(each.age_years).any()]
    jobs = [
        (marginal, each.employment)
        for marginal, each in traits
        if each.employment.any() and np.isnan(each.age_years).all()
    ]
    if not ages or not jobs:
        return marginals
    (age, age_years), (job, employment) = ages[0], jobs[0]
    affinity = np.array([_employment_shares_at(years)[employment] for years in age_years])
    joint = np.repeat(affinity[np.newaxis], len(age.shares), axis=0)
    for _ in range(_FITTING_ROUNDS):
        joint *= (job.shares / np.maximum(joint.sum(axis=1), 1e-300))[:, np.newaxis, :]
        joint *= (age.shares / np.maximum(joint.sum(axis=2), 1e-300))[:, :, np.newaxis]
    joined = Marginal(_combinations([age.values, job.values]), joint.reshape(len(joint), -1))
    return [joined if marginal is age else marginal for marginal in marginals if marginal is not job]


def _employment_shares_at(age_years: float) -> Floats:
    """The built-in population's share of each `Employment` in the nearest age band."""
    shares: Floats = np.ones(len(Employment))
    if not math.isnan(age_years):
        profiles = built_in_profiles()
        traits = read_traits(profiles)
        gap = np.abs(traits.age_years - age_years)
        gap[(traits.age_years < WORKING_AGE_YEARS) != (age_years < WORKING_AGE_YEARS)] = np.inf
        weights = np.where(gap == gap.min(), to_numpy(profiles["weight"]), 0)
        shares = np.bincount(traits.employment, weights / weights.sum(), len(Employment)).astype(np.float64)
        shares += _UNLIKELY
        shares[Employment.UNKNOWN] = 1 / len(Employment)
    return shares
