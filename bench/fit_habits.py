"""Refit the compact planner's built-in habits from the 2022 US National Household Travel Survey.

Uses only `nhts2022/train`, with its weights, through the code behind `copb calibrate` and with no prior.
COPB_TEST_DATA names the folder of real data.
"""

import argparse

import msgspec

from bench.data import real_data
from copb.calibration.days import observed_days
from copb.calibration.habits import BUILT_IN_PATH
from copb.calibration.habits_fitting import fit_habits
from copb.people.table import read_people
from copb.tables.stays import read_stays


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.parse_args()
    survey = real_data(parser) / "nhts2022"
    stays, people = read_stays(survey / "train_stays.csv.gz"), read_people(survey / "train_people.csv")
    days = observed_days(stays, people, None)
    BUILT_IN_PATH.write_bytes(msgspec.json.encode(fit_habits(days, None)) + b"\n")
    print(f"Fitted {BUILT_IN_PATH.name} on {days.day_count:,} days.")


if __name__ == "__main__":
    main()
