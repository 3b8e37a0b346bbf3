"""Fits the compact planner to a run's plans, so that a few thousand paid plans can drive millions."""

from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from copb.calibration.days import observed_from_plans
from copb.calibration.habits_fitting import fit_habits
from copb.calibration.model import Calibration
from copb.errors import InputError
from copb.intentions import Intentions
from copb.planning.options import FAILED_PLAN_ID
from copb.runs.folder import Run, source_folder

_MOST_DAYS = 200_000


def fit_to_plans(source: Run | str | Path, base: Calibration, intentions: Intentions) -> Calibration:
    """`base` with the habits of the run's plans. Where they say little, those of `base` remain."""
    run = Run.open(source_folder(source))
    if missing := [name for name in run.manifest["intentions"] if name not in intentions.names]:
        raise InputError(f"{run.folder} has the intention {missing[0]!r}; give its file as --intentions")
    plans, people = [], []
    seen: set[str] = set()
    days = 0
    for steps, residents in zip(run.parts("plans"), run.parts("people"), strict=True):
        if "plan_id" in steps.column_names:
            chosen = _first_followers(steps, seen)
            steps, residents = (
                table.filter(pc.is_in(table["person_id"], chosen)) for table in (steps, residents)
            )
        plans.append(steps)
        people.append(residents)
        days += residents.num_rows * len(run.dates)
        if days >= _MOST_DAYS:
            break
    if not days:
        raise InputError(f"{run.folder} has no resident whose conversations all succeeded")
    observed = observed_from_plans(pa.concat_tables(plans), pa.concat_tables(people), intentions)
    planner = run.manifest["planner"]["note"]
    note = f"habits fitted to {days:,} days planned by {planner}, starting from ({base.note})"
    return msgspec.structs.replace(base, habits=fit_habits(observed, base.habits), note=note)


def _first_followers(steps: pa.Table, seen: set[str]) -> pa.Array:
    """The residents who first follow a plan. A reused plan is one piece of evidence, not twenty."""
    steps = pa.table({"plan_id": steps["plan_id"].cast(pa.string()), "person_id": steps["person_id"]})
    failed = steps.filter(pc.equal(steps["plan_id"], FAILED_PLAN_ID))["person_id"]
    steps = steps.filter(pc.invert(pc.is_in(steps["person_id"], failed.combine_chunks())))
    plan_ids = pc.unique(steps["plan_id"])
    new = plan_ids.filter(pa.array([name not in seen for name in plan_ids.to_pylist()], pa.bool_()))
    seen.update(new.to_pylist())
    return pc.unique(steps["person_id"].take(pc.index_in(new, steps["plan_id"].combine_chunks())))
