"""Whether generated days give away the real days that they were calibrated on (the paper's D.5)."""

import math
from dataclasses import dataclass

import numpy as np

from copb.errors import InputError
from copb.evaluation.timelines import Timelines
from copb.kernels.arrays import Floats, Int32s, Int64s
from copb.kernels.days import SLOTS
from copb.kernels.overlaps import count_overlaps

FEWEST_PEOPLE = 20
FOLDS = 5
DRAWS = 3
_THREE_IN_A_THOUSAND_Z = 2.75


@dataclass(frozen=True)
class Overlap:
    """Shares of the half hours in which a generated day and a real day agree."""

    mean: float
    """Over all pairs of days."""
    closest: float
    """For a generated day and the real day most like it, on average."""
    copies: float
    """The share of generated days that agree with some real day throughout."""


@dataclass(frozen=True)
class Membership:
    """How often an attacker tells a person in the sample from one outside it. Guessing scores 0.5."""

    logistic_regression: float
    random_forest: float
    people: int
    """On each side of the test."""
    chance_limit: float
    """Guessing beats this about three times in a thousand."""
    leaks: bool
    """Whether an attacker beats that, and it is the sample that the run is closer to."""


def overlap_of(real: Int32s, runs: list[Int32s]) -> Overlap:
    matches, closest = _match(real, np.concatenate(runs))
    return Overlap(
        mean=float(np.average(np.arange(SLOTS + 1), weights=matches.sum(axis=0))) / SLOTS,
        closest=float(closest.mean()) / SLOTS,
        copies=float((closest == SLOTS).mean()),
    )


def features_by_person(real: Timelines, generated: dict[str, list[Int32s]]) -> Floats:
    """Means over each person's days, so that no one is in both the training and the test folds.

    `generated` holds each run's codes, by kind.
    """
    by_day = np.hstack([_features(real.codes[kind], run) for kind, runs in generated.items() for run in runs])
    firsts, counts = np.unique(real.person, return_index=True, return_counts=True)[1:]
    sums: Floats = np.add.reduceat(by_day, firsts)
    return sums / counts[:, None]


def _features(real: Int32s, generated: Int32s) -> Floats:
    """For each real day: its best and mean overlap, and how many generated days reach each eighth."""
    matches = _match(real, generated)[0]
    at_least = np.cumsum(matches[:, ::-1], axis=1)[:, ::-1]
    best = np.count_nonzero(at_least, axis=1) - 1
    mean = matches @ np.arange(SLOTS + 1) / len(generated)
    return np.column_stack([best / SLOTS, mean / SLOTS, np.log1p(at_least[:, SLOTS // 8 :: SLOTS // 8])])


def _match(real: Int32s, generated: Int32s) -> tuple[Int64s, Int32s]:
    matches, closest = np.zeros((len(real), SLOTS + 1), np.int64), np.zeros(len(generated), np.int32)
    count_overlaps(real, generated, matches, closest)
    return matches, closest


def infer_membership(members: Floats, others: Floats, seed: int) -> Membership:
    """Cross-validated accuracy on equal numbers of members and others, averaged over draws of them."""
    try:
        from sklearn.ensemble import RandomForestClassifier
        from sklearn.linear_model import LogisticRegression
        from sklearn.model_selection import cross_val_score
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler
    except ImportError as error:
        raise InputError(
            "Membership inference needs scikit-learn: install copb with its `audit` extra"
        ) from error

    people = min(len(members), len(others))
    if people < FEWEST_PEOPLE:
        raise InputError(
            f"Membership inference needs {FEWEST_PEOPLE} people in each of the sample and the holdout; "
            f"they have {len(members)} and {len(others)}."
        )
    generator = np.random.default_rng(seed)
    attackers = (
        make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
        RandomForestClassifier(min_samples_leaf=3, random_state=int(generator.integers(1 << 31))),
    )
    is_member = np.repeat([True, False], people)
    accuracy = np.zeros(len(attackers))
    for _ in range(DRAWS):
        features = np.vstack([generator.permutation(side)[:people] for side in (members, others)])
        accuracy += [
            cross_val_score(each, features, is_member, cv=FOLDS).mean() / DRAWS for each in attackers
        ]
    limit = 0.5 + _THREE_IN_A_THOUSAND_Z * 0.5 / math.sqrt(2 * people)
    # Every feature grows with closeness.
    scaled = StandardScaler().fit_transform(np.vstack([members, others])).mean(axis=1)
    leaks = accuracy.max() > limit and scaled[: len(members)].mean() > 0
    return Membership(float(accuracy[0]), float(accuracy[1]), people, limit, bool(leaks))
