"""City.sample against the plain formula."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod
from scipy.stats import chisquare

from copb.errors import InputError
from copb.intentions import EAT, Intentions
from copb.kernels.geometry import distances_km
from copb.places import sampler
from copb.places.city import City
from copb.places.gravity import Gravity
from copb.places.places import Places
from tests.places.oracle import gravity_probabilities, great_circle_km

SPHERE = Geod(a=6371008.8, f=0)
CENTRE = (2.35, 48.85)
STEEP = Gravity(2.5, 0.3, 10)
RULES = {"steep": STEEP, "default": Gravity(), "paper": Gravity.PAPER, "50 km": Gravity(1.2, 1, 50)}
every_rule = pytest.mark.parametrize("gravity", RULES.values(), ids=RULES)


def at(km, bearing, centre=CENTRE):
    lon, lat, km, bearing = np.broadcast_arrays(*centre, np.asarray(km, float), np.asarray(bearing, float))
    return SPHERE.fwd(lon, lat, bearing, km * 1000)[:2]


def clustered(count, centre=CENTRE, width_km=6.0, seed=0):
    random = np.random.default_rng(seed)
    hearts = random.normal(0, width_km, (12, 2)) * (np.arange(12) > 0)[:, None]
    km = hearts[random.integers(12, size=count)] + random.normal(0, width_km / 5, (count, 2))
    return at(np.hypot(*km.T), np.degrees(np.arctan2(*km.T)), centre)


def joined(*groups):
    return tuple(np.concatenate([np.atleast_1d(group[axis]) for group in groups]) for axis in (0, 1))


def city_of(lon, lat, weight=None):
    kind = np.full(len(lon), EAT, np.int8)
    return City(Places("test city", pa.array(np.arange(len(lon))), lon, lat, kind, weight), Intentions())


def bins_holding(least, expected):
    """Consecutive bins that each expect at least `least` draws."""
    total, bins, start = np.cumsum(expected), np.zeros(len(expected), int), 0
    while (stop := np.searchsorted(total, start + least)) < len(total) and total[-1] - total[stop] >= least:
        bins[stop + 1], start = 1, total[stop]
    return np.cumsum(bins)


def assert_follows_the_formula(places, origin, gravity, weight=None, excluded=None, draws=100_000):
    lon, lat = places
    drawn = city_of(lon, lat, weight).sample(
        "eat",
        np.full(draws, origin[0]),
        np.full(draws, origin[1]),
        gravity=gravity,
        exclude=None if excluded is None else np.full(draws, excluded),
    )
    counts = np.bincount(drawn["poi_id"].to_numpy(), minlength=len(lon))
    weight = np.ones(len(lon)) if weight is None else weight
    expected = draws * gravity_probabilities(lon, lat, weight, origin, gravity, excluded)
    assert not counts[expected == 0].any()
    # Fine bins test single places. Coarse ones, by distance, catch a small error in a whole ring.
    order = np.argsort(great_circle_km(*origin, lon, lat))
    for least in (20, draws / 25):
        bins = bins_holding(least, expected[order])
        if bins.max():
            observed, wanted = np.bincount(bins, counts[order]), np.bincount(bins, expected[order])
            assert chisquare(observed, wanted).pvalue > 1e-5


@every_rule
@pytest.mark.parametrize("count", [3, 40, 1000, 100_000])
def test_sparse_and_dense_cities(gravity, count):
    assert_follows_the_formula(clustered(count), at(0.7, 33), gravity)


@every_rule
@pytest.mark.parametrize("beyond_km", [0, 3, 9.5])
def test_origin_at_or_past_the_edge(gravity, beyond_km):
    lon, lat = clustered(5000)
    eastmost = lon.argmax()
    assert_follows_the_formula(
        (lon, lat), at(beyond_km, 90, (lon[eastmost], lat[eastmost])), gravity, draws=30_000
    )


@pytest.mark.parametrize("gravity", [STEEP, Gravity(0, 0, 3.5), Gravity(1, 0.3, 0.5)])
def test_places_a_metre_either_side_of_ring_boundaries(gravity):
    edges_km = np.repeat([0.5, 1, 2, 3, 3.5, 9, 10], 30)
    km = np.concatenate([edges_km - 0.001, edges_km[::3] + 0.001])
    assert_follows_the_formula(at(km, np.arange(len(km)) * 37.0), CENTRE, gravity)


@every_rule
def test_unequal_weights(gravity):
    weight = np.random.default_rng(1).lognormal(0, 2, 20_000)
    assert_follows_the_formula(clustered(20_000), at(1.3, 200), gravity, weight)


@every_rule
@pytest.mark.parametrize("count", [12, 5000])
def test_an_excluded_place_is_no_candidate_and_not_in_its_ring(gravity, count):
    lon, lat = clustered(count, width_km=2)
    weight = np.where(np.arange(count) == 5, 40.0, 1.0)
    assert_follows_the_formula((lon, lat), (lon[5], lat[5]), gravity, weight, excluded=5)


@every_rule
@pytest.mark.parametrize("pile_km", [0, 0.4])
@pytest.mark.parametrize("pile", [70, 20_000])
def test_a_pile_on_one_coordinate(gravity, pile_km, pile):
    places = joined(at(np.full(pile, pile_km), 10), clustered(2000))
    assert_follows_the_formula(places, CENTRE, gravity, excluded=3, draws=30_000)


@pytest.mark.parametrize("away_km", [45, 900, 19_000])
def test_with_none_in_range_the_nearest_is_taken_and_counted(away_km):
    lon, lat = clustered(3000)
    origin = at(np.full(24, away_km), np.arange(24) * 15)
    drawn = city_of(lon, lat).sample("eat", *origin, gravity=STEEP)
    nearest = [great_circle_km(*point, lon, lat).argmin() for point in zip(*origin, strict=True)]
    assert drawn["poi_id"].to_pylist() == nearest
    assert drawn.schema.metadata[b"nearest_fallbacks"] == b"24"


@every_rule
def test_outliers_5000_km_away(gravity):
    far = at(5000, 120)
    places = joined(clustered(5000), far, at([1.5, 4], [0, 90], far))
    assert_follows_the_formula(places, at(2, 0), gravity)
    assert_follows_the_formula(places, at(0.8, 45, far), gravity, draws=20_000)


@every_rule
@pytest.mark.parametrize("centre", [(19.0, 70.0), (179.99, -16.8), (0.0, 89.99)], ids=["70N", "180E", "pole"])
def test_far_north_and_across_the_date_line(gravity, centre):
    assert_follows_the_formula(clustered(5000, centre), at(2, 80, centre), gravity)


@pytest.mark.parametrize("apart_km", [600, 4000, 15_000])
def test_one_file_with_several_cities(apart_km):
    centres = [at(apart_km * i / 2, 70) for i in range(3)]
    places = joined(*(clustered(500, centre, seed=i) for i, centre in enumerate(centres)))
    for centre in centres:
        assert_follows_the_formula(places, centre, STEEP, draws=20_000)


@given(
    count=st.integers(1, 400),
    seed=st.integers(0, 1000),
    gravity=st.builds(Gravity, st.floats(0, 6), st.floats(0, 3), st.floats(0.05, 120)),
    origin_km=st.floats(0, 25),
    weighted=st.booleans(),
)
def test_any_small_city_under_any_rule(count, seed, gravity, origin_km, weighted):
    weight = np.random.default_rng(seed).lognormal(0, 1, count) if weighted else None
    assert_follows_the_formula(clustered(count, seed=seed), at(origin_km, seed), gravity, weight, draws=5000)


def test_draws_do_not_depend_on_threads_or_on_which_bounds_are_kept(monkeypatch):
    places, origins = clustered(5000), clustered(100_000, seed=1)
    one_thread = city_of(*places).sample("eat", *origins, gravity=STEEP, threads=1)
    assert city_of(*places).sample("eat", *origins, gravity=STEEP, threads=2) == one_thread
    assert city_of(*places).sample("eat", *origins, gravity=STEEP, seed=1) != one_thread
    monkeypatch.setattr(sampler, "_MAX_ENVELOPE_BYTES", 10_000)
    assert city_of(*places).sample("eat", *origins, gravity=STEEP) == one_thread


points = st.tuples(st.floats(-180, 180), st.floats(-90, 90))


@given(points, st.floats(0, 19_000), st.floats(0, 360))
def test_distances_agree_with_the_great_circle(start, km, bearing):
    ends = [np.atleast_1d(degrees) for degrees in (*start, *at(km, bearing, start))]
    assert distances_km(*ends)[0] == pytest.approx(km, rel=1e-6, abs=1e-3)


def test_no_origins_give_an_empty_table():
    assert city_of(*clustered(5)).sample("eat", [], []).to_pydict() == {"poi_id": [], "lon": [], "lat": []}


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("eat", [2.0, np.nan], [48.0, 48.0]), {}, r"lon\[1\] is nan"),
        (("eat", [2.0], [116.0]), {}, r"lat\[0\] is 116"),
        (("eat", [2.0, 2.0], [48.0]), {}, "lat has 1 values, but lon has 2"),
        (("dine", [2.0], [48.0]), {}, "unknown intention 'dine'"),
        (("shop", [2.0], [48.0]), {}, "no place for 'shop'"),
        (("eat", [2.0], [48.0]), {"exclude": [0]}, "other than an excluded one"),
        (("eat", [2.0], [48.0]), {"exclude": ["cafe"]}, "one poi_id for each origin"),
    ],
)
def test_bad_requests_name_their_cause(arguments, options, message):
    with pytest.raises(InputError, match=message):
        city_of(*clustered(1)).sample(*arguments, **options)


@pytest.mark.parametrize(
    "setting", [{"exponent": -1}, {"offset_km": np.nan}, {"radius_km": 0}, {"radius_km": 1e9}]
)
def test_impossible_gravity_is_refused(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        Gravity(**setting)
