"""The metrics, each from the tallies of the two sides, and the rule by which one passes."""

import math

import numpy as np

from copb.evaluation.counts import SparseCounts, aligned
from copb.evaluation.tally import Tally
from copb.kernels.arrays import Floats
from copb.kernels.tallies import CELL_BITS

METRICS = {
    "radius": "radius of gyration of a day",
    "dayloc": "different places in a day",
    "itdNum": "visits in a day",
    "g-rank": "visits to the top 100 places, by rank",
    "itdErr": "half hours unlike the real majority's",
    "itdType": "time spent on each intention",
    "locfreq": "visits to each 1 km cell",
    "odSim": "chances of moving between 5 km zones",
    "od": "trips between 5 km zones",
    "jump": "length of a trip",
    "duration": "time from one departure to the next",
    "departure": "hour of departure",
    "timeUse": "mix of intentions in each half hour",
}
PAPER_METRICS = tuple(METRICS)[:8]
TOP_PLACES = 100
_SLACK = 0.005


def histograms(tally: Tally) -> dict[str, Floats]:
    """The distributions whose bins are fixed, by metric."""
    top = np.zeros(TOP_PLACES)
    visits = np.sort(tally.places.items()[1])[::-1][:TOP_PLACES]
    top[: len(visits)] = visits
    return {
        "radius": tally.ranges.radius,
        "dayloc": tally.ranges.places_a_day,
        "itdNum": tally.schedules.visits_a_day,
        "g-rank": top,
        "itdType": tally.schedules.seconds_by_intention,
        "jump": tally.ranges.jump_km,
        "duration": tally.schedules.duration_h,
        "departure": tally.schedules.departure_h,
    }


def scores(generated: Tally, real: Tally) -> dict[str, float]:
    """Every metric that both sides have the columns for."""
    ours, theirs = histograms(generated), histograms(real)
    measurable = {name for name in ours if ours[name].any() and theirs[name].any()}
    # Where real people move and generated ones never do, their trips are as wrong as can be.
    if not generated.schedules.departure_h.any():
        measurable |= {name for name in ("departure", "jump") if theirs[name].any()}
    found = {name: jensen_shannon(ours[name], theirs[name]) for name in measurable}
    if "radius" in found:
        found["locfreq"] = _sparse_divergence(generated.cells, real.cells)
        if real.moves.total:
            found["od"] = _sparse_divergence(generated.moves, real.moves)
            found["odSim"] = _transition_error(generated.moves, real.moves)
    if "itdType" in found:
        found |= _time_use_errors(generated, real)
    return {name: found[name] for name in METRICS if name in found}


def passes(name: str, score: float, floor: float) -> bool:
    """Whether a score is near enough to what real days score against each other."""
    if name == "itdErr":
        # Too low is wrong too: real people differ from their group's majority.
        return abs(score - floor) <= floor / 2 + _SLACK
    if name == "odSim":
        return score <= 2 * floor
    if name == "timeUse":
        # A difference grows like the root of a divergence, so this is about as strict as the rule below.
        return score <= min(1.5 * floor + _SLACK, (floor + 1) / 2)
    return score <= min(2 * floor + _SLACK, (floor + math.log(2)) / 2)


def jensen_shannon(first: Floats, second: Floats) -> float:
    """The divergence in nats between two histograms: 0 if they have one shape, ln 2 if they share nothing."""
    if not (first.any() and second.any()):
        return math.log(2)
    p, q = shares(first), shares(second)
    middle = (p + q) / 2
    return max(0.0, sum(float(x[x > 0] @ np.log(x[x > 0] / middle[x > 0])) for x in (p, q)) / 2)


def shares(weights: Floats) -> Floats:
    """Weights as shares along the last axis, or zeros where there is no weight."""
    totals = weights.sum(axis=-1, keepdims=True)
    result: Floats = weights / np.where(totals > 0, totals, 1)
    return result


def _sparse_divergence(generated: SparseCounts, real: SparseCounts) -> float:
    _, ours, theirs = aligned(generated, real)
    forgotten = max(0.0, generated.total - ours.sum()), max(0.0, real.total - theirs.sum())
    return jensen_shannon(np.append(ours, forgotten[0]), np.append(theirs, forgotten[1]))


def _transition_error(generated: SparseCounts, real: SparseCounts) -> float:
    """The mean squared error of P(destination | origin), over all pairs of zones in the real trips."""
    keys, ours, theirs = aligned(generated, real)
    origin, destination = np.divmod(keys, np.uint64(1 << 2 * CELL_BITS))
    zones = np.union1d(origin[theirs > 0], destination[theirs > 0])
    row = np.unique(origin, return_inverse=True)[1]
    p, q = (x / np.where(x > 0, np.bincount(row, x)[row], 1) for x in (ours, theirs))
    inside = np.isin(origin, zones) & np.isin(destination, zones)
    return float(((p - q)[inside] ** 2).sum() / len(zones) ** 2)


def _time_use_errors(generated: Tally, real: Tally) -> dict[str, float]:
    ours, theirs = generated.time_use(), real.time_use()
    # A real group that nobody generated belongs to is compared with everybody generated.
    ours = np.where(ours.any(axis=-1, keepdims=True), ours, ours.sum(axis=0))
    weight = theirs.sum(axis=-1) * ours.any(axis=-1)
    if not weight.any():
        return {}
    p, q = shares(ours), shares(theirs)
    with_majority = np.take_along_axis(p, q.round(12).argmax(axis=-1, keepdims=True), axis=-1)[..., 0]
    return {
        "timeUse": float(np.average(np.abs(p - q).sum(axis=-1) / 2, weights=weight)),
        "itdErr": float(np.average(1 - with_majority, weights=weight)),
    }
