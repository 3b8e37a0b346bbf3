"""Deals the model's plans out to residents, each of whom keeps slightly different hours."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

import numpy as np
import pyarrow as pa

from copb.kernels.arrays import Floats, Int32s, Int64s
from copb.kernels.randomness import root_key, uniforms
from copb.planning.diary import Step
from copb.planning.plans import DAY_S, Plans
from copb.tables.columns import from_numpy, from_texts

_KNOTS_S = np.array([0, 4, 13, 21, 24]) * 3600
"""A resident's clock is shifted at each inner knot, and runs evenly between knots."""
_WHOLE_DAY_SHIFT_S = 25 * 60
_KNOT_SHIFT_S = 15 * 60


def deal(plans: Sequence[Sequence[Step]], ids: Sequence[str], plan_of_day: Int64s, places: bool) -> Plans:
    """One copy of `plans[p]` for each p in `plan_of_day`."""
    steps = [step for plan in plans for step in plan]
    intention, start_min, end_min, reason, place = zip(*steps, strict=True)
    lengths = np.array([len(plan) for plan in plans])
    offsets = np.concatenate([[0], np.cumsum(lengths[plan_of_day])])
    firsts = np.cumsum(lengths) - lengths
    source = np.repeat(firsts[plan_of_day] - offsets[:-1], lengths[plan_of_day]) + np.arange(offsets[-1])

    reasons = list(dict.fromkeys(filter(None, reason)))
    codes = {text: code for code, text in enumerate(reasons)}
    reason_code = np.array([codes.get(text, -1) for text in reason], np.int32)[source]
    distinct_ids, id_code = np.unique(ids, return_inverse=True)
    start_s = 60 * np.array(start_min, np.int32)
    return Plans(
        offsets=offsets,
        intention=np.array(intention, np.int8)[source],
        start_s=start_s[source],
        duration_s=(60 * np.array(end_min, np.int32) - start_s)[source],
        place=np.array(place, np.int32)[source] if places else None,
        reason=pa.DictionaryArray.from_arrays(from_numpy(reason_code, reason_code >= 0), from_texts(reasons)),
        plan_id=pa.DictionaryArray.from_arrays(
            from_numpy(id_code[plan_of_day].astype(np.int32)), from_texts(distinct_ids.tolist())
        ),
    )


def spread(plans: Plans, numbers: range, dates: Sequence[date], seed: int) -> Plans:
    """Moves each resident-day's times by up to 40 minutes. Order is kept, and midnight stays put."""
    resident = np.arange(numbers.start, numbers.stop)[:, None]
    ordinal = np.array([day.toordinal() for day in dates], np.int64)
    keys = (resident * date.max.toordinal() + ordinal).ravel()

    def either_way(purpose: str) -> Floats:
        return 2 * uniforms(root_key(seed, f"spread {purpose}"), keys) - 1

    shifts_s = np.zeros((len(keys), len(_KNOTS_S)))
    shifts_s[:, 1:-1] = _WHOLE_DAY_SHIFT_S * either_way("day")[:, None]
    for knot in range(1, len(_KNOTS_S) - 1):
        shifts_s[:, knot] += _KNOT_SHIFT_S * either_way(f"knot {knot}")
    plan = np.repeat(np.arange(len(keys)), np.diff(plans.offsets))

    def shifted(time_s: Int32s) -> Int32s:
        knot = np.searchsorted(_KNOTS_S, np.minimum(time_s, DAY_S - 1), side="right") - 1
        along = (time_s - _KNOTS_S[knot]) / (_KNOTS_S[knot + 1] - _KNOTS_S[knot])
        shift_s = shifts_s[plan, knot] * (1 - along) + shifts_s[plan, knot + 1] * along
        return np.asarray(time_s + shift_s.round(), np.int32)

    start_s = shifted(plans.start_s)
    return replace(plans, start_s=start_s, duration_s=shifted(plans.start_s + plans.duration_s) - start_s)
