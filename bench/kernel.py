"""City.sample beside cKDTree + NumPy and a Numba scan of the disc, per CPU-second, in one run.

All three draw from the same formula, for origins in random order spread like the city's places.
Building an index is timed for none of them. "first call" is City.sample on a fresh index, when it
still has to work out the bounds that origins in one cell share.
"""

from collections.abc import Iterator

import numba
import numpy as np
import pyarrow as pa
from scipy.spatial import cKDTree

import copb
from bench.timing import argument_parser, print_table, time_call
from copb.calibration.model import load_calibration
from copb.places.demo import demo_table

KM_PER_DEGREE = 111.195
STEEP = copb.Gravity(exponent=2.5, offset_km=0.3, radius_km=10)


def tree_draws(tree, weight, origins, gravity, random):
    outer_km = np.minimum(np.arange(1, np.ceil(gravity.radius_km) + 1), gravity.radius_km)
    ring_km2 = np.pi * np.diff(outer_km**2, prepend=0)
    for origin in origins:
        near = np.array(tree.query_ball_point(origin, gravity.radius_km, return_sorted=False))
        km = np.hypot(*(tree.data[near] - origin).T)
        ring, pull = km.astype(int), weight[near]
        density = np.bincount(ring, pull, len(ring_km2)) / ring_km2
        total = np.cumsum(
            pull * density[ring] * np.maximum(km + gravity.offset_km, 0.001) ** -gravity.exponent
        )
        yield near[np.searchsorted(total, random.random() * total[-1])]


@numba.njit
def scan_draws(x, y, weight, origins, exponent, offset_km, radius_km):
    """Places are sorted by x, so each draw looks only at the band that holds its disc."""
    drawn, near = np.empty(len(origins), np.int64), np.empty(len(x), np.int64)
    ring_of, pull = np.empty(len(x), np.int64), np.empty(len(x))
    rings = np.arange(np.ceil(radius_km))
    ring_km2 = np.pi * (np.minimum(rings + 1, radius_km) ** 2 - rings**2)
    for i, (east, north) in enumerate(origins):
        density, count = np.zeros(len(rings)), 0
        for j in range(np.searchsorted(x, east - radius_km), np.searchsorted(x, east + radius_km)):
            km2 = (x[j] - east) ** 2 + (y[j] - north) ** 2
            if km2 < radius_km**2:
                km = np.sqrt(km2)
                near[count], ring_of[count] = j, int(km)
                pull[count] = weight[j] * max(km + offset_km, 0.001) ** -exponent
                density[int(km)] += weight[j] / ring_km2[int(km)]
                count += 1
        total = np.cumsum(pull[:count] * density[ring_of[:count]])
        drawn[i] = near[np.searchsorted(total, np.random.random() * total[-1])]
    return drawn


def flat_km(table):
    lon, lat = table["lon"].to_numpy(), table["lat"].to_numpy()
    return np.column_stack([lon * np.cos(np.radians(39)), lat]) * KM_PER_DEGREE


def compare(label, gravity, place_count, weighted, draw_count, seed) -> list[object]:
    random = np.random.default_rng(seed)
    everything = demo_table(place_count + draw_count, seed)
    places, origins = everything.slice(0, place_count), everything.slice(place_count)
    places = places.set_column(1, "category", pa.repeat("eat", place_count))
    weight = random.lognormal(0, 1, place_count) if weighted else np.ones(place_count)
    city = copb.City.load(places.append_column("weight", pa.array(weight)) if weighted else places)
    lon, lat = origins["lon"].to_numpy(), origins["lat"].to_numpy()

    def sample(threads):
        return city.sample("eat", lon, lat, gravity=gravity, threads=threads)

    city.sample("eat", lon[:1], lat[:1], gravity=gravity)
    first = time_call(lambda: sample(1))
    one, two = time_call(lambda: sample(1), 5), time_call(lambda: sample(2), 5)

    points, few = flat_km(places), flat_km(origins)[: max(50, min(draw_count, 10**8) // place_count * 20)]
    tree = cKDTree(points)
    tree_s = time_call(lambda: list(tree_draws(tree, weight, few, gravity, random)), 2).cpu_s / len(few)
    order = np.argsort(points[:, 0])
    scanned = (
        *points[order].T.copy(),
        weight[order],
        few,
        gravity.exponent,
        gravity.offset_km,
        gravity.radius_km,
    )
    scan_s = time_call(lambda: scan_draws(*scanned), 2).cpu_s / len(few)
    ours_s, first_s = one.cpu_s / draw_count, first.cpu_s / draw_count
    return [
        *(label, place_count, tree_s * 1e6, scan_s * 1e6, ours_s * 1e6),
        *(tree_s / ours_s, tree_s / first_s, scan_s / ours_s, one.wall_s / two.wall_s),
    ]


def rows(scale: int, seed: int) -> Iterator[list[object]]:
    large = 1_000_000 // scale
    cases = [
        ("2.5, 0.3 km, 10 km", STEEP, count // scale, False) for count in (10_000, 100_000, 1_000_000)
    ] + [
        ("the same, unequal weights", STEEP, large, True),
        ("default", copb.Gravity(), large, False),
        ("commute", load_calibration(None).movement.reaches["work"].gravity, large, False),
        ("paper", copb.Gravity.PAPER, large, False),
    ]
    return (compare(*case, draw_count=large, seed=seed) for case in cases)


if __name__ == "__main__":
    parser = argument_parser(__doc__)
    parser.add_argument("--seed", type=int, default=7, help="which synthetic city")
    args = parser.parse_args()
    header = [
        "Rule",
        "Places",
        "cKDTree µs",
        "Scan µs",
        "copb µs",
        "x cKDTree",
        "first call",
        "x scan",
        "2 threads",
    ]
    print_table(header, rows(10 if args.quick else 1, args.seed))
