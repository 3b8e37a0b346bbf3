from dataclasses import replace

import numpy as np
import pandas as pd

from copb.calibration.model import load_calibration
from copb.places.demo import demo_city
from tests.grounding.scenes import ground, residents_of, town

TOWN = town(("home", 0, 0), ("work", 40, 0), ("eat", 40, 0.2), ("leisure", 0, 3), ("shop", 0, 6))
AT_HOME = [("sleep", 0, 7), ("home", 7, 24)]


def clock(times):
    return times.dt.strftime("%H:%M").tolist()


def test_departures_are_as_planned_and_arrivals_follow_from_the_mode():
    stays, _ = ground(TOWN, [[("sleep", 0, 7), ("home", 7, 8), ("work", 8.1, 17), ("home", 17.1, 24)]])
    assert clock(stays.end) == ["07:00", "08:00", "17:00", "00:00"]
    minutes = load_calibration().movement.modes[stays["mode"][2]].minutes(np.array(40.0))
    assert abs((stays.start[2] - stays.end[1]).total_seconds() - 60 * minutes) <= 1


def test_a_late_arrival_delays_only_the_steps_that_it_must():
    plan = [("home", 0, 8), ("work", 8.1, 8.3), ("eat", 8.4, 11), ("home", 11.5, 24)]
    stays, _ = ground(TOWN, [plan])
    assert stays.end[1] - stays.start[1] == pd.Timedelta(minutes=6)
    assert clock(stays.end)[2] == "11:00"


def test_the_next_day_opens_where_the_last_ended():
    stays, _ = ground(TOWN, [[("home", 0, 20), ("leisure", 21, 25.5)], AT_HOME])
    assert stays.intention.tolist() == ["home", "leisure", "leisure", "sleep", "home"]
    assert clock(stays.end) == ["20:00", "00:00", "01:30", "07:00", "00:00"]


def test_a_night_shift_overtakes_the_next_mornings_sleep():
    stays, _ = ground(TOWN, [[("home", 0, 20), ("work", 21, 32)], AT_HOME])
    assert stays.intention.tolist() == ["home", "work", "work", "home"]
    assert clock(stays.end)[2] == "08:00"


def test_those_still_out_at_midnight_do_not_all_leave_at_once():
    stays, _ = ground(TOWN, [[("home", 0, 20), ("leisure", 21, 24)], AT_HOME], residents=600)
    leaving = stays[(stays.intention == "leisure") & stays["mode"].isna()].end
    assert leaving.dt.floor("10min").value_counts(normalize=True).max() < 0.1


def test_an_outing_with_no_time_to_get_back_is_skipped_and_counted():
    stays, grounded = ground(TOWN, [[("home", 0, 23.2), ("eat", 23.3, 23.6), ("sleep", 23.7, 24)]])
    assert stays.intention.tolist() == ["home", "sleep"]
    assert grounded.counts["outings_out_of_reach"] == 1


def test_two_work_steps_in_a_row_are_one_stay():
    stays, _ = ground(TOWN, [[("home", 0, 7), ("work", 8, 12), ("work", 12.5, 17), ("home", 18, 24)]])
    assert stays.intention.tolist() == ["home", "work", "home"]
    assert clock(stays.end)[1] == "17:00"


def test_a_vehicle_is_only_used_from_where_it_was_left():
    day = [("home", 0, 7), ("work", 8, 12), ("eat", 12.2, 13), ("work", 13.2, 17), ("shop", 17.5, 18)]
    day += [("home", 19, 20), ("leisure", 20.5, 26)]
    stays, _ = ground(demo_city(), [day, AT_HOME], residents=800)
    assert set(stays["mode"].dropna()) == {"walk", "bike", "car", "pt"}
    walked_to_lunch = 0
    for _, person in stays.groupby("person_id"):
        places, modes = person.poi_id.tolist(), person["mode"].tolist()
        parked_at = {"car": places[0], "bike": places[0]}
        for origin, place, mode in zip(places, places[1:], modes[1:], strict=False):
            if mode in parked_at:
                assert parked_at[mode] == origin
                parked_at[mode] = place
        assert set(parked_at.values()) == {places[0]}
        walked_to_lunch += modes[1:3] == ["car", "walk"]
    assert walked_to_lunch > 10


def test_working_at_home_needs_no_trip():
    residents = residents_of(TOWN, 1)
    residents = replace(residents, work_lon=residents.home_lon, work_lat=residents.home_lat)
    stays, grounded = ground(TOWN, [[("home", 0, 8), ("work", 8.5, 17), ("home", 17.5, 24)]], residents)
    assert clock(stays.start) == ["00:00", "08:30", "17:30"]
    assert grounded.counts["trips"] == 0
