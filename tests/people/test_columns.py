import numpy as np
import pyarrow as pa
import pytest

from copb.people.personas import group_into_personas
from tests.people.helpers import everyone, load


@pytest.mark.parametrize("headers", [("x", "y"), ("residence_lng", "residence_lat"), ("hhLon", "hhLat")])
def test_a_home_goes_by_many_names(headers):
    population = load(dict(zip(headers, ([13.31], [52.51]), strict=True)))
    assert everyone(population)[["home_lon", "home_lat"]].to_numpy().tolist() == [[13.31, 52.51]]
    assert population.profiles.column_names == []


def test_coordinates_that_are_not_used_are_pointed_out():
    population = load({"origin_lon": [13.31], "origin_lat": [52.51], "X": [1]})
    assert [note for note in population.notes if "origin_lon" in note and "home_lon" in note]


def described(**columns):
    profiles = pa.table({name: [value] for name, value in columns.items()})
    return group_into_personas(profiles, np.zeros(1, np.int8), np.array([10]), 5)


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (
            "Some college or associate degree, or trade certificate",
            "Some college or associate degree, or trade",
        ),
        ("x" * 45 + " four more", "x" * 45 + " four"),
        ("x" * 45 + ", seventeen", "x" * 45),
        ("学" * 60, "学" * 50),
    ],
)
def test_a_long_value_is_cut_between_words(value, shown):
    assert described(education=value).descriptions == [f"education: {shown}"]


def test_a_long_header_identifies_by_its_last_word_too():
    header = "so_that_we_can_send_you_the_results_please_give_your_email"
    assert described(**{header: "a@example.org"}).withheld == [header]
