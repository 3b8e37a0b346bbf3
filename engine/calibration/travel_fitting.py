"""Fits how long each mode takes and how often it is chosen."""

import math
import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from msgspec.structs import replace
from scipy.optimize import least_squares, minimize

from copb.calibration.movement import LEAST_MIN_PER_KM, MODES, Mode, mode_shares
from copb.calibration.trips import Trips
from copb.kernels.arrays import Floats, Int64s

_UNKNOWN = -1
_MODE_WORDS = {  # The first match wins, so "motor bike" is a car and "car sharing" is not transit.
    "car": r"car|auto(mobile)?|suv|van|truck|taxi(cab)?|driv\w*"
    r"|motor ?(cycle|bike)|moped|ride ?(shar|hail)\w*",
    "pt": r"pt|public|(para)?transit|bus|coach|rail(way)?|train|tram|trolley"
    r"|metro|subway|underground|ferry|amtrak",
    "bike": r"e?bike|bicycl\w*|cycl\w*|e?scooter",
    "walk": r"walk\w*|foot|pedestrian|run(ning)?|wheelchair",
}
_RAIL_CARS = re.compile(r"(street|cable|trolley) ?car")
_URBAN_KM = 60
_FASTEST_KM_PER_MIN = 2.5
_PLAUSIBLE_RATIO, _PLAUSIBLE_EXTRA_MIN = 2.5, 10
_PRIOR_TRIPS = 20
_UTILITY_SPREAD = 1.5
_TYPICAL_KM = np.geomspace(0.2, 20, _PRIOR_TRIPS)


@dataclass(frozen=True)
class TravelFit:
    modes: dict[str, Mode]
    timed_trips: int
    unobserved_gaps: int
    """Gaps too long or too short to be the trip itself."""
    median_error_min: float
    observed_shares: dict[str, float]
    """Of tours by mode; empty if the stays have no modes."""
    fitted_shares: dict[str, float]
    unknown_modes: list[str]


def fit_travel(trips: Trips, prior: dict[str, Mode]) -> TravelFit:
    mode, unknown_modes = _mode_codes(trips.days.mode)
    tours = trips.longest_legs()
    limits_km = np.array([prior[name].longest_km or _URBAN_KM for name in MODES])
    tours = tours[(mode[tours] != _UNKNOWN) & (trips.km[tours] <= limits_km[mode[tours]])]
    modes, observed, fitted = prior, {}, {}
    if len(tours):
        km, weight = trips.km[tours], trips.weight[tours]
        modes = _with_utilities(prior, mode[tours], km, weight)
        observed = dict(zip(MODES, np.bincount(mode[tours], weight, len(MODES)) / weight.sum(), strict=True))
        fitted = dict(zip(MODES, np.average(mode_shares(modes, km), 0, weight), strict=True))

    urban = trips.km <= _URBAN_KM
    mode, km, minutes = mode[urban], trips.km[urban], trips.days.gap_s[urban] / 60
    expected = _minutes(modes, mode, km)
    too_long = minutes > _PLAUSIBLE_RATIO * expected + _PLAUSIBLE_EXTRA_MIN
    timed = ~too_long & (km < minutes * _FASTEST_KM_PER_MIN)
    if timed.any():
        # A gap is only an upper bound on its trip. The more gaps are plainly too long, the more of the
        # others hide some unobserved time too, and the lower the quantile that stands for travel.
        quantile = 0.5 * timed.sum() / (timed.sum() + too_long.sum())
        ratio = float(np.quantile((minutes / expected)[timed], quantile))
        factor = ratio ** (timed.sum() / (timed.sum() + _PRIOR_TRIPS))
        modes = {
            name: _with_times(modes[name], factor, *(x[timed & (mode == code)] for x in (km, minutes)))
            for code, name in enumerate(MODES)
        }
    errors_min = np.abs(_minutes(modes, mode, km) - minutes)[timed]
    error_min = float(np.median(errors_min)) if timed.any() else math.nan
    return TravelFit(modes, int(timed.sum()), int((~timed).sum()), error_min, observed, fitted, unknown_modes)


def _mode_codes(texts: pa.Array) -> tuple[Int64s, list[str]]:
    """Each trip's position in MODES, and the words that name none of them."""
    encoded = texts.dictionary_encode()
    words = encoded.dictionary.to_pylist()
    codes = np.array([*map(_mode_code, words), _UNKNOWN])
    unknown = [word for word, code in zip(words, codes, strict=False) if code == _UNKNOWN and word.strip()]
    return codes[encoded.indices.fill_null(-1).to_numpy()], unknown


def _mode_code(text: str) -> int:
    text = _RAIL_CARS.sub("tram", re.sub(r"[\W_]+", " ", text.casefold()))
    matches = (name for name, words in _MODE_WORDS.items() if re.search(rf"\b({words})\b", text))
    return next(map(MODES.index, matches), _UNKNOWN)


def _minutes(modes: dict[str, Mode], mode: Int64s, km: Floats) -> Floats:
    """The time by each trip's mode or, where that is unknown, the mean over the likely ones."""
    shares = np.where((mode == _UNKNOWN)[:, None], mode_shares(modes, km), np.eye(len(MODES))[mode])
    minutes: Floats = (shares * np.column_stack([modes[name].minutes(km) for name in MODES])).sum(axis=1)
    return minutes


def _with_utilities(prior: dict[str, Mode], mode: Int64s, km: Floats, weight: Floats) -> dict[str, Mode]:
    start = np.ravel([(prior[name].utility, prior[name].utility_per_log_km) for name in MODES])

    def modes_at(values: Floats) -> dict[str, Mode]:
        return {
            name: replace(prior[name], utility=utility, utility_per_log_km=slope)
            for name, (utility, slope) in zip(MODES, values.reshape(-1, 2).tolist(), strict=True)
        }

    def cost(values: Floats) -> float:
        chances = mode_shares(modes_at(values), km)[np.arange(len(km)), mode]
        return float((((values - start) / _UTILITY_SPREAD) ** 2).sum() / 2 - (weight * np.log(chances)).sum())

    return modes_at(minimize(cost, start, method="L-BFGS-B", bounds=[(-20, 20)] * len(start)).x.round(3))


def _with_times(prior: Mode, factor: float, km: Floats, minutes: Floats) -> Mode:
    """Fit a mode's own trips, together with a few made-up ones at the prior's times scaled by `factor`."""
    km, minutes = np.append(km, _TYPICAL_KM), np.append(minutes, factor * prior.minutes(_TYPICAL_KM))

    def mode_at(values: Floats) -> Mode:
        start_min, min_per_root_km, min_per_km = values.tolist()
        return replace(prior, start_min=start_min, min_per_root_km=min_per_root_km, min_per_km=min_per_km)

    fit = least_squares(
        lambda values: np.log(mode_at(values).minutes(km) / minutes),
        x0=[3.0, 3.0, 3.0],
        bounds=([1.0, 0.0, LEAST_MIN_PER_KM], 120.0),
        loss="soft_l1",
        f_scale=0.2,
    )
    return mode_at(fit.x.round(3))
