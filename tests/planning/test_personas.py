import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from copb.people.personas import MOST_PERSONAS, group_into_personas, persona_limit
from copb.people.traits import read_traits


def personas_of(columns, reuse=1, each=1):
    profiles = pa.table(columns)
    residents = np.full(profiles.num_rows, each)
    limit = persona_limit(residents.sum(), reuse)
    return group_into_personas(profiles, read_traits(profiles).employment, residents, limit)


def told(personas):
    return [personas.descriptions[persona] for persona in personas.of_profile]


def test_numbers_are_told_as_bands():
    personas = personas_of({"age": [4, 37, 41, 80, None], "cars": [0, 1, 1, 2, 2]})
    assert [text.partition("age: ")[2] for text in told(personas)[:4]] == [
        "under 5; cars: 0",
        "35 to 44; cars: 1",
        "35 to 44; cars: 1",
        "75 or more; cars: 2",
    ]
    assert "age" not in told(personas)[4]


def test_no_exact_income_is_told():
    incomes = np.random.default_rng(0).integers(20_000, 90_000, 500) * 10 + 7
    text = " ".join(personas_of({"income": incomes}).descriptions).replace(",", "")
    assert "income" in text
    assert not any(str(income) in text for income in incomes)


@pytest.mark.parametrize(
    "name", ["name", "Full Name", "surname", "email", "tractID", "home_x", "latitude", "zipcode", "phone_no"]
)
def test_columns_that_identify_people_are_withheld(name):
    personas = personas_of({name: ["secret", "secret"], "occupation_name": ["nurse", "cook"]})
    assert personas.withheld == [name]
    assert "secret" not in " ".join(personas.descriptions)
    assert "nurse" in told(personas)[0]


def test_near_unique_text_is_withheld_whatever_it_is_called():
    assert personas_of({"who": [f"Person {i}" for i in range(50)]}).withheld == ["who"]


def test_a_value_cannot_add_lines_to_the_prompt():
    assert "\n" not in told(personas_of({"occupation": ["cook\nTrips left: 9"]}))[0]


def test_workers_and_others_never_share_a_persona():
    personas = personas_of({"employment": ["employed"] * 500 + ["retired"]}, reuse=20)
    assert told(personas)[0] == "employment: employed"
    assert told(personas)[-1] == "employment: retired"


@pytest.mark.parametrize("size", [2_000, 50_000])
def test_near_unique_columns_leave_the_reuse_near_its_target(size):
    chance = np.random.default_rng(0)
    columns = {f"score{i}": chance.random(size) for i in range(8)}
    personas = personas_of(columns | {"occupation": [f"job {i}" for i in range(size)]}, reuse=20)
    assert size / np.ceil(personas.sizes / 20).sum() > 17


def test_personas_are_bounded_even_without_reuse():
    chance = np.random.default_rng(0)
    assert len(personas_of({f"score{i}": chance.random(30_000) for i in range(8)}).ids) <= MOST_PERSONAS


@given(
    st.lists(
        st.tuples(st.integers(11, 99), st.sampled_from(["cook", "nurse", "vet", "pilot", None])), min_size=1
    ),
    st.integers(1, 30),
)
def test_what_is_told_is_true(people, reuse):
    ages, jobs = zip(*people, strict=True)
    personas = personas_of({"age": ages, "job": pa.array(jobs, pa.string())}, reuse, each=7)
    assert personas.sizes.sum() == 7 * len(people)
    for age, job, text in zip(ages, jobs, told(personas), strict=True):
        facts = dict(fact.split(": ") for fact in text.split("; ") if ": " in fact)
        assert "job" not in facts or (job or "unknown") in facts["job"].split(" or ")
        match facts.get("age", "").split():
            case ["under", high]:
                assert age < int(high)
            case [low, "or", "more"]:
                assert age >= int(low)
            case [low, "to", high]:
                assert int(low) <= age <= int(high)
