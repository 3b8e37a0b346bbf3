import re
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from copb.errors import InputError
from copb.kernels.choices import Choices
from copb.kernels.randomness import root_key
from copb.people.residents import Employment
from copb.people.table import read_people
from tests.people.helpers import everyone, load, town, write

HOUSEHOLDS = {
    "household_id": ["a", "b", "a", "c", "c", "c"],
    "role": ["a1", "b1", "a2", "c1", "c2", "c3"],
    "weight": [1, 2, 1, 5, 5, 5],
}


@given(st.lists(st.lists(st.sampled_from([0, 1e-3, 1, 7]), max_size=6), min_size=1, max_size=5))
def test_a_choice_stays_in_its_group_and_never_has_no_weight(groups):
    groups = [*groups, [1]]
    weights, offsets = np.concatenate(groups), np.cumsum([0, *map(len, groups)])
    asked = np.repeat([number for number, group in enumerate(groups) if any(group)], 200)
    chosen = Choices(weights, offsets).draw(root_key(0, "test"), np.arange(len(asked)), asked)
    assert ((offsets[asked] <= chosen) & (chosen < offsets[asked + 1]) & (weights[chosen] > 0)).all()


def test_with_nothing_given_there_are_ten_thousand_varied_residents():
    people = everyone(load())
    assert list(people.person_id) == list(range(10_000))
    assert 0.4 < (people.employment == "employed").mean() < 0.55
    assert set(people.employment[people.age == "5-15"]) == {"student"}


def test_each_row_is_one_resident_and_keeps_its_id(tmp_path):
    path = write(tmp_path, "person_id,household_id,age,weight\n007,01,30,5\n7,01,8,0\n=1+1,,70,1\n")
    population = load(path)
    assert population.residents(range(3)).table.to_pydict() == {
        "person_id": ["007", "7", "=1+1"],
        "household_id": ["01", "01", None],
        "age": [30, 8, 70],
    }
    assert population.profiles.column_names == ["age"]
    assert list(population.weights) == [1, 1, 1]


def test_a_file_as_a_spreadsheet_saves_it_reads_like_a_clean_one(tmp_path):
    clean = write(tmp_path, "person_id,weight,age,home_lon,home_lat\n01,1.5,30,13.31,52.5\n02,2,41,,\n")
    saved = "\ufeffSurvey 2024;;;;\r\n\r\nPerson ID;WEIGHT;Age;Home Longitude;Home Latitude\r\n"
    saved += "01;1,5;30;13,31;52,5\r\n;;;;\r\n02;2;41;;\r\n"
    assert read_people(write(tmp_path, saved, "saved.csv")).equals(read_people(clean))


def test_a_table_of_ids_alone_is_a_population():
    assert list(everyone(load({"person_id": [5, 3]})).person_id) == [5, 3]
    assert len(everyone(load({"person_id": [5, 3]}, people=9))) == 9


def test_rows_are_drawn_by_weight_under_fresh_ids():
    source = {"person_id": ["x", "y", "z", "never"], "kind": [0, 1, 2, 3], "weight": [1, 3, 6, 0]}
    people = everyone(load(source, people=20_000))
    assert list(people.person_id) == list(range(20_000))
    assert chisquare(np.bincount(people.kind), [2_000, 6_000, 12_000]).pvalue > 0.001


def test_whole_households_are_drawn_and_each_copy_has_its_own_id_and_home():
    people = everyone(load(HOUSEHOLDS, people=20_000))
    households = people.groupby("household_id").agg(
        members=("role", "".join), homes=("home_place", "nunique")
    )
    counts = households.members[:-1].value_counts().sort_index()
    assert list(counts.index) == ["a1a2", "b1", "c1c2c3"]
    assert chisquare(counts, counts.sum() * np.array([1, 2, 5]) / 8).pvalue > 0.001
    assert set(households.homes) == {1}
    assert people[people.role == "b1"].home_place.nunique() == 100


def test_listed_members_share_a_home_and_people_without_a_household_do_not():
    people = everyone(load({"household_id": [*range(50), *range(50), *[None] * 50]}))
    assert list(people.home_place[:50]) == list(people.home_place[50:100])
    assert people.home_place[100:].nunique() > 25


def test_given_places_stay_put_and_the_rest_are_drawn():
    source = {
        "household_id": [1, 1, 2, 3],
        "home_lon": [None, 13.312345, None, 0],
        "home_lat": [None, 52.501, None, 0],
        "work_lon": [13.4, None, None, 0],
        "work_lat": [52.51, None, None, 0],
    }
    people = everyone(load(source))
    assert (
        people[["home_place", "home_lon", "home_lat"]][:2].to_numpy().tolist()
        == [[-1, 13.312345, 52.501]] * 2
    )
    assert (people.home_place[2:] >= 0).all()
    assert (people.work_lon[0], people.work_lat[0]) == (13.4, 52.51)
    assert people.work_lon[1:].isna().all()


def test_plain_coordinates_are_the_home():
    people = everyone(load({"longitude": [13.35], "latitude": [52.51], "age": [30]}))
    assert (people.home_lon[0], people.home_lat[0], people.home_place[0]) == (13.35, 52.51, -1)
    assert "longitude" not in people


def test_a_person_far_from_the_rest_is_left_out_and_counted():
    source = {"person_id": [1, 2, 3], "home_lon": [13.3, 52.5, 13.4], "home_lat": [52.5, 13.3, 52.9]}
    population = load(source)
    assert list(everyone(population).person_id) == [1, 3]
    assert list(population.skipped.values()) == [1]
    assert "row 2" in population.notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("person_id,age\n1,30\n2,30\n1,40\n", "row 4: person_id is '1', as in row 2"),
        ("person_id,age\n1,30\n,30\n", "row 3: person_id is empty"),
        ("age,weight\n30,1\n30,-2\n", "row 3: weight is '-2'"),
        ("age,weight\n30,1\n30,\n", "row 3: weight is empty"),
        ("age,weight\n30,1\n30,many\n", "row 3: weight is 'many'"),
        ("age,weight\n30,0\n31,0\n", "weight is zero in every row"),
        ("home_lon,home_lat\n52.5,13.3\n", "swapped"),
        ("age,work_lon,work_lat\n30,52.5,13.3\n", "swapped"),
        ("home_lon,home_lat\n2.35,48.85\n", "km from the places"),
        ("home_lon,home_lat\n391000,5820000\n", "projected"),
        ("age,home_lon\n30,13.3\n", "no home_lat column"),
        (
            "household_id,home_lon,home_lat\n1,13.3,52.5\n1,13.4,52.5\n",
            "row 3: the home differs from that of row 2",
        ),
        ("person_id,age\n", "no rows"),
    ],
)
def test_a_bad_table_is_refused_by_file_row_and_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=f"people.csv.*{re.escape(message)}"):
        load(write(tmp_path, text))


@pytest.fixture(
    scope="module", params=[None, HOUSEHOLDS, {"attribute": ["a", "a"], "value": [1, 2], "count": [1, 3]}]
)
def drawn(request):
    population = load(request.param, people=9_000)
    return population, population.residents(range(9_000))


@given(start=st.integers(0, 9_000), count=st.integers(0, 3_000))
def test_a_resident_is_the_same_in_any_range(drawn, start, count):
    population, whole = drawn
    stop = min(start + count, 9_000)
    part = population.residents(range(start, stop))
    assert part.table.equals(whole.table[start:stop])
    assert np.array_equal(part.home_lon, whole.home_lon[start:stop])
    assert np.array_equal(population.profile_rows(range(start, stop)), whole.profile_row[start:stop])


def test_the_seed_changes_profiles_and_homes():
    first, second = (everyone(load(people=500, seed=seed)) for seed in (0, 1))
    assert (first.age != second.age).mean() > 0.5
    assert (first.home_place != second.home_place).mean() > 0.9


@pytest.mark.parametrize("people", [None, 20_000])
def test_order_correlates_with_nothing(people):
    found = everyone(load({"income": np.arange(20_000)}, people))
    correlations = pd.DataFrame(
        {"number": found.index, "income": found.income, "home": found.home_lon}
    ).corr()
    assert abs(correlations.home[["number", "income"]]).max() < 0.03
    assert people is None or abs(correlations.number.income) < 0.03


@pytest.mark.parametrize("source", [None, pa.table(HOUSEHOLDS)])
def test_twenty_million_residents_take_no_memory_until_asked_for(source):
    city = town()
    load(source, people=10, city=city).residents(range(10))
    tracemalloc.start()
    last = load(source, people=20_000_000, city=city).residents(range(19_999_000, 20_000_000))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert last.table["person_id"][-1].as_py() == 19_999_999
    assert peak_bytes < 2_000_000


def test_people_whose_household_is_na_live_alone(tmp_path):
    (tmp_path / "people.csv").write_text("household_id,age\n7,30\nNA,40\n7,5\nn/a,50\n")
    assert read_people(tmp_path / "people.csv")["household_id"].to_pylist() == [7, None, 7, None]


def test_a_given_workplace_makes_a_worker_of_someone_with_no_employment():
    people = {
        "employment": [None, None, "student"],
        "work_lon": [13.31, None, 13.31],
        "work_lat": [52.5, None, 52.5],
    }
    expected = [Employment.EMPLOYED, Employment.UNKNOWN, Employment.STUDENT]
    assert load(pa.table(people)).traits.employment.tolist() == expected
