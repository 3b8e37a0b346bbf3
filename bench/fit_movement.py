"""Refit the built-in movement parameters from the 2022 US National Household Travel Survey.

Uses only `nhts2022/train`, through the code behind `copb calibrate`, from a neutral starting point.
COPB_TEST_DATA names the folder of real data.
"""

import argparse
from pathlib import Path

import msgspec

import copb.calibration
from bench.data import real_data
from copb.calibration.days import observed_days
from copb.calibration.description import describe
from copb.calibration.model import load_calibration
from copb.calibration.movement import COMMUTES, DETOUR_FACTOR, OUTINGS, Mode, Movement, Reach, Returns
from copb.calibration.movement_fitting import fit_movement
from copb.calibration.trips import Trips
from copb.people.table import read_people
from copb.places.gravity import Gravity
from copb.tables.stays import read_stays

STARTING_POINT = Movement(
    reaches=dict.fromkeys(COMMUTES, Reach(Gravity(2, 1, 50)))
    | dict.fromkeys(OUTINGS, Reach(Gravity(2, 1, 30), near_anchor=0.3)),
    modes={
        "walk": Mode(2, 0, 15, utility=0, utility_per_log_km=-1, longest_km=5),
        "bike": Mode(2, 0, 5, utility=0, utility_per_log_km=0, longest_km=25),
        "car": Mode(2, 4, 1, utility=0, utility_per_log_km=0),
        "pt": Mode(10, 6, 2, utility=0, utility_per_log_km=0),
    },
    # The survey names no places. These are the exploration figures of Song, Koren, Wang and Barabasi (2010).
    returns=Returns(same_day=0, explore=0.6, explore_decay=0.21),
    detour_slack_min=20,
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.parse_args()
    survey = real_data(parser) / "nhts2022"
    days = observed_days(
        read_stays(survey / "train_stays.csv.gz"), read_people(survey / "train_people.csv"), None
    )
    fit = fit_movement(Trips(days, DETOUR_FACTOR), None, STARTING_POINT)
    path = Path(copb.calibration.__file__).with_name("built_in_movement.json")
    path.write_bytes(msgspec.json.format(msgspec.json.encode(fit.movement), indent=1) + b"\n")
    print(describe(load_calibration(), fit, days))


if __name__ == "__main__":
    main()
