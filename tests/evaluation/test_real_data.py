"""Agreement with the independent scorer, and the controls, on real people's days."""

import runpy

import pandas as pd
import pytest

import copb
from tests.evaluation.diaries import majority_day, shuffled


@pytest.fixture(scope="module")
def score_files(real_data):
    return runpy.run_path(str(real_data.parent / "tools" / "score.py"))["score_files"]


def assert_agree(evaluation, expected):
    assert {name: evaluation.scores[name] for name in expected} == pytest.approx(expected, abs=6e-5)


@pytest.mark.parametrize(("folder", "city"), [("nhts2022", None), ("beijing", "pois.csv")])
def test_a_run_scores_as_the_independent_scorer_says(real_data, score_files, tmp_path, folder, city):
    stays, people = real_data / folder / "test_stays.csv.gz", real_data / folder / "test_people.csv"
    run = copb.generate(
        city=city and real_data / folder / city, population=people, days=9, out=tmp_path / "run"
    )
    assert_agree(copb.evaluate(run, stays, population=people), score_files(run.folder, stays, people))


@pytest.mark.parametrize(("folder", "split"), [("nhts2022", "train"), ("beijing", "sample")])
def test_other_real_days_pass_and_score_as_the_scorer_says(real_data, score_files, folder, split):
    (stays, people), (made, made_people) = (
        (real_data / folder / f"{name}_stays.csv.gz", real_data / folder / f"{name}_people.csv")
        for name in ("test", split)
    )
    evaluation = copb.evaluate(made, stays, population=people, run_population=made_people)
    assert_agree(evaluation, score_files(made, stays, people, made_people))
    assert evaluation.failed == []


@pytest.mark.parametrize(
    ("folder", "control", "failed"),
    [
        ("beijing", shuffled, {"departure"}),
        ("nhts2022", shuffled, {"departure", "timeUse"}),
        ("nhts2022", majority_day, {"itdNum", "itdErr", "timeUse"}),
        ("nhts2022", lambda stays: stays.assign(trip_km=stays.trip_km * 1000), {"jump"}),
    ],
)
def test_the_controls_fail(real_data, folder, control, failed):
    stays = pd.read_csv(real_data / folder / "test_stays.csv.gz", parse_dates=["start", "end"])
    evaluation = copb.evaluate(control(stays), stays, population=real_data / folder / "test_people.csv")
    assert failed <= set(evaluation.failed)
