"""Plans as the rows of a run's plans/ table, and back."""

import datetime
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from copb.errors import InputError
from copb.intentions import Intentions
from copb.planning.plans import Plans
from copb.tables.columns import from_numpy, from_texts, to_numpy


def plans_to_rows(
    plans: Plans, person_id: pa.Array, dates: Sequence[datetime.date], intentions: Intentions
) -> pa.RecordBatch:
    plan = np.repeat(np.arange(len(plans.offsets) - 1, dtype=np.int32), np.diff(plans.offsets))
    resident = plan // np.int32(len(dates))
    first_day = (dates[0] - datetime.date(1970, 1, 1)).days
    columns = {
        "person_id": person_id.take(from_numpy(resident)),
        "date": from_numpy(
            plan - resident * np.int32(len(dates)) + np.int32(first_day), arrow_type=pa.date32()
        ),
        "step": from_numpy(np.arange(len(plan)).astype(np.int16) - plans.offsets.astype(np.int16).take(plan)),
        "intention": pa.DictionaryArray.from_arrays(
            from_numpy(plans.intention), from_texts(intentions.names), safe=False
        ),
        "start_s": from_numpy(plans.start_s),
        "duration_s": from_numpy(plans.duration_s),
    }
    if plans.plan_id is not None:
        columns["plan_id"] = plans.plan_id.take(from_numpy(plan))
    if plans.reason is not None:
        columns["reason"] = plans.reason
    return pa.RecordBatch.from_arrays(list(columns.values()), list(columns))


def plans_from_rows(rows: pa.Table, intentions: Intentions) -> Plans:
    """The plans in `rows`, which must be whole plans."""
    columns = {name: rows[name].combine_chunks() for name in rows.column_names}
    names = columns["intention"].dictionary.to_pylist()
    for name in set(names) - set(intentions.names):
        raise InputError(f"the saved plans use the intention {name!r}; pass the same --intentions file")
    codes = np.array([intentions.names.index(name) for name in names], np.int8)
    first_steps = np.flatnonzero(to_numpy(columns["step"]) == 0)
    return Plans(
        offsets=np.append(first_steps, len(rows)),
        intention=codes[to_numpy(columns["intention"].indices)],
        start_s=to_numpy(columns["start_s"]).copy(),
        duration_s=to_numpy(columns["duration_s"]).copy(),
        reason=columns.get("reason"),
        plan_id=columns["plan_id"].take(from_numpy(first_steps)) if "plan_id" in columns else None,
    )
