from dataclasses import replace

import numpy as np
import pytest

from copb.calibration.model import load_calibration
from copb.calibration.movement import COMMUTES, OUTINGS, Reach, Returns
from copb.grounding.grounder import Grounder
from copb.intentions import BUILT_IN, Intention, Intentions
from copb.people.residents import Employment
from copb.places.demo import demo_city
from copb.places.gravity import Gravity
from tests.grounding.scenes import calibration_with, dates, ground, plans_of, residents_of, town

WORKDAY = [("home", 0, 7), ("work", 8, 17), ("home", 18, 24)]
MEAL = [("home", 0, 12), ("eat", 13, 14), ("home", 15, 24)]
EXPLORING = Returns(same_day=0, explore=1, explore_decay=0)


def everywhere(reach, **movement):
    return calibration_with(reaches=dict.fromkeys(COMMUTES + OUTINGS, reach), **movement)


def places_for(intention, stays):
    return stays.poi_id[stays.intention == intention]


@pytest.mark.parametrize(
    ("kinds", "employment", "expected", "note"),
    [
        (["work", "school"], Employment.STUDENT, "school", None),
        (["work", "school"], Employment.RETIRED, "work", None),
        (["work", "shop"], Employment.STUDENT, "work", "no schools, so students go to workplaces"),
        (
            ["home", "shop"],
            Employment.EMPLOYED,
            "shop",
            "no workplaces, so workers go to any place that is not",
        ),
        (["home"], Employment.EMPLOYED, "home", "no workplaces, so workers go to any place"),
    ],
)
def test_work_is_at_a_workplace_a_school_or_a_stated_stand_in(kinds, employment, expected, note):
    city = town(("home", 0, 0), *((kind, 2, north) for north, kind in enumerate(kinds)))
    stays, _ = ground(city, [WORKDAY], residents_of(city, 1, employment))
    assert places_for("work", stays).tolist() == [1 + kinds.index(expected)]
    notes = " ".join(Grounder(city, load_calibration(), dates(1), 0).notes)
    assert note in notes if note else "no workplaces" not in notes and "no schools" not in notes


def test_workers_have_a_workplace_whatever_they_plan_and_others_have_none():
    city = demo_city(2000)
    workers = residents_of(city, 40)
    told = Grounder(city, load_calibration(), dates(1), 0).workplaces(workers)
    assert ground(city, [MEAL], workers)[1].people["work_poi_id"].to_pylist() == told.place.tolist()
    retired = ground(city, [MEAL], residents_of(city, 40, Employment.RETIRED))[1].people
    assert retired["work_lon"].null_count == retired["work_poi_id"].null_count == 40


def test_given_homes_and_workplaces_keep_their_coordinates_and_have_no_id():
    city = town(("home", 0, 0), ("work", 1, 0), ("eat", 0, 0), ("eat", 2, 0))
    given = {"home_place": np.full(20, -1, np.int32), "work_lon": np.full(20, 0.03), "work_lat": np.zeros(20)}
    stays, _ = ground(city, [WORKDAY], replace(residents_of(city, 20), **given))
    assert stays.poi_id.isna().all()
    assert stays.lon.tolist() == [0, 0.03, 0] * 20


def test_a_place_under_a_given_home_is_not_an_outing():
    city = town(("eat", 0, 0), ("eat", 2, 0), ("home", 5, 5))
    home = {"home_place": np.full(20, -1, np.int32), "home_lon": np.zeros(20), "home_lat": np.zeros(20)}
    stays, _ = ground(city, [MEAL], replace(residents_of(city, 20), **home))
    assert places_for("eat", stays).tolist() == [1] * 20


def test_an_intention_with_no_place_is_skipped_counted_and_noted():
    city = town(("home", 0, 0), ("shop", 1, 0))
    stays, grounded = ground(city, [MEAL], residents=3)
    assert stays.intention.tolist() == ["home"] * 3
    assert grounded.counts["outings_without_a_place"] == 3
    assert any("no place for eat" in note for note in Grounder(city, load_calibration(), dates(1), 0).notes)


def test_with_nothing_in_range_the_nearest_is_taken_and_counted():
    city = town(("home", 0, 0), ("work", 1, 0), ("eat", 12, 0), ("eat", 0, 15))
    stays, grounded = ground(city, [MEAL], residents=5, calibration="paper")
    assert places_for("eat", stays).tolist() == [2] * 5
    assert grounded.counts["nearest_place_fallbacks"] == 5


def test_the_papers_rule_gives_the_formulas_shares():
    km = np.array([1.5, 2.5, 4.5])
    city = town(("home", 0, 0), *(("eat", east, 0) for east in km))
    stays, _ = ground(city, [MEAL] * 4, residents=2500, calibration="paper")
    weight = km**-2.5 / (2 * np.floor(km) + 1)
    shares = np.bincount(places_for("eat", stays))[1:] / 10_000
    assert shares == pytest.approx(weight / weight.sum(), abs=0.012)


def test_an_outing_is_never_at_the_current_place():
    city = town(("home", 0, 0), ("shop", 0.1, 0), ("shop", 3, 0))
    day = [("home", 0, 9), ("shop", 10, 11), ("shop", 12, 13), ("shop", 14, 15), ("home", 17, 24)]
    stays, _ = ground(city, [day] * 3, residents=50)
    assert (np.diff(places_for("shop", stays).to_numpy().reshape(-1, 3)) != 0).all()


def test_people_return_as_often_as_the_calibration_says():
    calibration = everywhere(Reach(Gravity(0, 1, 30)), returns=Returns(0, explore=0.7, explore_decay=0.5))
    stays, _ = ground(demo_city(), [MEAL] * 5, residents=3000, calibration=calibration)
    meals = places_for("eat", stays).to_numpy().reshape(-1, 5)
    repeats = [(meals[:, :day] == meals[:, day, None]).any(axis=1).mean() for day in (1, 4)]
    assert repeats == pytest.approx([0.3, 0.65], abs=0.03)


def test_some_outings_are_chosen_round_the_next_anchor():
    city = town(("home", 0, 0), ("work", 20, 0), ("shop", 0, 1), ("shop", 20, 1))
    day = [("home", 0, 7), ("work", 8, 16), ("shop", 17, 18), ("home", 19, 24)]
    stays, _ = ground(city, [day], 2000, everywhere(Reach(Gravity(3, 0.3, 30), near_anchor=0.3)))
    assert (places_for("shop", stays) == 2).mean() == pytest.approx(0.3, abs=0.03)


def test_a_short_break_keeps_an_outing_close():
    city = town(("home", 0, 0), ("eat", 0.5, 0), *(("eat", 25.5, north / 10) for north in range(5)))
    calibration = everywhere(Reach(Gravity(0, 1, 30)), detour_slack_min=0)

    def far_share(day):
        return (places_for("eat", ground(city, [day], 2000, calibration)[0]) > 1).mean()

    unhurried = far_share([("home", 0, 10), ("eat", 11, 15), ("home", 16, 24)])
    assert unhurried == pytest.approx(25 / 76, abs=0.03)
    assert far_share([("home", 0, 12), ("eat", 12.1, 12.3), ("home", 12.4, 24)]) < unhurried / 5


def test_nearby_draws_stay_within_a_kilometre_unless_nothing_is_there():
    city = town(("home", 0, 0), ("home", 0, 3), ("eat", 0.9, 0), *[("eat", 1.5, 0)] * 50)
    stays, grounded = ground(
        city, [MEAL], 2000, everywhere(Reach(Gravity(0, 1, 30), nearby=0.1, nearby_there_and_back=0.6))
    )
    close = (places_for("eat", stays) == 2).to_numpy()
    assert close[::2].mean() == pytest.approx(0.6, abs=0.04)
    assert close[1::2].mean() < 0.05
    assert grounded.counts["nearest_place_fallbacks"] == 0


def test_venues_send_an_intention_to_other_kinds_but_never_to_ones_own_home():
    city = town(("home", 0, 0), ("home", 2.5, 0), (None, 0, 2.5), ("shop", 0, -2.5))
    calibration = everywhere(Reach(Gravity(), venues={"home": 0.5, "unmapped": 0.5}), returns=EXPLORING)
    residents = residents_of(city, range(0, 1))
    stays, _ = ground(city, [MEAL] * 40, residents, calibration)
    assert set(places_for("eat", stays)) == {1, 2}


def test_a_users_intention_has_its_own_places():
    intentions = Intentions((*BUILT_IN, Intention("worship", "pray", like="leisure")))
    city = town(("home", 0, 0), ("leisure", 1, 0), ("worship", 2, 0), intentions=intentions)
    stays, _ = ground(city, [[("home", 0, 9), ("worship", 10, 11), ("home", 12, 24)]])
    assert stays.poi_id.tolist() == [0, 2, 0]


def test_a_place_named_by_the_plan_is_kept():
    city = town(("home", 0, 0), ("eat", 0.1, 0), ("eat", 9, 0))
    plans = replace(plans_of([MEAL]), place=np.array([-1, 2, -1], np.int32))
    stays = Grounder(city, load_calibration(), dates(1), 0).ground(residents_of(city, 1), plans).stays
    assert stays["poi_id"].to_pylist() == [0, 2, 0]


def test_thinning_the_places_tenfold_hardly_moves_the_median_trip():
    day = [
        ("home", 0, 7),
        ("work", 8, 16),
        ("shop", 17, 18),
        ("home", 19, 20),
        ("eat", 20.5, 22),
        ("home", 23, 24),
    ]
    dense, thin = (ground(demo_city(count), [day], 2000)[0].trip_km.median() for count in (300_000, 30_000))
    assert thin == pytest.approx(dense, rel=0.15)
