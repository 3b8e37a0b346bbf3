"""The planner behind --plans: it hands out an earlier run's plans, to that run's residents."""

import datetime
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from copb.errors import InputError
from copb.intentions import Intentions
from copb.people.residents import Residents
from copb.planning.plans import Plans
from copb.runs.folder import Run
from copb.runs.plan_tables import plans_from_rows
from copb.tables.columns import from_numpy, to_numpy

_PLACE_COLUMNS = ["home_poi_id", "home_lon", "home_lat", "work_poi_id", "work_lon", "work_lat"]


def saved_population(run: Run, people: int | None) -> pa.Table:
    """The run's residents without their places. Asked for more, it goes round them again under new ids."""
    table = run.table("people").drop_columns(_PLACE_COLUMNS)
    if people is None or people <= len(table):
        return table.slice(0, people)
    profiles = table.drop_columns(
        [name for name in ("person_id", "household_id") if name in table.column_names]
    )
    numbers = np.arange(people)
    ids = from_numpy(numbers)
    return (
        profiles.take(from_numpy(numbers % len(table))).append_column("person_id", ids)
        if profiles.num_columns
        else pa.table({"person_id": ids})
    )


class SavedPlanner:
    def __init__(self, run: Run, intentions: Intentions, dates: Sequence[datetime.date], same_ids: bool):
        """`same_ids` insists that each resident has the id of the saved resident whose plans they get."""
        self._run = run
        self._intentions = intentions
        self._same_ids = same_ids
        self._parts = run.part_ranges("plans")
        saved_dates = run.dates
        self._saved_days = len(saved_dates)
        self._days = np.array([self._day_like(date, day, saved_dates) for day, date in enumerate(dates)])

    def _day_like(self, date: datetime.date, day: int, saved: list[datetime.date]) -> int:
        if date in saved:
            return saved.index(date)
        alike = [i for i, other in enumerate(saved) if other.weekday() == date.weekday()] or [
            i for i, other in enumerate(saved) if (other.weekday() > 4) == (date.weekday() > 4)
        ]
        if not alike:
            kind = "weekend day" if date.weekday() > 4 else "weekday"
            raise InputError(
                f"--plans {self._run.folder} holds no {kind}, which {date} needs; choose other dates"
            )
        return alike[day % len(alike)]

    def plan(self, residents: Residents) -> Plans:
        pieces = []
        number = residents.numbers.start
        while number < residents.numbers.stop:
            saved_number = number % self._parts[-1].stop
            part = next(part for part in self._parts if saved_number in part)
            count = min(part.stop - saved_number, residents.numbers.stop - number)
            ids = residents.table["person_id"].slice(number - residents.numbers.start, count)
            pieces.append(self._rows_for(part, saved_number - part.start, ids))
            number += count
        return plans_from_rows(pa.concat_tables(pieces), self._intentions)

    def _rows_for(self, part: range, first: int, ids: pa.ChunkedArray) -> pa.Table:
        if self._same_ids and self._run.part("people", part)["person_id"].slice(first, len(ids)) != ids:
            raise InputError(
                f"--population must list the residents of --plans {self._run.folder}, with the same ids in "
                "the same order; leave it out to keep those residents and give them new homes"
            )
        rows = self._run.part("plans", part).drop_columns(["person_id", "date"])
        offsets = np.append(np.flatnonzero(to_numpy(rows["step"]) == 0), len(rows))
        plans = (np.arange(first, first + len(ids))[:, None] * self._saved_days + self._days).ravel()
        lengths = offsets[plans + 1] - offsets[plans]
        shifts = offsets[plans] - (np.cumsum(lengths) - lengths)
        return rows.take(from_numpy(np.repeat(shifts, lengths) + np.arange(lengths.sum())))
