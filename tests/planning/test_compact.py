from datetime import timedelta

import msgspec
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench import realism_nhts
from copb import intentions as codes
from copb.calibration.habits import BUILT_IN_PATH, LARGEST_PARAMETER, Habits, built_in_habits
from copb.intentions import BUILT_IN, Intention, Intentions
from copb.kernels import planner
from copb.people.residents import Employment
from copb.planning.plans import DAY_S
from tests.planning.compact_days import AT_HOME, MONDAY, departures, planned, share_of_days

HOUR_S = 3600


@pytest.fixture(scope="module")
def anyone():
    return planned(range(40_000))


@pytest.fixture(scope="module")
def workers():
    return planned(range(5000), Employment.EMPLOYED, 40)


def assert_plans_are_valid(steps, plan_count):
    day = steps.groupby(["person_id", "date"])
    assert day.ngroups == plan_count
    assert day.size().max() <= planner.MOST_STEPS
    assert (day.start_s.first() == 0).all()
    assert day.intention.first().isin(AT_HOME).all()
    assert (steps.duration_s > 0).all()
    assert (steps.start_s < DAY_S).all()
    assert (steps.start_s >= day.end_s.shift(fill_value=0)).all()
    last = day.last()
    assert (last.end_s >= DAY_S).all()
    assert (last.end_s[last.intention.isin(AT_HOME)] == DAY_S).all()
    assert not (steps.intention.isin([*AT_HOME, "work"]) & (steps.intention == day.intention.shift())).any()


def test_the_kernel_uses_the_engines_codes():
    assert (planner.WORK, planner.HOME, planner.SLEEP) == (codes.WORK, codes.HOME, codes.SLEEP)
    assert len(BUILT_IN) == planner.INTENTIONS
    assert planner.CHILDREN == Employment.STUDENT


def test_built_in_plans_fill_each_day(anyone):
    assert_plans_are_valid(anyone, 40_000 * 7)


@settings(max_examples=20)
@given(st.integers(0, 2**32), st.sampled_from([0.3, 2, 50]), st.sampled_from(Employment))
def test_any_parameters_that_load_give_valid_plans(seed, spread, employment):
    random = np.random.default_rng(seed)
    parameters = {
        name: random.normal(0, spread, len(values)).clip(-LARGEST_PARAMETER, LARGEST_PARAMETER).tolist()
        for name, values in built_in_habits().parameters.items()
    }
    steps = planned(range(200), employment, habits=Habits([1.0], parameters), seed=seed)
    assert_plans_are_valid(steps, 200 * 7)


def test_batches_do_not_change_a_plan():
    parts = pd.concat([planned(range(37)), planned(range(37, 100))], ignore_index=True)
    pd.testing.assert_frame_equal(planned(range(100)), parts)


def test_the_seed_and_the_date_change_the_plans():
    times = planned(range(50)).start_s
    assert not times.equals(planned(range(50), seed=1).start_s)
    assert not times.equals(planned(range(50), start=MONDAY + timedelta(7)).start_s)


def test_no_residents_have_no_plans():
    assert planned(range(0)).empty


@pytest.mark.parametrize("employment", [Employment.RETIRED, Employment.NOT_EMPLOYED])
def test_people_without_a_job_never_work(employment):
    assert "work" not in set(planned(range(3000), employment).intention)


def test_weekends_differ_from_weekdays(workers):
    weekdays, weekends = (steps for _, steps in workers.groupby(workers.date.dt.day_of_week >= 5))
    assert share_of_days(weekdays, weekdays.intention == "work") > 0.45
    assert share_of_days(weekends, weekends.intention == "work") < 0.2


def test_age_stands_in_for_unknown_employment():
    younger, older = (planned(range(3000), age=age, days=5) for age in (30, 75))
    assert share_of_days(younger, younger.intention == "work") > 0.4
    assert share_of_days(older, older.intention == "work") < 0.2


def test_a_worker_keeps_about_the_same_hours(workers):
    shifts = workers[(workers.intention == "work") & (workers.date.dt.day_of_week < 5)]
    start_s = shifts.groupby(["person_id", "date"]).start_s.first()
    own_change_s = start_s.groupby("person_id").diff().abs().median()
    strangers_change_s = start_s.groupby("date").diff().abs().median()
    assert own_change_s < 0.6 * HOUR_S < strangers_change_s / 2


def test_departures_do_not_spike_at_midnight_or_four(anyone):
    per_half_hour = np.bincount(departures(anyone).end_s % DAY_S // 1800)
    assert per_half_hour[0] < 1.3 * per_half_hour[47] < 1.3 * per_half_hour[44]
    assert per_half_hour[8] < max(per_half_hour[7], per_half_hour[10])


def test_times_do_not_pile_on_round_minutes(anyone):
    per_minute = np.bincount(departures(anyone).end_s // 60 % 60)
    assert per_minute.max() < 1.15 * per_minute.mean()


def test_sleep_follows_its_rule(anyone):
    sleep = anyone[anyone.intention == "sleep"]
    assert 7 < sleep.duration_s.sum() / HOUR_S / (40_000 * 7) < 8.2
    onsets = np.bincount(sleep.start_s[sleep.start_s > 0] // 900, minlength=96)
    assert 0.6 * onsets[95] < onsets[0] < 1.1 * onsets[95]
    after_waking = anyone.shift(-1)[(anyone.intention == "sleep") & (anyone.end_s < DAY_S)]
    assert (after_waking.intention == "home").all()
    assert after_waking.duration_s.min() >= planner.SHORTEST_ROUTINE_S


def test_a_night_away_ends_before_the_next_days_first_trip(anyone):
    first_trip_s = departures(anyone).groupby(["person_id", "date"]).end_s.first()
    nights = anyone[anyone.end_s > DAY_S]
    next_day = pd.MultiIndex.from_arrays([nights.person_id, nights.date + timedelta(1)])
    margin_s = first_trip_s.reindex(next_day).to_numpy() - (nights.end_s - DAY_S)
    assert margin_s.min() >= planner.TRAVEL_ALLOWANCE_S


def test_a_users_intentions_take_their_share_and_change_nothing_else():
    own = (Intention("worship", "pray", "leisure", 0.25), Intention("library", "read", "leisure", 0.1))
    plain = planned(range(10_000))
    steps = planned(range(10_000), intentions=Intentions(BUILT_IN + own))
    shares = steps.intention[plain.intention == "leisure"].value_counts(normalize=True)
    assert shares.to_dict() == pytest.approx({"leisure": 0.65, "worship": 0.25, "library": 0.1}, abs=0.015)
    pd.testing.assert_frame_equal(steps.replace({"worship": "leisure", "library": "leisure"}), plain)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda habits: habits["parameters"]["clock"].pop(), "'clock' parameters"),
        (lambda habits: habits["parameters"].pop("next"), "'next' parameters"),
        (lambda habits: habits["parameters"]["span"].__setitem__(0, 1e9), "from -20 to 20"),
        (lambda habits: habits["intentions_per_day"].clear(), "add up to 1"),
    ],
)
def test_damaged_habits_are_refused(damage, cause):
    habits = msgspec.json.decode(BUILT_IN_PATH.read_bytes())
    damage(habits)
    with pytest.raises(msgspec.ValidationError, match=cause):
        msgspec.convert(habits, Habits)


def test_built_in_days_match_held_out_survey_days(real_data):
    scores = [realism_nhts.score_seed(real_data, seed) for seed in range(3)]
    for name, target in realism_nhts.TARGETS.items():
        assert np.mean([score[name] for score in scores]) <= target, name
