from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

from copb.calibration.days import observed_days, observed_from_plans
from copb.calibration.habits import built_in_habits
from copb.calibration.habits_fitting import fit_habits
from copb.calibration.habits_model import ALL_LOG_ODDS
from copb.intentions import Intentions
from copb.people.residents import Employment
from copb.people.table import read_people
from copb.tables.stays import read_stays
from tests.planning.compact_days import AT_HOME, departures, planned, share_of_days


def late_shift(people):
    """Wednesdays on which everyone leaves for work at about 14:00 and leaves it at about 22:00."""
    random, midnight, rows = np.random.default_rng(0), datetime(2024, 6, 5), []
    for person in range(people):
        leaves, finishes = random.normal([14, 22], 0.3)
        day = [("home", 0, leaves), ("work", leaves + 0.3, finishes), ("home", finishes + 0.3, 24)]
        for intention, *hours in day:
            start, end = (midnight + timedelta(minutes=round(60 * hour)) for hour in hours)
            rows.append({"person_id": person, "start": start, "end": end, "intention": intention})
    return observed_days(pa.Table.from_pylist(rows), None, None)


@pytest.fixture(scope="module")
def late_habits():
    return fit_habits(late_shift(50), built_in_habits())


def hourly_shares(steps):
    return np.bincount(departures(steps).end_s // 3600 % 24, minlength=24) / len(departures(steps))


@pytest.mark.parametrize("odds", ALL_LOG_ODDS, ids=lambda odds: odds.name)
def test_the_gradient_is_the_tables_transpose(odds):
    random = np.random.default_rng(0)
    parameters, table = random.normal(size=len(odds.spreads)), random.normal(size=odds.shape)
    assert (odds.table(parameters) * table).sum() == pytest.approx(parameters @ odds.per_parameter(table))


def test_fitting_a_planners_own_plans_recovers_its_days():
    steps = planned(range(3000), Employment.EMPLOYED)
    people = pa.table({"person_id": np.arange(3000), "employment": ["employed"] * 3000})
    habits = fit_habits(observed_from_plans(pa.Table.from_pandas(steps), people, Intentions()), None)
    again = planned(range(3000), Employment.EMPLOYED, habits=habits, seed=1)
    assert np.abs(hourly_shares(again) - hourly_shares(steps)).sum() / 2 < 0.04
    shares = [made.intention.value_counts(normalize=True).to_dict() for made in (steps, again)]
    assert shares[1] == pytest.approx(shares[0], abs=0.015)


@pytest.mark.parametrize("employment", [Employment.UNKNOWN, Employment.EMPLOYED])
def test_fifty_days_without_profiles_move_everyones_habits(late_habits, employment):
    steps = planned(range(2000), employment, habits=late_habits, days=5)
    work = steps[steps.intention == "work"]
    assert share_of_days(steps, steps.intention == "work") > 0.9
    assert work.start_s.median() / 3600 == pytest.approx(14.25, abs=0.75)
    assert work.end_s.median() / 3600 == pytest.approx(22, abs=0.75)


def test_a_sample_of_weekdays_leaves_weekends_as_days_off(late_habits):
    built_in, local = (planned(range(3000), habits=habits) for habits in (None, late_habits))
    built_in, local = (steps[steps.date.dt.day_of_week >= 5] for steps in (built_in, local))
    for is_wanted in (lambda steps: steps.intention == "work", lambda steps: ~steps.intention.isin(AT_HOME)):
        assert share_of_days(local, is_wanted(local)) == share_of_days(built_in, is_wanted(built_in))
    assert hourly_shares(local)[9:19].sum() > 0.5


def test_intentions_per_day_count_sleep(late_habits):
    assert np.argmax(late_habits.intentions_per_day) + 1 == len(["sleep", "home", "work", "home", "sleep"])


def test_one_day_is_not_replayed():
    steps = planned(range(3000), habits=fit_habits(late_shift(1), built_in_habits()), days=5)
    work = steps[steps.intention == "work"]
    assert work.start_s.between(13.5 * 3600, 15 * 3600).mean() < 0.25


def test_a_sample_in_which_nobody_goes_out_can_be_fitted():
    day = {
        "start": [datetime(2024, 6, 5)] * 40,
        "end": [datetime(2024, 6, 6)] * 40,
        "intention": ["home"] * 40,
    }
    days = observed_days(pa.table({"person_id": range(40), **day}), None, None)
    steps = planned(range(1000), habits=fit_habits(days, built_in_habits()), days=5)
    assert share_of_days(steps, ~steps.intention.isin(AT_HOME)) < 0.1


def test_the_built_in_habits_are_the_fit_of_the_surveys_training_days(real_data):
    survey = real_data / "nhts2022"
    days = observed_days(
        read_stays(survey / "train_stays.csv.gz"), read_people(survey / "train_people.csv"), None
    )
    for name, values in fit_habits(days, None).parameters.items():
        assert np.abs(np.subtract(values, built_in_habits().parameters[name])).mean() < 0.02, name
