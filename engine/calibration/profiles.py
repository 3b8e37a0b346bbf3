"""What trip lengths a gravity rule would give from a set of origins, cheaply enough to optimise."""

import math

import numpy as np
import pyproj

from copb.calibration.movement import NEARBY_KM
from copb.grounding.venues import Pool
from copb.kernels.arrays import Floats, Int64s
from copb.kernels.distance_profiles import TICKS_PER_KM, Scan, add_profiles
from copb.places.places import Places

LONGEST_KM = 100
_EXACT_KM = 2.0
"""Nearer than this every place is counted. Beyond it an even sample stands for them all."""
_SAMPLED_PLACES = 20_000
_SAME_SPOT_KM = 0.001

# Bins are a tenth of their distance wide, or less, and never straddle one of the rule's 1 km rings.
_EDGE_TICKS = np.unique(
    np.round(np.r_[0, np.geomspace(0.005, 1, 56), 1:4:0.1, 4:10:0.5, 10 : LONGEST_KM + 1] * TICKS_PER_KM)
)
EDGES_KM = _EDGE_TICKS / TICKS_PER_KM
_MIDDLES_KM = (EDGES_KM[:-1] + EDGES_KM[1:]) / 2
_NEARBY_BINS = int(np.searchsorted(EDGES_KM, NEARBY_KM))
_AREAS_KM2 = math.pi * np.diff(EDGES_KM**2)


def bins_of(km: Floats) -> Int64s:
    """Each distance's bin. NaN and distances past LONGEST_KM fall beyond the last."""
    return np.searchsorted(EDGES_KM, km, "right") - 1


class Profiles:
    """The weight of a pool's places in each bin of distance round each origin, out to a whole radius."""

    def __init__(self, places: Places, pool: Pool, lon: Floats, lat: Floats, radius_km: int):
        self.bin_count = int(np.searchsorted(EDGES_KM, radius_km))
        weight = _place_weight(places, pool, lon, lat, radius_km)[:, : self.bin_count]
        ring = EDGES_KM[: self.bin_count].astype(int)
        ring_weight = np.add.reduceat(weight, np.searchsorted(ring, np.arange(radius_km)), axis=1)
        pull = weight * (ring_weight / (2 * np.arange(radius_km) + 1))[:, ring]
        self._pull = pull[pull.any(axis=1)]
        areas = _AREAS_KM2[: self.bin_count]
        self.mean_weight: Floats = weight.mean(axis=0) + 0.1 * areas * weight.mean(axis=0).sum() / areas.sum()
        """Above zero even in a bin with no places, where a real trip may still end."""

    @property
    def is_empty(self) -> bool:
        return not len(self._pull)

    def shares(self, exponent: float, offset_km: float, nearby: Floats) -> Floats:
        """The share of trips in each bin, with a row for each share of `nearby` draws."""
        decay = (_MIDDLES_KM[: self.bin_count] + offset_km) ** -exponent
        # einsum, because BLAS would start threads for these small products.
        totals = np.einsum("ob,b->o", self._pull, decay)
        near_pull = self._pull[:, :_NEARBY_BINS]
        near_totals = np.einsum("ob,b->o", near_pull, decay[:_NEARBY_BINS])
        can_stay = near_totals > 0
        anywhere = np.einsum("ob,o->b", self._pull, 1 / totals)
        moved = -np.einsum("ob,o->b", self._pull, can_stay / totals)
        moved[:_NEARBY_BINS] += np.einsum("ob,o->b", near_pull[can_stay], 1 / near_totals[can_stay])
        shares: Floats = decay * (anywhere + nearby[:, None] * moved) / len(totals)
        return shares


def _place_weight(places: Places, pool: Pool, lon: Floats, lat: Floats, radius_km: int) -> Floats:
    middle = np.argsort(lat)[len(lat) // 2]
    flat = pyproj.Proj(proj="stere", lon_0=lon[middle], lat_0=lat[middle], ellps="sphere", units="km")
    origin_x, origin_y = flat(lon, lat)
    x, y = flat(places.lon[pool.rows], places.lat[pool.rows])
    order = np.argsort(x)
    x, y = x[order], y[order]
    weight = np.ones(len(x)) if pool.weight is None else pool.weight[pool.rows[order]]
    weight = weight / weight.mean()
    marks = (np.arange(_SAMPLED_PLACES) + 0.5) * (weight.sum() / _SAMPLED_PLACES)
    sampled = np.searchsorted(weight.cumsum(), marks)
    far = (x[sampled], y[sampled], np.full(_SAMPLED_PLACES, weight.sum() / _SAMPLED_PLACES))

    profiles = np.zeros((len(lon), len(EDGES_KM)))
    bin_of_tick = np.searchsorted(_EDGE_TICKS, np.arange(_EDGE_TICKS[-1] + 1), "right") - 1
    for points, beyond_km, within_km in (
        ((x, y, weight), _SAME_SPOT_KM, _EXACT_KM),
        (far if len(x) > _SAMPLED_PLACES else (x, y, weight), _EXACT_KM, float(radius_km)),
    ):
        first, end = (np.searchsorted(points[0], origin_x + side) for side in (-within_km, within_km))
        add_profiles(
            origin_x, origin_y, Scan._make([*points, first, end]), beyond_km, within_km, bin_of_tick, profiles
        )
    return profiles
