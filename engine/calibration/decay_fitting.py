"""Fits each kind of trip's gravity rule by penalised maximum likelihood.

The likelihood is that of the trips' lengths, given the places round the sample's own origins. A family
(outings, or commutes) first moves together from the prior; each kind then moves from its family.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from copb.calibration.movement import Reach
from copb.calibration.profiles import EDGES_KM, Profiles, bins_of
from copb.calibration.trips import Destinations
from copb.grounding.venues import Pool
from copb.kernels.arrays import Floats
from copb.places.gravity import Gravity
from copb.places.places import Places

# Prior standard deviations of the exponent, the offset's logarithm and the logits of the three shares.
_FAMILY_SPREAD = np.array([1.5, 2.0, 2.0, 3.0, 3.0])
_KIND_SPREAD = np.array([0.5, 0.8, 0.7, 1.0, 1.0])
_MOST_EXPONENT, _MOST_OFFSET_KM, _MOST_LOGIT = 8.0, 20.0, 4.0
_LEAST_NEARBY = 0.03
_LEAST_RADIUS_KM = 5
_COVERED_SHARE = 0.995
_TRIPS_FOR_RADIUS = 200
_MOST_ORIGINS = 3000
_STRAY_SHARE = 1e-6
"""Added to each bin, so that a trip to somewhere the city lacks does not decide the fit."""


@dataclass(frozen=True)
class Limits:
    least_offset_km: float
    longest_km: int
    most_nearby: float


@dataclass(frozen=True)
class DecayFit:
    reach: Reach
    trips: int = 0
    observed_median_km: float = math.nan
    fitted_median_km: float = math.nan
    largest_gap: float = math.nan
    """Between the observed and fitted cumulative shares of trips by length."""


class _Kind:
    """One kind of trip, binned."""

    def __init__(self, chosen: Destinations, profiles: Profiles, prior: Reach, radius_km: int):
        self.profiles, self.prior, self.radius_km = profiles, prior, radius_km
        bins = np.minimum([bins_of(chosen.km), bins_of(chosen.anchor_km)], profiles.bin_count)
        in_range = bins.min(axis=0) < profiles.bin_count
        self.bins, self.weight = bins[:, in_range], chosen.weight[in_range]
        self.context = chosen.there_and_back[in_range].astype(np.intp)
        self.start = _values_of(prior)

    def likelihoods(self, values: Floats) -> tuple[Floats, Floats]:
        """The share of each bin, and each trip's likelihood if drawn round its origin or round its anchor."""
        shares = self.profiles.shares(values[0], math.exp(values[1]), _shares(values[3:]))
        per_place = np.pad((shares + _STRAY_SHARE) / self.profiles.mean_weight, ((0, 0), (0, 1)))
        return shares, per_place[self.context, self.bins] * expit([[-values[2]], [values[2]]])

    def cost(self, values: Floats) -> float:
        return -float((self.weight * np.log(self.likelihoods(values)[1].sum(axis=0))).sum())

    def result(self, values: Floats) -> DecayFit:
        shares, likelihoods = self.likelihoods(values)
        shares = np.bincount(self.context, self.weight, len(shares)) @ shares
        credit = self.weight * likelihoods / likelihoods.sum(axis=0)
        observed = np.bincount(self.bins.ravel(), credit.ravel(), len(shares))[: len(shares)]
        cumulative = [np.r_[0, x.cumsum() / x.sum()] for x in (observed, shares)]
        medians_km = [float(np.interp(0.5, x, EDGES_KM[: len(x)])) for x in cumulative]
        reach = _reach_of(values, self.radius_km, self.prior)
        gap = float(np.abs(cumulative[0] - cumulative[1]).max())
        return DecayFit(reach, len(self.weight), medians_km[0], medians_km[1], gap)


def fit_family(
    choices: dict[str, Destinations],
    places: Places,
    pools: dict[str, Pool],
    priors: dict[str, Reach],
    limits: Limits,
) -> dict[str, DecayFit]:
    """Fit a family of kinds of trip. A kind with no trips moves with the rest."""
    lengths_km = {name: np.fmin(chosen.km, chosen.anchor_km) for name, chosen in choices.items()}
    family_km = np.concatenate(list(lengths_km.values()))
    radii_km, kinds = {}, {}
    for name, chosen in choices.items():
        family_radius_km = _radius_km(family_km, priors[name].gravity.radius_km, limits)
        radii_km[name] = _radius_km(lengths_km[name], family_radius_km, limits)
        if len(pools[name].rows) and chosen.weight[lengths_km[name] < radii_km[name]].any():
            every = math.ceil(len(chosen.origin_lon) / _MOST_ORIGINS)
            origins = chosen.origin_lon[::every], chosen.origin_lat[::every]
            profiles = Profiles(places, pools[name], *origins, radii_km[name])
            if not profiles.is_empty:
                kinds[name] = _Kind(chosen, profiles, priors[name], radii_km[name])
    if not kinds:
        return {name: DecayFit(priors[name]) for name in choices}

    lowest = np.array([0.0, math.log(limits.least_offset_km), *[-_MOST_LOGIT] * 3])
    highest = np.array(
        [_MOST_EXPONENT, math.log(_MOST_OFFSET_KM), _MOST_LOGIT, *[_logit(limits.most_nearby)] * 2]
    )

    def best_shift(members: list[_Kind], base: Floats, spread: Floats) -> Floats:
        def cost(shift: Floats) -> float:
            misfit = sum(kind.cost(np.clip(kind.start + shift, lowest, highest)) for kind in members)
            return misfit + float((((shift - base) / spread) ** 2).sum()) / 2

        starts = np.array([kind.start for kind in members])
        bounds = np.column_stack([lowest - starts.max(axis=0), highest - starts.min(axis=0)])
        return np.asarray(minimize(cost, base.clip(*bounds.T), method="L-BFGS-B", bounds=bounds).x)

    family_shift = best_shift(list(kinds.values()), np.zeros(len(lowest)), _FAMILY_SPREAD)
    fits = {}
    for name, prior in priors.items():
        if name in kinds:
            shift = best_shift([kinds[name]], family_shift, _KIND_SPREAD)
            fits[name] = kinds[name].result(np.clip(_values_of(prior) + shift, lowest, highest))
        else:
            values = np.clip(_values_of(prior) + family_shift, lowest, highest)
            fits[name] = DecayFit(_reach_of(values, radii_km[name], prior))
    return fits


def _logit(share: float) -> float:
    return float(np.clip(logit(share), -_MOST_LOGIT, _MOST_LOGIT))


def _shares(values: Floats) -> Floats:
    """The inverse of `_logit`, except that the lowest value means none at all."""
    return np.asarray(expit(values) - expit(-_MOST_LOGIT))


def _values_of(reach: Reach) -> Floats:
    log_offset = math.log(max(reach.gravity.offset_km, 0.01))
    shares = reach.near_anchor, reach.nearby, reach.nearby_there_and_back
    return np.array([reach.gravity.exponent, log_offset, *map(_logit, shares)])


def _reach_of(values: Floats, radius_km: int, prior: Reach) -> Reach:
    gravity = Gravity(round(values[0], 3), round(math.exp(values[1]), 3), radius_km)
    near_anchor = round(float(expit(values[2])), 3) if prior.near_anchor else 0.0
    nearby = [share if share >= _LEAST_NEARBY else 0.0 for share in _shares(values[3:]).round(3).tolist()]
    return Reach(gravity, near_anchor, nearby[0], nearby[1], prior.venues)


def _radius_km(km: Floats, fallback_km: float, limits: Limits) -> int:
    """Whole kilometres that cover nearly every trip. Few trips can widen the fallback, but not narrow it."""
    km = km[km < limits.longest_km]
    covering_km = float(np.quantile(km, _COVERED_SHARE)) if len(km) else 0.0
    least_km = _LEAST_RADIUS_KM if len(km) >= _TRIPS_FOR_RADIUS else fallback_km
    return min(math.ceil(max(covering_km, least_km)), limits.longest_km)
