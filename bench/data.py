"""Finds the real data sets, which are not part of the project."""

import argparse
import os
from pathlib import Path


def real_data(parser: argparse.ArgumentParser) -> Path:
    if "COPB_TEST_DATA" not in os.environ:
        parser.error("set COPB_TEST_DATA to the folder of real data")
    return Path(os.environ["COPB_TEST_DATA"])
