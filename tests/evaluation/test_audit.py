import json
import sys

import numpy as np
import pandas as pd
import pytest

import copb
from copb.cli.main import main
from tests.evaluation.diaries import stays_of, town

HOME, OFFICE = (1.0, 2.0), (1.1, 2.0)


@pytest.fixture(scope="module")
def sample():
    return town(150, seed=1)


@pytest.fixture
def holdout():
    pytest.importorskip("sklearn", reason="needs the audit extra")
    return town(200, seed=2, first_id=1000)


def test_overlap_matches_a_case_worked_by_hand():
    """Of 40 half hours the commuter is at home for 30, and the neighbour is at another home for all."""
    commuter = [(1, 0, 9, "home", *HOME), (1, 9, 14, "work", *OFFICE), (1, 14, 24, "home", *HOME)]
    generated = stays_of((1, 0, 24, "home", *HOME), (2, 0, 24, "home", 3.0, 2.0))
    overlap = copb.audit(generated, sample=stays_of(*commuter, (2, 0, 24, "home", *HOME))).overlap
    assert vars(overlap["intention"]) == {"mean": 0.875, "closest": 1, "copies": 1}
    assert vars(overlap["place"]) == {"mean": 0.4375, "closest": 0.5, "copies": 0.5}


def test_diversity_matches_a_case_worked_by_hand():
    """Two days at home, and one with five of its twenty hours at work."""
    days = stays_of((1, 0, 57, "home", *HOME), (1, 57, 62, "work", *OFFICE), (1, 62, 72, "home", *HOME))
    diversity = copb.audit(days).diversity
    assert diversity.difference == pytest.approx({"intention": 0.5 / 3, "place": 0.5 / 3})
    assert (diversity.people, diversity.identical, diversity.places) == (1, pytest.approx(1 / 3), 2)


def test_residents_of_different_runs_are_different_people():
    runs = [stays_of((1, 0, 24, intention)) for intention in ("home", "work")]
    assert copb.audit(*runs).diversity is None


def test_days_that_owe_nothing_to_the_sample_show_no_leak(sample, holdout):
    membership = copb.audit(town(500, seed=3), sample=sample, holdout=holdout).membership
    assert not membership.leaks
    assert membership.people == 150


def test_a_copy_is_caught_even_when_nudged_and_hidden_among_other_days(sample, holdout):
    noise = np.random.default_rng(0).normal(0, 2e-5, len(sample))
    generated = pd.concat([sample.assign(lon=sample.lon + noise), town(500, seed=3, first_id=5000)])
    result = copb.audit(generated, sample=sample, holdout=holdout)
    assert result.membership.leaks
    assert min(result.membership.logistic_regression, result.membership.random_forest) > 0.9
    assert result.overlap["place"].copies > 0.2 > 0.1 > result.holdout_overlap["place"].copies
    assert "LEAKS" in str(result)


def test_a_long_run_is_cut_short_with_a_note(tmp_path):
    run = copb.generate(city=copb.demo_city(2000), people=50, days=7, out=tmp_path / "run")
    result = copb.audit(run, max_days=70)
    assert (result.generated_days, result.diversity.people) == (70, 10)
    assert 0.05 < result.diversity.difference["intention"] < 0.6
    assert "Only the first 70 days" in str(result)


def test_what_cannot_be_audited_is_refused(sample, holdout, monkeypatch):
    with pytest.raises(copb.InputError, match="--holdout needs --sample"):
        copb.audit(sample, holdout=holdout)
    with pytest.raises(copb.InputError, match="needs 20 people"):
        copb.audit(sample, sample=sample[sample.person_id < 5], holdout=holdout)
    with pytest.raises(copb.InputError, match="intentions in all of its files"):
        copb.audit(sample.drop(columns="intention"), sample=sample.drop(columns=["lon", "lat"]))
    monkeypatch.setitem(sys.modules, "sklearn.ensemble", None)
    with pytest.raises(copb.InputError, match="`audit` extra"):
        copb.audit(sample, sample=sample, holdout=holdout)


def test_the_command_prints_json(sample, tmp_path, capsys):
    sample.to_csv(path := str(tmp_path / "sample.csv"), index=False)
    assert main(["audit", path, "--sample", path, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["overlap"]["place"]["copies"] == 1


def test_a_run_that_is_closer_to_the_holdout_does_not_leak_the_sample(sample, holdout):
    result = copb.audit(holdout, sample=sample, holdout=holdout)
    assert result.membership.random_forest > 0.9 and not result.membership.leaks
    assert "closer to the holdout" in str(result)
