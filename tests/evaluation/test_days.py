import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from copb import InputError
from copb.evaluation.counts import SparseCounts
from copb.evaluation.sources import Source
from tests.evaluation.diaries import stays_of


def days_of(*rows):
    """For each day, its visits' intentions and hours."""
    labels, days = Source(stays_of(*rows), "the stays").whole()
    visits = [
        (labels.names[code], start / 3600, end / 3600)
        for code, start, end in zip(days.visits.intention, *days.visits[:2], strict=True)
    ]
    return [visits[first:stop] for first, stop in zip(days.offsets, days.offsets[1:], strict=False)]


def test_sleep_is_home_and_a_day_opens_at_four():
    day = days_of((1, 0, 7, "sleep"), (1, 7, 8, "home"), (1, 9, 17, "work"), (1, 18, 28, "home"))
    assert day == [[("home", 4, 8), ("work", 9, 17), ("home", 18, 24)]]


def test_stays_at_one_coordinate_are_one_visit():
    day = days_of((1, 4, 9, "work", 1.0, 2.0), (1, 9, 10, "eat", 1.0, 2.0), (1, 11, 24, "eat", 1.0, 2.1))
    assert day == [[("work", 4, 10), ("eat", 11, 24)]]


def test_a_weekend_at_home_is_whole_days_and_the_last_morning_is_none():
    days = days_of((1, 8, 17, "work"), (1, 18, 56, "home"), (1, 57, 65, "work"), (1, 66, 80, "home"))
    assert days == [
        [("work", 8, 17), ("home", 18, 24)],
        [("home", 4, 24)],
        [("home", 4, 8), ("work", 9, 17), ("home", 18, 24)],
    ]


def test_a_diary_that_arrives_the_next_morning_is_one_day():
    assert days_of((1, 4, 21, "home"), (1, 30, 30, "excursion")) == [[("home", 4, 21)]]


def test_a_stay_without_a_real_end_is_refused():
    with pytest.raises(InputError, match=r"person 7's stay .* lasts over a year"):
        days_of((7, 4, 24 * 400, "home"))


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(5, 100), st.integers(0, 60)), max_size=20))
def test_any_overlapping_stays_make_ordered_days_within_the_hours(spans):
    rows = [(person, start, start + hours, "work") for person, start, hours in spans]
    _, days = Source(stays_of((3, 5, 6, "work"), *rows), "the stays").whole()
    assert (np.diff(days.person * 100_000 + days.date) > 0).all()
    assert (np.diff(days.offsets) > 0).all()
    assert (days.visits.start_s >= 4 * 3600).all()
    assert (days.visits.start_s <= days.visits.end_s).all()
    assert (days.visits.end_s <= 24 * 3600).all()


def test_sparse_counts_are_exact_as_they_grow():
    keys, counts = np.random.default_rng(0).integers(30_000, size=100_000), SparseCounts()
    for part in np.split(keys.astype(np.uint64) << np.uint64(32), 4):
        counts.add(part, np.ones(len(part)))
    assert counts.items()[1].tolist() == np.unique(keys, return_counts=True)[1].tolist()


def test_full_sparse_counts_keep_the_heavy_keys_and_the_total():
    keys, counts = np.arange(10_000, dtype=np.uint64), SparseCounts(limit=64)
    keys[::10] = 3
    counts.add(keys, np.ones(len(keys)))
    kept = dict(zip(*counts.items(), strict=True))
    assert (len(kept) <= 64, kept[3], counts.total) == (True, 1001, 10_000)
