"""Promises that hold for any plan."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from copb.calibration.model import load_calibration
from copb.grounding.grounder import Grounder
from copb.intentions import Intentions
from copb.kernels.geometry import distances_km
from copb.places.demo import demo_city
from tests.grounding.scenes import MONDAY, dates, ground, plans_of, residents_of, town

NAMES = Intentions().names
CITY = demo_city(3000)
# Far enough apart that many outings cannot be reached, and with no place for sports or excursions.
COUNTRY = town(
    ("home", 0, 0), ("work", 150, 0), ("eat", 0.3, 0), ("eat", 0, 400), ("shop", 0, 0),
    ("shop", 20, 0), ("leisure", -900, 0), ("medical", 3, 3), ("errands", 5000, 0),
)  # fmt: skip


@st.composite
def plans(draw):
    starts = [0, *sorted(draw(st.sets(st.integers(1, 86_399), max_size=9)))]
    ends = [draw(st.integers(start + 1, after)) for start, after in pairwise(starts)]
    ends.append(86_400 + draw(st.sampled_from([0, 30, 3600, 50_000])))
    names = [draw(st.sampled_from(NAMES if start else ["sleep", "home"])) for start in starts]
    return [(name, start / 3600, end / 3600) for name, start, end in zip(names, starts, ends, strict=True)]


@pytest.mark.parametrize("city", [CITY, COUNTRY], ids=["city", "country"])
@given(days=st.lists(plans(), min_size=1, max_size=4))
def test_stays_and_trips_fill_each_day_and_make_sense(city, days):
    stays, grounded = ground(city, days, residents=12)
    before = stays.shift()
    follows = stays.person_id == before.person_id
    gap_s = (stays.start - before.end).dt.total_seconds()
    km = distances_km(before.lon.fillna(0), before.lat.fillna(0), stays.lon, stays.lat)
    moved = follows & (km > 0)
    assert (stays.end > stays.start).all()
    assert (gap_s[follows & ~moved] == 0).all()
    assert (gap_s[moved] >= km[moved] / 150 * 3600).all()
    assert (stays["mode"].notna() == moved).all()
    assert np.allclose(stays.trip_km[moved], km[moved], rtol=1e-5)
    assert (stays.trip_km[stays["mode"] == "walk"] < 5.2).all()
    assert grounded.counts["trips"] == moved.sum()

    day = stays.groupby(["person_id", stays.start.dt.normalize().rename("midnight")])
    bounds = day.agg(opens=("start", "first"), closes=("end", "last")).reset_index()
    assert len(bounds) == 12 * len(days)
    assert bounds.midnight.min() == pd.Timestamp(MONDAY)
    assert (bounds.opens == bounds.midnight).all()
    assert (bounds.closes == bounds.midnight + pd.Timedelta(days=1)).all()
    assert not (moved & (stays.start == stays.start.dt.normalize())).any()

    served = np.array(city.intentions.place_kinds)[city.places.kind[stays.poi_id]]
    assert (served == stays.intention.astype(str).replace("sleep", "home")).all()
    people = grounded.people.to_pandas().set_index("person_id").loc[stays.person_id].reset_index()
    assert (stays.poi_id == people.home_poi_id)[served == "home"].all()
    assert (stays.poi_id == people.work_poi_id)[served == "work"].all()


def test_batches_do_not_change_a_row_but_seeds_do():
    day = [("sleep", 0, 7), ("work", 8, 12), ("eat", 12.2, 13), ("shop", 14, 15), ("home", 16, 24)]

    def rows(batches, seed):
        grounder = Grounder(CITY, load_calibration(), dates(3), seed)
        return pa.Table.from_batches(
            grounder.ground(residents_of(CITY, numbers), plans_of([day] * 3 * len(numbers))).stays
            for numbers in batches
        )

    whole = rows([range(50)], seed=1)
    assert whole.equals(rows([range(1), range(1, 31), range(31, 50)], seed=1))
    assert not whole.equals(rows([range(50)], seed=2))
