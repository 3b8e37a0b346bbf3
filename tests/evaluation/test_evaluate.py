import json
import math

import numpy as np
import pandas as pd
import pytest

import copb
from copb.cli.main import main
from copb.evaluation.metrics import METRICS
from tests.evaluation.diaries import majority_day, shuffled, stays_of, town

KM = 1 / 111.195


@pytest.fixture(scope="module")
def real():
    return town(600, seed=1)


@pytest.fixture(scope="module")
def other():
    return town(600, seed=2, first_id=1000)


@pytest.fixture(scope="module")
def city():
    return copb.demo_city(2000)


def test_real_days_score_zero_against_themselves(real):
    scores = copb.evaluate(real, real).scores
    assert list(scores) == list(METRICS)
    assert scores.pop("itdErr") > 0.1
    assert scores == pytest.approx(dict.fromkeys(scores, 0), abs=1e-12)


def test_other_people_from_the_same_town_pass_every_metric(real, other):
    evaluation = copb.evaluate(other, real)
    assert evaluation.failed == []
    assert all(floor > 0 for floor in evaluation.floors.values())


def test_scores_match_a_case_worked_by_hand():
    """Both go to work, one for 8 hours of the 20 and 2.5 km away, the other for 4 hours and 12.5 km away."""

    def commuter(hours, km):
        home, work = (0.5 * KM, 0.001), ((0.5 + km) * KM, 0.001)
        return stays_of(
            (1, 0, 8, "home", *home), (1, 8, 8 + hours, "work", *work), (1, 8 + hours, 24, "home", *home)
        )

    def entropy(*shares):
        return -sum(share * math.log(share) for share in shares)

    ln2 = math.log(2)
    expected = dict.fromkeys(("radius", "jump", "od"), ln2) | dict.fromkeys(("dayloc", "itdNum", "g-rank"), 0)
    expected |= {"locfreq": ln2 / 3, "departure": ln2 / 2, "timeUse": 0.2, "itdErr": 0.2, "odSim": 3 / 4}
    expected |= {"itdType": entropy(0.7, 0.3) - (entropy(0.6, 0.4) + entropy(0.8, 0.2)) / 2}
    expected |= {"duration": entropy(1 / 2, 1 / 3, 1 / 6) - entropy(1 / 3, 2 / 3)}
    assert copb.evaluate(commuter(8, 2.5), commuter(4, 12.5)).scores == pytest.approx(expected)


def test_distances_multiplied_by_a_thousand_fail(real, other):
    evaluation = copb.evaluate(other.assign(lon=other.lon * 1000, lat=other.lat * 1000), real)
    assert {"radius", "jump", "locfreq", "od"} <= set(evaluation.failed)
    assert min(evaluation.scores[name] for name in ("radius", "jump")) > 0.5


def test_shuffled_days_fail_although_their_totals_are_right(real, other):
    evaluation = copb.evaluate(shuffled(other), real)
    assert {"departure", "timeUse"} <= set(evaluation.failed)
    assert evaluation.passed("g-rank")


def test_the_majority_day_fails_although_its_itderr_is_the_best_possible(real):
    evaluation = copb.evaluate(majority_day(real), real)
    assert evaluation.scores["itdErr"] == pytest.approx(0)
    assert {"itdErr", "timeUse", "itdNum", "departure"} <= set(evaluation.failed)


def test_staying_at_home_fails_the_metrics_of_trips(real):
    at_home = real.groupby("person_id").head(1).assign(end=pd.Timestamp("2025-06-03"))
    assert {"jump", "od", "departure"} <= set(copb.evaluate(at_home, real).failed)


def test_a_small_run_gets_the_floor_of_a_small_sample(real, other):
    small = copb.evaluate(other[other.person_id < 1020], real)
    assert small.floors["departure"] > 3 * copb.evaluate(other, real).floors["departure"]


def test_row_order_and_the_kind_of_id_change_nothing(real, other):
    expected = copb.evaluate(other, real).scores
    renamed = (
        x.assign(person_id="p" + x.person_id.astype(str)).sample(frac=1, random_state=0)
        for x in (other, real)
    )
    assert copb.evaluate(*renamed).scores == pytest.approx(expected)


def test_a_city_on_the_date_line_keeps_its_distances(real, other):
    moved = (x.assign(lon=(x.lon + 359.96) % 360 - 180) for x in (other, real))
    scores, expected = copb.evaluate(*moved).scores, copb.evaluate(other, real).scores
    assert (scores["radius"], scores["jump"]) == pytest.approx((expected["radius"], expected["jump"]))


def test_every_day_of_a_person_counts(real):
    evaluation = copb.evaluate(real, town(50, seed=3, first_id=5000, days=4))
    assert (evaluation.generated_days, evaluation.real_days) == (600, 200)


def test_weekends_are_left_out_where_only_one_side_has_them(real):
    week = town(30, seed=3, first_id=5000, days=7)
    assert copb.evaluate(week, real).generated_days == 150
    evaluation = copb.evaluate(real, week)
    assert evaluation.real_days == 150
    assert "the real weekend days are left out" in str(evaluation)


def test_the_same_people_are_paired_by_weekday_if_the_run_covers_it(real):
    assert copb.evaluate(town(600, seed=3, days=3), real).generated_days == 600
    later = real.assign(start=real.start + pd.Timedelta(days=3), end=real.end + pd.Timedelta(days=3))
    assert copb.evaluate(town(600, seed=3, days=3), later).generated_days == 1800


def test_a_weight_of_two_is_the_same_as_two_people(real, other):
    people = pd.DataFrame({"person_id": range(600), "weight": [2] * 100 + [1] * 500})
    doubled = pd.concat([real, real[real.person_id < 100].assign(person_id=lambda x: x.person_id + 600)])
    scores, expected = (
        copb.evaluate(other, real, population=people).scores,
        copb.evaluate(other, doubled).scores,
    )
    del scores["g-rank"], expected["g-rank"]
    assert scores == pytest.approx(expected)


def test_groups_are_matched_across_populations_that_word_them_differently():
    def pair(first_id):
        return stays_of((first_id, 0, 24, "work"), (first_id + 1, 0, 24, "home"))

    people = pd.DataFrame({"person_id": [1, 2], "employment": ["employed", "retired"]})
    for words, error in ((["Full-time", "Pensioner"], 0), (["Pensioner", "Full-time"], 1)):
        theirs = pd.DataFrame({"person_id": [8, 9], "employment": words})
        assert (
            copb.evaluate(pair(8), pair(1), population=people, run_population=theirs).scores["timeUse"]
            == error
        )


def test_metrics_that_lack_their_columns_are_left_out_with_a_note(real, other):
    unlabelled = copb.evaluate(other, real.drop(columns="intention"))
    assert set(METRICS) - set(unlabelled.scores) == {"itdErr", "itdType", "timeUse"}
    assert "The real stays have no intentions" in str(unlabelled)
    unlocated = copb.evaluate(other.drop(columns=["lon", "lat"]), real)
    assert set(unlocated.scores) == {"itdNum", "itdErr", "itdType", "duration", "departure", "timeUse"}
    assert "The generated stays have no coordinates" in str(unlocated)


def test_stays_that_lack_a_label_or_a_coordinate_are_passed_over(real, other):
    blank = np.arange(len(real)) % 50
    gappy = real.assign(intention=real.intention.where(blank != 0), lon=real.lon.where(blank != 1))
    evaluation = copb.evaluate(other, gappy.assign(lat=real.lat.where(blank != 1)))
    assert list(evaluation.scores) == list(METRICS)
    assert evaluation.failed == []


def test_diaries_without_coordinates_are_scored_by_their_trip_lengths(real):
    diaries = real.drop(columns=["lon", "lat"]).assign(trip_km=2.5)
    assert copb.evaluate(diaries, diaries).scores["jump"] == 0
    assert copb.evaluate(diaries.assign(trip_km=2500), diaries).scores["jump"] == pytest.approx(math.log(2))


def test_a_city_gives_unlabelled_stays_their_intentions(city, tmp_path):
    run = copb.generate(city=city, people=400, out=tmp_path / "run")
    traces = run.table().drop_columns("intention")
    assert copb.evaluate(run, traces, city=city).scores["timeUse"] < 0.1


def test_a_run_in_parts_scores_as_one_table(city, tmp_path):
    for shard in range(3):
        copb.generate(city=city, people=300, days=2, shard=f"{shard}/3", out=tmp_path / "run")
    run, real = (
        copb.Run.open(tmp_path / "run"),
        copb.generate(city=city, people=200, seed=1, out=tmp_path / "real"),
    )
    evaluation = copb.evaluate(run, real)
    assert evaluation.generated_days == 600
    assert evaluation.scores == pytest.approx(copb.evaluate(run.table(), real).scores)


def test_drawn_residents_are_not_mistaken_for_the_real_people_with_the_same_numbers(city, real, tmp_path):
    run = copb.generate(city=city, people=600, days=2, out=tmp_path / "run")
    assert copb.evaluate(run, real).generated_days == 1200


def test_a_person_missing_from_the_population_is_named(real):
    with pytest.raises(copb.InputError, match="person 599 has stays but no row here"):
        copb.evaluate(real, real, population=pd.DataFrame({"person_id": range(599)}))


def test_stays_outside_the_hours_are_refused(real):
    with pytest.raises(copb.InputError, match="no stay falls between 04:00 and midnight"):
        copb.evaluate(stays_of((9999, 1, 2, "home")), real)


def test_the_command_prints_json_by_metric_name(real, other, tmp_path, capsys):
    other.to_csv(tmp_path / "other.csv", index=False)
    real.to_parquet(tmp_path / "real.parquet")
    assert main(["evaluate", str(tmp_path / "other.csv"), str(tmp_path / "real.parquet"), "--json"]) == 0
    expected = copb.evaluate(other, real)
    assert json.loads(capsys.readouterr().out)["radius"] == pytest.approx(
        {"score": expected.scores["radius"], "floor": expected.floors["radius"], "passed": True}
    )


def test_another_city_fails_on_every_map_and_is_pointed_out(real):
    evaluation = copb.evaluate(real.assign(lon=real.lon + 20), real)
    assert {"locfreq", "od", "odSim"} <= set(evaluation.failed)
    assert "same city" in str(evaluation)


def test_reported_lengths_are_routes_and_not_straight_lines():
    day = stays_of((1, 0, 9, "home", 0.5, 1.0), (1, 10, 24, "work", 0.5, 1.0 + 10.5 * KM))
    assert copb.evaluate(day, day.drop(columns=["lon", "lat"]).assign(trip_km=13.6)).scores["jump"] == 0
