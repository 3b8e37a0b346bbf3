"""Fits the compact planner to real days: the likeliest parameters under a Gaussian prior."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from copb.calibration import habits_model as model
from copb.calibration.days import ObservedDays
from copb.calibration.habits import LARGEST_PARAMETER, Habits
from copb.calibration.habits_decisions import Cases, decisions_in
from copb.calibration.habits_model import LogOdds
from copb.kernels.arrays import Bools, Floats, Int64s
from copb.kernels.planner import SLOTS

_MOST_ITERATIONS = 150
_STEPS_AT_HOME = 3  # sleep, home and sleep

Lookup = tuple[LogOdds, Int64s]
"""A table, and for each context and outcome the flat position in it whose log odds apply."""


def fit_habits(days: ObservedDays, prior: Habits | None) -> Habits:
    """Where `days` say little, the result stays near `prior`. With no prior it stays near even odds."""

    def start(odds: LogOdds) -> Floats:
        return np.zeros(len(odds.spreads)) if prior is None else prior.of(odds)

    patterns, trips, nights_away = decisions_in(days)
    trips = _also_as_unknown(trips, "group")
    all_patterns = _also_as_unknown(_also_as_unknown(patterns, "group"), "age")
    fitted = {
        **_fit_choice(model.PATTERN, all_patterns, model.possible_patterns(), start, outcome_axes=2),
        **_fit_departures(trips, start),
        **_fit_choice(model.NEXT, trips, model.possible_next(), start),
        **_fit_choice(model.OVERNIGHT, nights_away, np.ones(model.OVERNIGHT.shape, bool), start),
    }
    return Habits(
        intentions_per_day=_steps_per_day(fitted[model.PATTERN.name], patterns),
        parameters={
            name: (np.clip(values, -LARGEST_PARAMETER, LARGEST_PARAMETER).round(2) + 0.0).tolist()
            for name, values in fitted.items()
        },
    )


def _also_as_unknown(cases: Cases, axis: str) -> Cases:
    """Counts each case with a known trait again without it, so that the unknown level fits everyone."""
    known = cases.levels[axis] > 0
    levels = {name: np.append(level, level[known] * (name != axis)) for name, level in cases.levels.items()}
    return Cases(levels, np.append(cases.weight, cases.weight[known]))


def _counts(cases: Cases, context: Int64s, outcome: Int64s, outcomes: int) -> tuple[Int64s, Floats]:
    """The contexts that occur, and the weight of each outcome in each."""
    contexts, row = np.unique(context, return_inverse=True)
    counts = np.bincount(row * outcomes + outcome, cases.weight, len(contexts) * outcomes)
    return contexts, counts.reshape(-1, outcomes).astype(float)


def _positions(cases: Cases, axes: Sequence[str]) -> Int64s:
    sizes = [model.SIZES[axis] for axis in axes]
    return np.asarray(np.ravel_multi_index([cases.levels[axis] for axis in axes], sizes), np.int64)


def _fit_choice(
    odds: LogOdds, cases: Cases, possible: Bools, start: Callable[[LogOdds], Floats], outcome_axes: int = 1
) -> dict[str, Floats]:
    outcomes = math.prod(odds.shape[-outcome_axes:])
    position = _positions(cases, odds.axes)
    contexts, counts = _counts(cases, position // outcomes, position % outcomes, outcomes)
    cells = contexts[:, None] * outcomes + np.arange(outcomes)
    return _likeliest([(odds, cells)], counts, possible.ravel()[cells], start)


def _fit_departures(trips: Cases, start: Callable[[LogOdds], Floats]) -> dict[str, Floats]:
    context = _positions(trips, model.SITUATION) * SLOTS + trips.levels["since"]
    contexts, counts = _counts(trips, context, trips.levels["slot"], SLOTS)
    since, slot = contexts[:, None] % SLOTS, np.arange(SLOTS)
    row_start = contexts[:, None] - since
    lookups = [(model.CLOCK, row_start + slot), (model.SPAN, row_start + np.maximum(slot - since, 0))]
    return _likeliest(lookups, counts, slot >= since, start)


def _likeliest(
    lookups: Sequence[Lookup], counts: Floats, possible: Bools, start: Callable[[LogOdds], Floats]
) -> dict[str, Floats]:
    """Multinomial logistic regression, in which an outcome's log odds are the sum of the lookups."""
    from scipy.optimize import minimize

    counts = counts * possible
    totals = counts.sum(axis=1, keepdims=True)
    ruled_out = np.where(possible, 0.0, -1e3)
    centre = np.concatenate([start(odds) for odds, _ in lookups])
    precision = np.concatenate([odds.spreads for odds, _ in lookups]) ** -2.0
    splits = np.cumsum([len(odds.spreads) for odds, _ in lookups])[:-1]

    def per_parameter(values: Floats) -> Floats:
        tables = (
            (odds, np.bincount(cells.ravel(), values.ravel(), math.prod(odds.shape)))
            for odds, cells in lookups
        )
        return np.concatenate(
            [odds.per_parameter(table.astype(float).reshape(odds.shape)) for odds, table in tables]
        )

    # Steps are scaled by each parameter's evidence, without which the search takes many times as long.
    scale = (precision + per_parameter(counts)) ** -0.5

    def cost(scaled: Floats) -> tuple[float, Floats]:
        change = scaled * scale
        parts = np.split(centre + change, splits)
        log_odds = ruled_out.copy()
        for (odds, cells), part in zip(lookups, parts, strict=True):
            log_odds += odds.table(part).ravel()[cells]
        log_odds -= log_odds.max(axis=1, keepdims=True)
        weights = np.exp(np.maximum(log_odds, -50))
        sums = weights.sum(axis=1, keepdims=True)
        value = (totals * np.log(sums)).sum() - (counts * log_odds).sum() + (precision * change**2).sum() / 2
        return value, scale * (per_parameter(weights * (totals / sums) - counts) + precision * change)

    options = {"maxiter": _MOST_ITERATIONS, "ftol": 1e-5}
    best = minimize(cost, np.zeros(len(centre)), jac=True, method="L-BFGS-B", options=options).x
    parts = np.split(centre + best * scale, splits)
    return {odds.name: part for (odds, _), part in zip(lookups, parts, strict=True)}


def _steps_per_day(parameters: Floats, patterns: Cases) -> list[float]:
    """The fitted shares, averaged over the sample's people and days."""
    odds = (np.exp(model.PATTERN.table(parameters)) * model.possible_patterns()).sum(axis=-2)
    shares = (odds / odds.sum(axis=-1, keepdims=True)).reshape(-1, odds.shape[-1])
    contexts = _positions(patterns, model.PATTERN.axes[:-2])
    by_trips = np.average(shares[contexts], axis=0, weights=patterns.weight)
    return [0.0] * (_STEPS_AT_HOME - 1) + [round(float(share), 4) for share in by_trips]
