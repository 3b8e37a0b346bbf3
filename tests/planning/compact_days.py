"""Plans of the compact planner as data frames, for tests of the planner and of its fit."""

from datetime import date, timedelta

import numpy as np
import pandas as pd

from copb.calibration.habits import built_in_habits
from copb.intentions import Intentions
from copb.people.residents import Employment, Residents
from copb.people.traits import Traits
from copb.planning.compact import CompactPlanner

MONDAY = date(2025, 6, 2)
AT_HOME = ["home", "sleep"]


def planned(
    numbers,
    employment=Employment.UNKNOWN,
    age=np.nan,
    *,
    habits=None,
    intentions=None,
    start=MONDAY,
    days=7,
    seed=0,
):
    """A row a step, for residents who share one profile."""
    intentions = intentions or Intentions()
    traits = Traits(np.array([employment], np.int8), np.array([age], float), np.zeros(1, np.int8))
    dates = [start + timedelta(day) for day in range(days)]
    residents = Residents(numbers, None, np.zeros(len(numbers), np.int64), *[None] * 6)
    plans = CompactPlanner(habits or built_in_habits(), intentions, traits, dates, seed).plan(residents)
    plan = np.repeat(np.arange(len(numbers) * days), np.diff(plans.offsets))
    return pd.DataFrame(
        {
            "person_id": numbers.start + plan // days,
            "date": np.datetime64(start) + plan % days,
            "intention": np.array(intentions.names)[plans.intention],
            "start_s": plans.start_s,
            "duration_s": plans.duration_s,
            "end_s": plans.start_s + plans.duration_s,
        }
    )


def share_of_days(steps, is_wanted):
    """The share of days that have a wanted step."""
    return is_wanted.groupby([steps.person_id, steps.date]).any().mean()


def departures(steps):
    """The steps that end in a trip."""
    home = steps.intention.isin(AT_HOME)
    return steps[~(home & home.shift(-1, fill_value=True))]
