import math

import pyarrow as pa
import pytest

from copb.people.built_in import built_in_profiles, fit_profiles
from copb.people.residents import Employment
from copb.people.table import read_people
from copb.people.traits import FEMALE, MALE, read_traits, unread_traits

UNKNOWN, EMPLOYED, STUDENT, RETIRED, NOT_EMPLOYED = Employment


def traits(**columns):
    return read_traits(pa.table(columns))


@pytest.mark.parametrize(
    ("status", "texts"),
    [
        (EMPLOYED, ["employed", "Full-time", "PART_TIME", "Self-employed", "worker",
                    "Employed, not at work", "ocupado"]),
        (STUDENT, ["Student", "full-time student", "pupil", "in full-time education",
                   "Estudiante", "Étudiante", "学生"]),
        (RETIRED, ["retired", "Pensioner", "Retired (not working)", "jubilada"]),
        (
            NOT_EMPLOYED,
            ["not employed", "UNEMPLOYED", "Not in labor force", "non-worker", "homemaker",
             "Looking for work", "economically inactive", "not_working",
             "unable to work", "no job", "out of work"],
        ),
        (UNKNOWN, ["uncertain", "", None, "n/a", "Prefer not to say", "3"]),
    ],
)  # fmt: skip
def test_employment_is_read_as_people_word_it(status, texts):
    assert dict(zip(texts, traits(employment_status=texts).employment, strict=True)) == dict.fromkeys(
        texts, status
    )


def test_an_occupation_is_employment_unless_it_says_otherwise():
    jobs = {
        "IT Engineer": EMPLOYED,
        "Housekeeping": EMPLOYED,
        "School teacher": EMPLOYED,
        "Teacher at school": EMPLOYED,
        "Education": EMPLOYED,
        "Student advisor": EMPLOYED,
        "Network technician": EMPLOYED,
        "Student": STUDENT,
        "retired teacher": RETIRED,
        "housewife": NOT_EMPLOYED,
        "uncertain": UNKNOWN,
    }
    assert dict(zip(jobs, traits(occupation=list(jobs)).employment, strict=True)) == jobs


def test_status_outranks_a_former_occupation_and_fills_from_it():
    found = traits(employment=["retired", None], occupation=["nurse", "nurse"])
    assert list(found.employment) == [RETIRED, EMPLOYED]


@pytest.mark.parametrize(("yes", "no"), [(True, False), (1, 0), (1.0, 0.0), ("Yes", "no"), ("TRUE", "FALSE")])
def test_yes_or_no_columns_give_employment(yes, no):
    found = traits(employed=[yes, no, no, None], is_student=[no, yes, no, None])
    assert list(found.employment) == [EMPLOYED, STUDENT, NOT_EMPLOYED, UNKNOWN]


def test_children_are_students_but_a_wide_band_is_not_children():
    found = traits(
        age=["9", "17", "17", "under 15", "0-30", "40"],
        employment=["employed", "none", "employed"] + [None] * 3,
    )
    assert list(found.employment) == [STUDENT, STUDENT, EMPLOYED, STUDENT, UNKNOWN, UNKNOWN]


def test_age_is_years_or_the_middle_of_a_band():
    ages = {"34": 34, "34,5": 34.5, "30-39": 34.5, "30 to 40 years": 35, "30–40": 35, "[30, 40)": 35,
            "65+": 75, "18 and up": 51.5, "up to 14": 7, "Y_GE65": 75,
            "85 and over": 89, "<18": 9, "40s": 44.5, "60-99": 72.5, "0-30": 24}  # fmt: skip
    assert dict(zip(ages, traits(age_group=list(ages)).age_years, strict=True)) == ages
    assert all(map(math.isnan, traits(age=[-9, 999, None]).age_years))


def test_gender_words_are_read_and_codes_are_not_guessed():
    assert (
        list(traits(sex=["F", "woman", "Male", "m", "uncertain", "1"]).gender)
        == [FEMALE] * 2 + [MALE] * 2 + [0] * 2
    )


def test_other_columns_say_nothing():
    found = traits(wage=[30], marital_status=["student"], education=["High school graduate"])
    assert (found.employment[0], found.gender[0]) == (UNKNOWN, 0)
    assert math.isnan(found.age_years[0])


def test_values_that_are_not_understood_are_named():
    profiles = pa.table({"sex": [1, 2], "employment": ["employed", "ESR3"], "age": ["unknown", "30"]})
    sex, employment = unread_traits(profiles)
    assert "sex '1', '2'" in sex
    assert "employment 'ESR3'" in employment


def test_real_profiles_are_all_understood(real_data):
    nhts = read_people(real_data / "nhts2022/train_people.csv")
    assert read_traits(nhts).employment.all()
    assert read_traits(nhts).gender.all()
    beijing = read_people(real_data / "beijing/profiles.csv")
    assert set(read_traits(beijing).employment) == {EMPLOYED}
    assert not [*unread_traits(nhts), *unread_traits(beijing)]


def test_the_built_in_profiles_are_the_fit_to_nhts(real_data):
    assert fit_profiles(read_people(real_data / "nhts2022/train_people.csv")).equals(built_in_profiles())
