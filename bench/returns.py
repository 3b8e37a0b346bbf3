"""Compares how often outings repeat a place within a week, in New York's check-ins and in generated weeks.

Both count only weeks with 10 to 14 outings. COPB_TEST_DATA names the folder of real data.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from msgspec.structs import replace

import copb
from bench.data import real_data
from bench.timing import argument_parser, print_table
from copb.calibration.model import Calibration, load_calibration
from copb.calibration.movement import Returns
from copb.places.demo import demo_city


def repeats(label: str, outings: pd.DataFrame, week: str) -> list[object]:
    busy = outings[outings.groupby(week)[week].transform("size").between(10, 14)]
    return [label, busy[week].nunique(), f"{busy.duplicated([week, 'poi_id']).mean():.1%}"]


def generated_outings(city: copb.City, calibration: Calibration, people: int, seeds: range) -> pd.DataFrame:
    """Arrivals anywhere but home and work. A stay that only carries on past midnight has no trip."""
    weeks = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "calibration.json")
        calibration.save(path)
        for seed in seeds:
            stays = copb.stream(city=city, calibration=path, people=people, days=7, seed=seed).read_pandas()
            outings = stays[~stays.intention.isin(["home", "sleep", "work"]) & stays["mode"].notna()]
            weeks.append(outings.assign(week=outings.person_id + seed * people))
    return pd.concat(weeks)


def main() -> None:
    parser = argument_parser(__doc__)
    people, seeds = (500, range(1)) if parser.parse_args().quick else (10_000, range(3))
    data = real_data(parser)
    built_in = load_calibration()
    exploring = replace(built_in, movement=replace(built_in.movement, returns=Returns(0, 1, 0)))

    def rows() -> Iterator[list[object]]:
        checkins = pd.read_csv(data / "nyc" / "checkins.csv.gz")
        is_routine = checkins.category.str.contains("Residence|Professional|College|Transport")
        yield repeats("New York check-ins", checkins[~is_routine], "week_id")
        cities = {
            "Las Palmas": copb.City.load(data / "places" / "las_palmas.osm.pbf"),
            "Demo city": demo_city(),
        }
        for name, city in cities.items():
            for label, calibration in (("built-in", built_in), ("no returns", exploring)):
                yield repeats(f"{name}, {label}", generated_outings(city, calibration, people, seeds), "week")

    print_table(["", "Weeks", "Outings that repeat a place"], rows())


if __name__ == "__main__":
    main()
