from collections import Counter
from datetime import date, timedelta
from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from copb.intentions import HOME, SLEEP, WORK
from copb.people.personas import Personas
from copb.planning.diary import Step
from copb.planning.plans import DAY_S
from copb.planning.sharing import Sharing
from copb.planning.spreading import deal, spread

MONDAY = date(2025, 6, 2)
COMMUTE = [Step(SLEEP, 0, 420), Step(WORK, 440, 445, "why"), Step(HOME, 465, 1435), Step(SLEEP, 1435, 1440)]


def dates_of(days):
    return [MONDAY + timedelta(day) for day in range(days)]


def sharing_of(persona, days, reuse):
    persona = np.unique(persona, return_inverse=True)[1]
    names = [str(each) for each in range(persona.max() + 1)]
    personas = Personas(persona, names, names, np.bincount(persona), [])
    return Sharing(np.array, personas, dates_of(days), reuse), persona


def followed(sharing, parts):
    """Each resident's plans, by day."""
    rows = []
    for share in sharing.shares(parts):
        keys = sharing.keys(share.codes)
        rows += [[keys[at] for at in row] for row in share.plan_of_day.reshape(len(share.numbers), -1)]
    return rows


populations = st.lists(st.integers(0, 3), min_size=2, max_size=120)


@given(populations, st.integers(1, 16), st.integers(1, 25))
def test_a_plan_serves_at_most_reuse_days_of_its_own_persona_and_kind(persona, days, reuse):
    sharing, persona = sharing_of(persona, days, reuse)
    rows = followed(sharing, [range(len(persona))])
    served = Counter((key.persona, key.kind, key.number) for row in rows for key in row)
    assert max(served.values()) <= reuse
    assert sharing.plans_by_shard(len(persona), 1) == [len(served)]
    for own, row in zip(persona, rows, strict=True):
        assert {key.persona for key in row} == {own}
        assert [key.kind == "weekend" for key in row] == [day.weekday() > 4 for day in dates_of(days)]
        assert len(set(row[:5])) >= min(days, 2)


@given(populations, st.integers(1, 9), st.data())
def test_cutting_or_skipping_parts_changes_nobodys_plans(persona, days, data):
    sharing, _ = sharing_of(persona, days, 5)
    cuts = sorted(data.draw(st.sets(st.integers(1, len(persona) - 1), max_size=4)))
    parts = [range(*edges) for edges in pairwise([0, *cuts, len(persona)])]
    whole = followed(sharing, [range(len(persona))])
    assert followed(sharing, parts) == whole
    assert followed(sharing, parts[-1:]) == whole[parts[-1].start :]


def test_full_cohorts_reach_the_reuse_and_never_repeat_a_day():
    sharing, _ = sharing_of([0] * 40, 7, 20)
    rows = followed(sharing, [range(40)])
    assert set(Counter(key for row in rows for key in row).values()) == {20}
    assert all(len(set(row)) == 7 for row in rows)


def test_dealing_copies_each_plan_with_its_reasons():
    plans = deal([COMMUTE, [Step(HOME, 0, 1440, "rest")]], ["b", "a"], np.array([1, 0, 1]), places=False)
    assert plans.offsets.tolist() == [0, 1, 5, 6]
    assert plans.intention.tolist() == [HOME, SLEEP, WORK, HOME, SLEEP, HOME]
    assert plans.reason.to_pylist() == ["rest", None, "why", None, None, "rest"]
    assert plans.plan_id.to_pylist() == ["a", "b", "a"]


def test_spreading_scatters_departures_and_keeps_the_day_whole():
    def spread_over(numbers):
        plans = deal([COMMUTE], ["a"], np.zeros(len(numbers), np.int64), places=False)
        plans = spread(plans, numbers, [MONDAY], seed=0)
        return plans.start_s.reshape(-1, 4), (plans.start_s + plans.duration_s).reshape(-1, 4)

    start_s, end_s = spread_over(range(2000))
    assert (start_s[:, 0] == 0).all() and (end_s[:, -1] == DAY_S).all()
    assert (end_s > start_s).all() and (start_s[:, 1:] >= end_s[:, :-1]).all()
    assert np.abs(end_s[:, 0] - 420 * 60).max() <= 40 * 60
    assert abs(end_s[:, 0].mean() - 420 * 60) < 60
    assert np.bincount(end_s[:, 0] // 60).max() < 0.04 * 2000
    assert (spread_over(range(1500, 2000))[0] == start_s[1500:]).all()
