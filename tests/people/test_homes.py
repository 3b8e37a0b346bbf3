from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import chisquare

from copb.kernels.geometry import distances_km
from tests.people.helpers import SOUTH, WEST, city_of, everyone, load


def test_homes_are_drawn_by_weight_times_pull():
    city = city_of(["home", "home", "home", "shop"], weight=[1, 2, 3, 50])
    doubled_in_the_west = SimpleNamespace(home_pull=lambda lon, lat: np.where(lon == WEST, 2.0, 1.0))
    people = everyone(load(people=7_000, city=city, calibration=doubled_in_the_west))
    assert chisquare(np.bincount(people.home_place), [2_000, 2_000, 3_000]).pvalue > 0.001
    assert np.array_equal(people.home_lon, city.places.lon[people.home_place])


@pytest.mark.parametrize(("homes", "note"), [(0, "has no homes"), (3, "only 3 homes among 2,000 places")])
def test_a_city_without_housing_gets_homes_near_its_places(homes, note):
    lon = WEST + np.arange(2_000) * 1e-4
    population = load(people=2_000, city=city_of(["home"] * homes + ["shop"] * (2_000 - homes), lon))
    people = everyone(population)
    assert set(people.home_place) == {-1}
    assert people.home_lon.nunique() > 1_900
    nearest_lon = people.home_lon.clip(lon[0], lon[-1])
    assert distances_km(people.home_lon, people.home_lat, nearest_lon, np.full(2_000, SOUTH)).max() < 0.26
    assert note in population.notes[-1]


@pytest.mark.parametrize("category", ["home", "shop"])
@pytest.mark.parametrize("outlier_lon", [14.0, 80.0])
def test_no_one_lives_at_a_far_outlier(category, outlier_lon):
    city = city_of([category] * 21, [*(WEST + np.arange(20) * 1e-3), outlier_lon])
    assert everyone(load(people=2_000, city=city)).home_lon.max() < WEST + 0.1


def test_a_city_may_straddle_the_180th_meridian():
    city = city_of(["shop"] * 20, [179.9999] * 19 + [-179.9999], [-16.8] * 20)
    people = everyone(load(people=500, city=city))
    assert people.home_lon.abs().between(179.99, 180).all()
    assert len(everyone(load({"home_lon": [-179.95], "home_lat": [-16.8]}, city=city))) == 1
