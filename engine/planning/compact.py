"""The compact planner: a small statistical model of days, which needs no language model."""

from collections.abc import Sequence
from datetime import date

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from copb.calibration import habits_model as model
from copb.calibration.habits import Habits
from copb.intentions import BUILT_IN, Intentions
from copb.kernels.arrays import Bools, Float32s, Floats
from copb.kernels.planner import HOURS, INTENTIONS, MOST_STEPS, SLOTS, Steps, Tables, fill_plans
from copb.kernels.randomness import root_key
from copb.people.residents import Residents
from copb.people.traits import Traits
from copb.planning.plans import Plans

# Odds below this share of the likeliest are raised to it, so that no product of two is zero in float32.
_LEAST_LOG_ODDS = -35.0


class CompactPlanner:
    """Plans consecutive `dates`. A resident's plans do not depend on who is planned with them."""

    def __init__(
        self, habits: Habits, intentions: Intentions, traits: Traits, dates: Sequence[date], seed: int
    ):
        self._tables = _tables(habits, intentions)
        self._group, self._age_band = model.groups_and_age_bands(traits.employment, traits.age_years)
        self._first_ordinal = dates[0].toordinal()
        self._is_weekend = (dates[0].weekday() + np.arange(len(dates) + 1)) % 7 >= 5
        self._key = root_key(seed, "compact plan")

    def plan(self, residents: Residents) -> Plans:
        plan_count = len(residents.numbers) * (len(self._is_weekend) - 1)
        room = plan_count * MOST_STEPS + 1  # pages that are never written take no memory
        steps = Steps(
            np.empty(plan_count + 1, np.int64),
            np.empty(room, np.int8),
            np.empty(room, np.int32),
            np.empty(room, np.int32),
        )
        fill_plans(
            self._tables,
            self._key,
            residents.numbers.start,
            self._group[residents.profile_row],
            self._age_band[residents.profile_row],
            self._first_ordinal,
            self._is_weekend,
            steps,
        )
        used = steps.offsets[-1]
        return Plans(steps.offsets, steps.intention[:used], steps.start_s[:used], steps.duration_s[:used])


def _tables(habits: Habits, intentions: Intentions) -> Tables:
    def odds(log_odds: model.LogOdds, possible: Bools | bool = True, axes: int = 1) -> Float32s:
        table = log_odds.table(habits.of(log_odds)).astype(np.float32)
        table -= table.max(tuple(range(-axes, 0)), keepdims=True)
        result: Float32s = np.exp(np.maximum(table, _LEAST_LOG_ODDS)) * possible
        return result

    pattern = odds(model.PATTERN, model.possible_patterns(), axes=2)
    clock, span = odds(model.CLOCK).reshape(-1, SLOTS), odds(model.SPAN).reshape(-1, SLOTS)
    clock_from = sliding_window_view(np.pad(clock, ((0, 0), (0, SLOTS - 1))), SLOTS, axis=1)
    return Tables(
        work_share=pattern[..., 1, :].sum(-1) / pattern.sum((-2, -1)),
        trips_up_to=_up_to(pattern),
        clock_odds=clock,
        span_odds=span,
        odds_total=np.einsum("sfk,sk->sf", clock_from, span),
        next_up_to=_up_to(odds(model.NEXT, model.possible_next()).reshape(-1, HOURS, INTENTIONS)),
        overnight_up_to=_up_to(odds(model.OVERNIGHT)),
        variant_up_to=np.cumsum(_variant_shares(intentions), axis=1, dtype=np.float32),
    )


def _up_to(odds: Float32s) -> Float32s:
    """Cumulative shares without the last, which is 1, so that no draw can pass the end."""
    running = np.cumsum(odds, axis=-1)
    return np.asarray(
        running[..., :-1] / np.maximum(running[..., -1:], np.finfo(np.float32).tiny), np.float32
    )


def _variant_shares(intentions: Intentions) -> Floats:
    own = intentions.all[len(BUILT_IN) :]
    shares = [[variant.share * (variant.like == base.name) for variant in own] for base in BUILT_IN]
    return np.array(shares, float)
