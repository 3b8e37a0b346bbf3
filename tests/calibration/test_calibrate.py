"""What a calibration learns from a sample, and what it must not."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import copb
from bench.calibration import meals_from_home
from copb.calibration.calibrate import calibrate
from copb.calibration.days import observed_days
from copb.calibration.model import load_calibration
from copb.calibration.movement import DETOUR_FACTOR
from copb.calibration.movement_fitting import reference_city
from copb.calibration.surface import cell_ids, column_and_row
from copb.calibration.surface_fitting import LEAST_PEOPLE, Points, fit_surface
from copb.calibration.travel_fitting import fit_travel
from copb.calibration.trips import Trips
from copb.kernels.geometry import distances_km
from copb.tables.stays import read_stays

TIMES = ["person_id", "start", "end"]


def generated(city, path):
    return copb.stream(city=city, calibration=path, people=2000, seed=1).read_pandas()


@pytest.mark.parametrize(
    ("columns", "has_city", "said"),
    [
        (["intention", "lon", "lat", "mode"], True, "as labelled"),
        (["lon", "lat"], True, "inferred"),
        (["lon", "lat"], False, "synthetic city"),
        (["intention", "trip_km"], True, "Homes: spread as the city's places are"),
        ([], False, "Travel times: built-in"),
    ],
    ids=["everything", "no labels", "no city", "no coordinates", "times alone"],
)
def test_any_kind_of_sample_gives_days_like_its_own(small_city, sample, tmp_path, columns, has_city, said):
    stays = sample[TIMES + columns]
    if "trip_km" in columns:
        stays = stays.assign(trip_km=1.3 * stays.trip_km)
    elif not columns:
        stays = stays[sample.intention != "sleep"]
    result = calibrate(stays, city=small_city if has_city else None, out=tmp_path / "fit.json")
    assert said in result.summary
    assert load_calibration(tmp_path / "fit.json") == result.calibration

    # Lengths that were fitted with no city hold in the reference city.
    made = generated(reference_city() if columns and not has_city else small_city, tmp_path / "fit.json")
    assert made.trip_km.count() / 2000 == pytest.approx(sample.trip_km.count() / 300, rel=0.2)
    assert made.trip_km.median() == pytest.approx(sample.trip_km.median(), rel=0.25)


def test_with_no_employment_school_is_as_far_as_work(small_city, sample):
    reaches = calibrate(sample, city=small_city).calibration.movement.reaches
    assert reaches["school"].gravity == reaches["work"].gravity


def test_profiles_give_each_group_its_own_habits(small_city, tmp_path):
    stays = meals_from_home(small_city, copb.Gravity(), 200, seed=0).to_pandas()
    retired = stays.person_id >= 100
    stays.loc[retired & (stays.intention == "eat"), "intention"] = "sports"
    people = pd.DataFrame({"person_id": range(200), "employment": np.repeat(["employed", "retired"], 100)})
    calibrate(stays[[*TIMES, "intention"]], population=people, out=tmp_path / "fit.json")

    made = copb.stream(city=small_city, calibration=tmp_path / "fit.json", population=people).read_pandas()
    eats = (made.intention == "eat").groupby(made.person_id).any()
    assert eats[:100].mean() > 0.6 > 0.3 > eats[100:].mean()


def test_a_known_exponent_is_recovered_from_ten_thousand_trips(small_city):
    gravity = copb.Gravity(2.5, 0.3, 10)
    fitted = calibrate(meals_from_home(small_city, gravity, 10_000, seed=0), city=small_city).calibration
    assert fitted.movement.reaches["eat"].gravity.exponent == pytest.approx(gravity.exponent, abs=0.1)


def test_visits_to_one_side_of_town_are_learned(small_city, tmp_path):
    stays = meals_from_home(small_city, copb.Gravity(0.5, 1, 30), 800, seed=0).to_pandas()
    meals, middle = stays[stays.intention == "eat"], np.median(small_city.places.lon)
    kept = meals.person_id[(meals.lon > middle) | (meals.person_id % 5 == 0)]
    calibrate(stays[stays.person_id.isin(kept)], city=small_city, out=tmp_path / "fit.json")
    made = generated(small_city, tmp_path / "fit.json")
    assert (made.lon[made.intention == "eat"] > middle).mean() > 0.7


def test_long_gaps_are_not_learned_as_trips(small_city, sample):
    lost = (np.random.default_rng(0).random(len(sample)) < 0.6) & sample["mode"].notna()
    late = (sample.start + pd.Timedelta(hours=2)).clip(upper=sample.end - pd.Timedelta(minutes=1))
    stays = sample.assign(start=sample.start.where(~lost, late))[[*TIMES, "lon", "lat"]]
    trips = Trips(observed_days(read_stays(stays), None, small_city), DETOUR_FACTOR)
    travel = fit_travel(trips, load_calibration().movement.modes)
    assert travel.unobserved_gaps > 0.3 * sample.trip_km.count()
    km = np.array([1.0, 5.0, 15.0])
    true_min = load_calibration().movement.modes["car"].minutes(km)
    ratio = travel.modes["car"].minutes(km) / true_min
    assert ((ratio > 0.7) & (ratio < 1.2)).all()


def test_the_file_holds_no_ones_id_home_or_trace(small_city, sample, tmp_path):
    stays = sample.assign(person_id="patient-" + sample.person_id.astype(str))
    homes = calibrate(stays, city=small_city, out=tmp_path / "fit.json").calibration.homes
    text = (tmp_path / "fit.json").read_text()
    assert "patient" not in text
    assert not re.search(r"\d{4}-\d\d-\d\d", text)
    assert set(json.loads(text)) == {"format", "format_version", "note", "movement", "homes", "habits"}
    numbers = np.array(re.findall(r"-?\d+\.\d+", text), float)
    assert not np.isclose(numbers[:, None], stays.lon.unique(), atol=0.01).any()
    assert homes.cell_km >= 1


def test_a_map_is_the_same_wherever_a_lone_person_lives(small_city):
    places = small_city.places
    expected = Points(places.lon, places.lat, np.ones(len(places.lon)))
    crowd = np.repeat([0, 1], 4 * LEAST_PEOPLE)
    km = distances_km(*(np.full(len(places.lon), x[0]) for x in expected[:2]), places.lon, places.lat)

    def surface(lone_row):
        rows = np.append(crowd, lone_row)
        return fit_surface(Points(*(x[rows] for x in expected)), np.arange(len(rows)), expected)

    next_door, far_away = np.argmax((km > 1.5) & (km < 2)), km.argmax()
    assert surface(next_door) == surface(far_away)
    cell = cell_ids(places.lon[[far_away]], places.lat[[far_away]], 1, surface(far_away).latitude)[0]
    assert column_and_row(cell) not in [listed[:2] for listed in surface(far_away).cells]


def test_what_calibrate_returns_can_be_generated_with():
    fitted = calibrate(copb.stream(people=50).read_all().select([*TIMES, "intention"]))
    assert load_calibration(fitted) is fitted.calibration
