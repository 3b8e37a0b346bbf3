"""Checks that `copb calibrate` recovers known exponents, and times it in a city of a million places."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from msgspec.structs import replace

import copb
from bench.timing import COPB, argument_parser, print_table, time_command
from copb.calibration.calibrate import calibrate
from copb.calibration.model import load_calibration
from copb.places.demo import demo_city, demo_table

KNOWN = (
    copb.Gravity(1.5, 0.5, 30),
    copb.Gravity(2.0, 1.0, 30),
    copb.Gravity(2.5, 0.3, 10),
    copb.Gravity.PAPER,
)


def meals_from_home(city: copb.City, gravity: copb.Gravity, trips: int, seed: int) -> pa.Table:
    """One day a person: home, a meal at a place drawn by `gravity`, and home again."""
    homes = np.random.default_rng(seed).choice(city.rows_of("home"), trips)
    lon, lat = city.places.lon[homes], city.places.lat[homes]
    meals = city.sample("eat", lon, lat, gravity=gravity, seed=seed)

    def times(*minutes: int) -> np.ndarray:
        return np.tile(np.datetime64("2024-06-05", "s") + 60 * np.array(minutes), trips)

    return pa.table(
        {
            "person_id": np.repeat(np.arange(trips), 3),
            "start": times(0, 740, 820),
            "end": times(720, 800, 1440),
            "intention": np.tile(["home", "eat", "home"], trips),
            "lon": np.column_stack([lon, meals["lon"], lon]).ravel(),
            "lat": np.column_stack([lat, meals["lat"], lat]).ravel(),
        }
    )


def recovered(city: copb.City, trips: int, seeds: range) -> Iterator[list[object]]:
    built_in = load_calibration()
    for gravity in KNOWN:
        drawn = [calibrate(meals_from_home(city, gravity, trips, seed), city=city).fit for seed in seeds]
        reaches = {name: replace(reach, gravity=gravity) for name, reach in built_in.movement.reaches.items()}
        known = replace(built_in, movement=replace(built_in.movement, reaches=reaches))
        days = copb.stream(city=city, calibration=known, people=trips // 2).read_all()
        fits = calibrate(days, city=city).fit.decays.values()
        exponents, counts = zip(*((fit.reach.gravity.exponent, fit.trips) for fit in fits), strict=True)
        yield [
            f"{gravity.exponent:g}, {gravity.offset_km:g} km, {gravity.radius_km:g} km",
            ", ".join(f"{fit.decays['eat'].reach.gravity.exponent:.2f}" for fit in drawn),
            f"{np.average(exponents, weights=counts):.2f}",
        ]


def timed(places: int, days: int, scratch: Path) -> Iterator[list[object]]:
    city, path = scratch / "city.parquet", scratch / "stays.parquet"
    pq.write_table(demo_table(places), city)
    stays = copb.stream(city=city, people=days).read_all()
    for label, columns in (("labelled", ["intention", "mode"]), ("unlabelled", [])):
        pq.write_table(stays.select(["person_id", "start", "end", "lon", "lat", *columns]), path)
        timing = time_command([COPB, "calibrate", path, "--city", city, "--out", scratch / "fitted.json"])
        yield [f"{days:,} {label} days, {places:,} places", timing.wall_s, timing.cpu_s, timing.peak_mb]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--only", choices=("exponents", "time"), help="run one of the two tables")
    args = parser.parse_args()
    quick = args.quick
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if args.only != "time":
            rows = recovered(demo_city(), 200 if quick else 10_000, range(1 if quick else 3))
            print_table(["Exponent, offset, radius", "From City.sample, by seed", "From whole days"], rows)
        if args.only != "exponents":
            rows = timed(5000, 100, scratch) if quick else timed(1_000_000, 1400, scratch)
            print_table(["copb calibrate", "Wall s", "CPU s", "Peak MB"], rows)


if __name__ == "__main__":
    main()
