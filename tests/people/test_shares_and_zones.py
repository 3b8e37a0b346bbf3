import re

import numpy as np
import pytest

from copb.errors import InputError
from tests.people.helpers import city_of, everyone, load, strips, write

SHARES = """attribute,value,share
Gender,Male,63.56%
Gender,Female,36.44%
Age,0-15,20%
Age,16-64,60%
Age,65+,20%
employment,employed,0.45
employment,student,0.25
employment,retired,0.2
employment,not employed,0.1
"""
EDGES = [13.25, 13.3495, 13.55]  # a quarter of the town's homes, then the rest


def shares_of(column):
    return column.value_counts(normalize=True).to_dict()


def test_every_marginal_is_met_and_no_child_is_retired(tmp_path):
    population = load(write(tmp_path, SHARES), people=50_000)
    people = everyone(population)
    assert shares_of(people.gender) == pytest.approx({"Male": 0.6356, "Female": 0.3644}, abs=0.01)
    assert shares_of(people.age) == pytest.approx({"0-15": 0.2, "16-64": 0.6, "65+": 0.2}, abs=0.01)
    wanted = {"employed": 0.45, "student": 0.25, "retired": 0.2, "not employed": 0.1}
    assert shares_of(people.employment) == pytest.approx(wanted, abs=0.01)
    assert shares_of(people.employment[people.age == "0-15"])["student"] > 0.995
    drawn = np.bincount(population.profile_rows(range(50_000)), minlength=len(population.weights)) / 50_000
    assert drawn == pytest.approx(population.weights / population.weights.sum(), abs=0.01)


def test_counts_by_zone_set_each_zones_size_and_mix(tmp_path):
    counts = "zone,attribute,value,count\n01,income,low,300\n01,income,high,0\n"
    counts += "02,income,low,20\n02,income,high,80\n"
    people = everyone(load(write(tmp_path, counts), zones=strips(tmp_path, EDGES, zone_id=["01", "02"])))
    assert len(people) == 10_000
    assert shares_of(people.zone) == pytest.approx({"01": 0.75, "02": 0.25}, abs=0.02)
    assert ((people.home_lon < EDGES[1]) == (people.zone == "01")).all()
    assert shares_of(people.income[people.zone == "01"]) == {"low": 1}
    assert shares_of(people.income[people.zone == "02"])["high"] == pytest.approx(0.8, abs=0.03)


@pytest.mark.parametrize(("sizes", "western"), [({"population": [900, 100]}, 0.9), ({}, 0.25)])
@pytest.mark.parametrize(
    "text",
    [
        None,
        SHARES,
        "zone,attribute,value,share\n,sex,f,50\n,sex,m,50\nwest,car,yes,1\neast,car,no,1\n",
        "age\n30\n",
    ],
)
def test_zones_are_sized_by_their_population_or_else_their_housing(tmp_path, text, sizes, western):
    zones = strips(tmp_path, EDGES, name=["west", "east"], **sizes)
    people = everyone(load(text and write(tmp_path, text), people=10_000, zones=zones))
    assert (people.home_lon < EDGES[1]).mean() == pytest.approx(western, abs=0.02)


@pytest.mark.parametrize("named", [["001", "002"], [1, 2], ["Wedding", "Mitte"]])
def test_listed_people_live_in_the_zone_that_they_name(tmp_path, named):
    zones = strips(tmp_path, EDGES, geoid=["001", "002"], name=["Wedding", "Mitte"])
    population = load({"zone": named * 50, "age": [30, 40] * 50}, zones=zones)
    people = everyone(population)
    assert list(people.home_lon < EDGES[1]) == [True, False] * 50
    assert list(people.zone) == ["001", "002"] * 50
    assert population.profiles.column_names == ["age"]


def test_a_zone_with_no_home_or_no_place_still_houses_its_people(tmp_path):
    edges = [13.29, 13.3095, 13.33, 13.36]
    zones = strips(tmp_path, edges, id=["homes", "shops", "fields"], population=[1, 1, 1])
    population = load(people=900, zones=zones, city=city_of(["home"] * 10 + ["shop"] * 10))
    people = everyone(population)
    assert np.histogram(people.home_lon, edges)[0] == pytest.approx([300] * 3, abs=50)
    assert ((people.home_place >= 0) == (people.home_lon < edges[1])).all()
    assert "2 of the zones hold no home" in population.notes[-1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("attribute,value,share\nsex,f,0.5\nsex,m,0.3\n", "sex adds up to 0.8"),
        ("attribute,value,share\nsex,f,0.5\nsex,f,0.5\n", "row 3: 'f' is given twice"),
        ("attribute,value,share\nsex,f,0.5\n,m,0.5\n", "row 3: attribute is empty"),
        ("attribute,value\nsex,f\n", "no share column"),
        ("attribute,value,share\nweight,f,1\n", "weight cannot be an attribute"),
        ("zone,attribute,value,share\n1,sex,f,1\n2,car,no,1\n", "sex adds up to 0 in zone 2"),
        ("zone,age\n1,30\n9,30\n", "row 3: zone is '9', which is not in"),
        ("zone,age\n1,30\n,30\n", "row 3: zone is empty"),
        ("zone,male,female\n1,300,320\n2,80,90\n", "one row of counts for each zone"),
        (
            "attribute,value,count\n" + "".join(f"{a},{v},1\n" for a in "abcd" for v in range(50)),
            "the limit is",
        ),
    ],
    ids=range(10),
)
def test_bad_shares_and_zones_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=f"people.csv.*{re.escape(message)}"):
        load(write(tmp_path, text), zones=strips(tmp_path, EDGES, id=[1, 2]))


def test_shares_by_zone_need_zones(tmp_path):
    with pytest.raises(InputError, match="--zones"):
        load(write(tmp_path, "zone,attribute,value,share\n1,sex,f,1\n"))


@pytest.mark.parametrize("sizes", [{"population": [5]}, {}])
def test_zones_of_another_city_are_refused(tmp_path, sizes):
    with pytest.raises(InputError, match=r"zones.geojson.*(km from the city|no zone holds)"):
        load(zones=strips(tmp_path, [2.0, 2.1], **sizes))


def test_totals_and_other_spellings_make_no_values_or_zones_of_their_own(tmp_path):
    rows = ["West,car,yes,30", "WEST,car,Total,30", "east,car,Yes,10", "east,car,no,60", "east,car,total,70"]
    counts = write(tmp_path, "\n".join(["zone,attribute,value,count", *rows]))
    people = everyone(load(counts, zones=strips(tmp_path, EDGES, name=["west", "east"])))
    assert shares_of(people.car) == pytest.approx({"yes": 0.4, "no": 0.6}, abs=0.02)
    assert shares_of(people.zone) == pytest.approx({"west": 0.3, "east": 0.7}, abs=0.02)


def test_shares_with_no_values_are_not_taken_for_people():
    with pytest.raises(InputError, match="no value column"):
        load({"attribute": ["age", "age"], "share": [0.5, 0.5]})
