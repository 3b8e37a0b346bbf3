from datetime import date, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from copb.calibration.days import observed_days
from copb.calibration.habits_decisions import decisions_in
from copb.errors import InputError
from copb.intentions import BUILT_IN, Intention, Intentions
from copb.people.residents import Employment
from copb.places.city import City

WEDNESDAY = datetime(2024, 6, 5)
HOME, OFFICE, CAFE, FLAT, FIELD = (10.0 + 0.02 * i for i in range(5))


def stays(*rows, person=1):
    """Rows of (start hour, end hour) and a label, a longitude or both. Hours count from Wednesday."""
    records = [
        {
            "person_id": person,
            "start": WEDNESDAY + timedelta(hours=start),
            "end": WEDNESDAY + timedelta(hours=end),
            **next(({"intention": word} for word in more if isinstance(word, str)), {}),
            **next(({"lon": lon, "lat": 50.0} for lon in more if isinstance(lon, float)), {}),
        }
        for start, end, *more in rows
    ]
    return pa.Table.from_pylist(records).replace_schema_metadata({"source": "days.csv"})


def names(intentions):
    return [BUILT_IN[code].name for code in intentions]


def days_of(days):
    return [names(day) for day in np.split(days.intention, days.offsets[1:-1])]


def trips_of(table):
    trips = decisions_in(observed_days(table, None, None)).trips.levels
    return list(zip(4 + trips["slot"] / 4, names(trips["next"]), strict=True))


@pytest.fixture(scope="module")
def city():
    categories = ["residential", "office", "restaurant", "residential"]
    places = {
        "poi_id": [0, 1, 2, 3],
        "category": categories,
        "lon": [HOME, OFFICE, CAFE, FLAT],
        "lat": [50.0] * 4,
    }
    return City.load(pa.table(places))


def test_a_diary_from_four_to_four_is_one_day():
    days = observed_days(stays((4, 8, "home"), (8.5, 17, "work"), (17.25, 28, "home")), None, None)
    assert days_of(days) == [["home", "work", "home"]]
    assert days.ordinal.tolist() == [date(2024, 6, 5).toordinal()]
    assert days.gap_s[1:].tolist() == [1800, 900]
    assert days.labelled


def test_stays_split_at_midnight_or_by_sleep_are_joined_and_long_ones_fill_their_days():
    table = stays((0, 7, "sleep"), (7, 10, "home"), (10.5, 11, "shop"), (11.5, 24, "home"), (24, 72, "home"))
    days = observed_days(table, None, None)
    assert days_of(days) == [["home", "shop", "home"], ["home"], ["home"]]
    assert days.end_s[0] == 10 * 3600


def test_unrecorded_and_barely_recorded_days_are_not_days_at_home():
    table = stays((0, 9, "home"), (10, 11, "shop"), (12, 24, "home"), (96, 126, "home"))
    assert (observed_days(table, None, None).ordinal - WEDNESDAY.toordinal()).tolist() == [0, 4]


def test_labels_are_inferred_from_hours_and_the_nearest_place(city):
    table = stays(
        (0, 8, HOME),
        (8.5, 12, OFFICE),
        (12.1, 13, CAFE + 0.001),
        (13.1, 17, OFFICE + 0.0005),
        (17.5, 19, FLAT),
        (19.5, 19.6, FIELD),
        (20, 24, HOME + 0.0005),
    )
    days = observed_days(table, None, city)
    assert days_of(days) == [["home", "work", "eat", "work", "leisure", "errands", "home"]]
    assert days.city_row.tolist() == [0, 1, 2, 1, 3, -1, 0]
    assert (days.home_lon.tolist(), days.labelled) == ([HOME], False)


@pytest.mark.parametrize("places", [[[HOME], [OFFICE], [CAFE], [HOME]], [[]] * 4])
def test_labels_are_inferred_without_a_city_or_even_coordinates(places):
    hours = [(0, 8), (8.5, 17), (18.5, 19.5), (20, 24)]
    table = stays(*((*span, *place) for span, place in zip(hours, places, strict=True)))
    assert days_of(observed_days(table, None, None)) == [["home", "work", "eat", "home"]]


def test_a_given_home_beats_where_the_night_was_spent():
    people = pa.table({"person_id": [1], "home_lon": [HOME], "home_lat": [50.0]})
    days = observed_days(stays((0, 6, OFFICE), (6.5, 24, HOME)), people, None)
    assert days_of(days)[0][1] == "home" != days_of(days)[0][0]


def test_one_long_visit_in_a_fortnight_is_not_a_job():
    table = stays(
        (0, 9, HOME), (9.5, 14, FLAT), (14.5, 20, HOME), *((24 * d, 24 * d + 24, HOME) for d in range(1, 14))
    )
    assert days_of(observed_days(table, None, None))[0] == ["home", "leisure", "home"]


def test_profiles_and_weights_are_matched_by_id_whatever_its_type():
    day = [(0, 8, "home"), (9, 16, "work"), (17, 24, "home")]
    table = pa.concat_tables([stays(*day, person=person) for person in (1, 2, 3)])
    people = pa.table({"person_id": ["2", "1"], "weight": [30, 10], "employment": ["retired", "employed"]})
    days = observed_days(table, people, None)
    assert days.weight.tolist() == [0.5, 1.5, 1.0]
    assert days.employment.tolist() == [Employment.EMPLOYED, Employment.RETIRED, Employment.UNKNOWN]
    assert [day[1] for day in days_of(days)] == ["work", "leisure", "work"]
    assert "not in the population" in days.notes[0]


def test_other_words_and_a_users_intentions_become_built_in_ones():
    table = stays(
        (0, 8, "home"), (9, 14, "school"), (15, 16, "worship"), (17, 17.1, "misc"), (18, 24, "home")
    )
    days = observed_days(table, None, None, Intentions((*BUILT_IN, Intention("worship", "pray", "leisure"))))
    assert days_of(days) == [["home", "work", "leisure", "errands", "home"]]
    assert "'misc'" in days.notes[0]


def test_a_call_between_two_spells_of_work_is_an_errand():
    table = stays((0, 8, "home"), (9, 12, "work"), (12.5, 13, "work"), (13.5, 17, "work"), (18, 24, "home"))
    assert days_of(observed_days(table, None, None)) == [["home", "work", "errands", "work", "home"]]


def test_a_long_gap_keeps_the_departure():
    table = stays((0, 8, HOME), (15, 16, OFFICE), (22, 24, HOME))
    assert trips_of(table) == [(8, "work"), (16, "home")]


def test_a_record_of_outings_alone_gains_its_trips_from_and_to_home():
    assert trips_of(stays((9, 17, "work"), (17.5, 18, "shop"))) == [
        (8.75, "work"),
        (17, "shop"),
        (18, "home"),
    ]


def test_a_night_away_is_seen_to_end_after_midnight():
    table = stays((4, 20, "home"), (20.5, 25.75, "leisure"), (26, 28, "home"))
    nights = decisions_in(observed_days(table, None, None)).nights_away
    assert trips_of(table) == [(20, "leisure")]
    assert nights.levels["overnight"][nights.weight > 0].tolist() == [3]


@pytest.mark.parametrize(
    ("table", "people", "cause"),
    [
        (stays((0, 8, "casa"), (9, 24, "trabajo")), None, "days.csv: it has intentions such as 'casa'"),
        (stays((0, 24 * 400, "home")), None, "days.csv: person 1 stays from 2024-06-05"),
        (stays((1, 3, "home")), None, "days.csv: no stay falls between 04:00 and midnight"),
        (stays((0, 24, "home")).slice(0, 0), None, "days.csv has no stays"),
        (stays((0, 24, "home")), pa.table({"person_id": [2]}), "days.csv: none of its person_id"),
        (stays((0, 24, "home")), pa.table({"age": [2]}), "needs a person_id column"),
        (stays((0, 24, "home")), pa.table({"person_id": [1], "weight": [0]}), "weight of zero"),
    ],
)
def test_unusable_input_is_refused_with_its_cause(table, people, cause):
    with pytest.raises(InputError, match=cause):
        observed_days(table, people, None)


_stay = st.tuples(st.integers(0, 288), st.integers(-2, 120), st.sampled_from([HOME, OFFICE, CAFE, FLAT]))


@given(st.lists(st.lists(_stay, min_size=1, max_size=12), max_size=3))
def test_overlapping_and_gappy_records_give_ordered_days(records):
    tables = [stays((0, 24, HOME), person=0)]
    for person, rows in enumerate(records, 1):
        tables.append(
            stays(*((at / 4, (at + length) / 4, lon) for at, length, lon in sorted(rows)), person=person)
        )
    days = observed_days(pa.concat_tables(tables), None, None)
    follows = np.diff(days.day) == 0
    assert (days.start_s <= days.end_s).all()
    assert (days.start_s[1:] >= days.end_s[:-1])[follows].all()
    assert (days.place[1:] != days.place[:-1])[follows].all()
    trips = decisions_in(days).trips.levels
    assert ((trips["since"] >= 0) & (trips["since"] <= trips["slot"]) & (trips["slot"] < 80)).all()
