"""Checks the built-in movement: returns within a week, trips in Las Palmas, and trips in a thinned city.

Returns are counted in weeks with 10 to 14 outings, in New York's check-ins and in generated weeks.
COPB_TEST_DATA names the folder of real data.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from msgspec.structs import replace

import copb
from bench.data import real_data
from bench.timing import argument_parser, print_table
from copb.calibration.model import Calibration, load_calibration
from copb.calibration.movement import MODES, Returns
from copb.places.demo import demo_city, demo_table


def repeats(label: str, outings: pd.DataFrame, week: str) -> list[object]:
    busy = outings[outings.groupby(week)[week].transform("size").between(10, 14)]
    return [label, busy[week].nunique(), f"{busy.duplicated([week, 'poi_id']).mean():.1%}"]


def generated_outings(city: copb.City, calibration: Calibration, people: int, seeds: range) -> pd.DataFrame:
    """Arrivals anywhere but home and work. A stay that only carries on past midnight has no trip."""
    weeks = []
    for seed in seeds:
        stays = copb.stream(
            city=city, calibration=calibration, people=people, days=7, seed=seed
        ).read_pandas()
        outings = stays[~stays.intention.isin(["home", "sleep", "work"]) & stays["mode"].notna()]
        weeks.append(outings.assign(week=outings.person_id + seed * people))
    return pd.concat(weeks)


def trips_by_mode(city: copb.City, people: int, seeds: range) -> Iterator[list[object]]:
    days = []
    for seed in seeds:
        stays = copb.stream(city=city, people=people, seed=seed).read_pandas()
        days.append(stays.assign(minutes=(stays.start - stays.end.shift()).dt.total_seconds() / 60))
    trips = pd.concat(days).dropna(subset="mode")
    groups = {"all": trips, "to work or school": trips[trips.intention == "work"]}
    for label, group in (groups | {mode: trips[trips["mode"] == mode] for mode in MODES}).items():
        lengths_km = group.trip_km.quantile([0.5, 0.9])
        yield [label, f"{len(group) / len(trips):.1%}", *lengths_km, group.minutes.median()]


def thinned(places: int, people: int, seeds: range) -> Iterator[list[object]]:
    dense = demo_table(places)
    thin = dense.take(np.arange(0, places, 10))  # the rows are in random order
    for table in (dense, thin):
        city = copb.City.load(table)
        days = (copb.stream(city=city, people=people, seed=seed).read_pandas() for seed in seeds)
        yield [len(table), float(np.mean([stays.trip_km.median() for stays in days]))]


def main() -> None:
    parser = argument_parser(__doc__)
    quick = parser.parse_args().quick
    people, places, seeds = (500, 10_000, range(1)) if quick else (10_000, 1_000_000, range(3))
    data = real_data(parser)
    las_palmas = copb.City.load(data / "places" / "las_palmas.osm.pbf")
    built_in = load_calibration()
    exploring = replace(built_in, movement=replace(built_in.movement, returns=Returns(0, 1, 0)))

    def rows() -> Iterator[list[object]]:
        checkins = pd.read_csv(data / "nyc" / "checkins.csv.gz")
        is_routine = checkins.category.str.contains("Residence|Professional|College|Transport")
        yield repeats("New York check-ins", checkins[~is_routine], "week_id")
        for name, city in (("Las Palmas", las_palmas), ("Demo city", demo_city())):
            for label, calibration in (("built-in", built_in), ("no returns", exploring)):
                yield repeats(f"{name}, {label}", generated_outings(city, calibration, people, seeds), "week")

    print_table(["", "Weeks", "Outings that repeat a place"], rows())
    header = ["Las Palmas trips", "Share", "Median km", "90th percentile km", "Median minutes"]
    print_table(header, trips_by_mode(las_palmas, people, seeds))
    print_table(["Places", "Median trip km"], thinned(places, people, seeds))


if __name__ == "__main__":
    main()
