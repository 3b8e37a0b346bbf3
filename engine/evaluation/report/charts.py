"""The report's charts: the day's mix, trip lengths, and each distribution beside the real one."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from copb.calibration.movement import MODES
from copb.evaluation.comparison import Comparison
from copb.evaluation.days import TRAVEL
from copb.evaluation.metrics import histograms, shares
from copb.evaluation.report.drawing import Chart, bars, stacked_areas
from copb.evaluation.report.overview import BAND_FROM_KM, Overview
from copb.evaluation.tally import Tally
from copb.intentions import BUILT_IN
from copb.kernels.arrays import Floats
from copb.kernels.days import OPEN_S, SLOT_S, SLOTS
from copb.kernels.tallies import RADIUS_BIN_KM

MODE_NAMES = {"walk": "walk", "bike": "bike", "car": "car", "pt": "public transport"}
_SIDES = (("generated", "generated"), ("real", "real"))
_HOME_FIRST = ("sleep", "home", "work")
_EXTRA_COLOURS = 4
_DISTRIBUTIONS = {
    "radius": ("Radius of gyration", "km", RADIUS_BIN_KM, 0),
    "jump": ("Trip length", "km", 1, 0),
    "dayloc": ("Different places in a day", "places", 1, 1),
    "itdNum": ("Visits in a day", "visits", 1, 1),
    "duration": ("Time from one departure to the next", "hours", 1, 0),
    "departure": ("Hour of departure", "hour", 1, 4),
}
"""Each metric's title, unit, bin width and first bin."""


def intention_styles(names: Sequence[str]) -> dict[str, str]:
    """Built-in intentions have a colour each, and a user's own take turns with a few more."""
    built_in = {intention.name for intention in BUILT_IN}
    return {name: name if name in built_in else f"extra{i % _EXTRA_COLOURS}" for i, name in enumerate(names)}


def mix_charts(overview: Overview, names: Sequence[str]) -> list[Chart]:
    styles = intention_styles(names)
    order = [*_HOME_FIRST, *(name for name in names if name not in _HOME_FIRST)]
    series = [*((name, styles[name]) for name in order), (TRAVEL, TRAVEL)]
    charts = []
    for title, mix in overview.mix.items():
        rows = mix[[names.index(name) for name in order]]
        rows = np.vstack([rows, (1 - rows.sum(axis=0)).clip(min=0)])
        charts.append(stacked_areas(title, series, rows, height=210 if len(overview.mix) == 1 else 110))
    return charts


def trip_chart(overview: Overview) -> Chart:
    bands = [f"{low:g}–{high:g}" for low, high in pairwise(BAND_FROM_KM)]
    return bars(
        "Trips by length and mode",
        "km, in a straight line",
        [*bands, f"{BAND_FROM_KM[-1]}+"],
        [(MODE_NAMES[mode], mode) for mode in MODES],
        overview.trips / max(1, overview.trips.sum()),
        stacked=True,
    )


def distribution_charts(comparison: Comparison, scored: Sequence[str]) -> dict[str, Chart]:
    """By metric, for those in `scored` that are distributions along one axis."""
    sides = comparison.generated, comparison.real
    ours, theirs = map(histograms, sides)
    pairs = {name: shares(np.stack([ours[name], theirs[name]])) for name in ours if name in scored}
    charts = {}
    for name, (title, unit, width, first) in _DISTRIBUTIONS.items():
        if name in pairs:
            bins = [f"{i * width:g}" for i in range(pairs[name].shape[1])]
            bins[-1] += "+" if name != "departure" else ""
            charts[name] = _beside(title, unit, bins[first:], pairs[name][:, first:])
    if "g-rank" in pairs:
        ranks = [str(rank + 1) for rank in range(pairs["g-rank"].shape[1])]
        charts["g-rank"] = _beside("Visits to the top 100 places", "rank", ranks, pairs["g-rank"])
    if "itdType" in pairs:
        names = np.array([*comparison.real.bins.labels.names, "all others"])
        used = np.argsort(-pairs["itdType"].sum(axis=0))[: min(12, pairs["itdType"].any(axis=0).sum())]
        charts["itdType"] = _beside("Time by intention", "", names[used].tolist(), pairs["itdType"][:, used])
    if "timeUse" in scored:
        times = [f"{(OPEN_S + slot * SLOT_S) // 3600:02}:{slot % 2 * 30:02}" for slot in range(SLOTS)]
        charts["timeUse"] = _beside(
            "People away from home", "time of day", times, np.stack([*map(_away, sides)])
        )
    return charts


def _beside(title: str, x_label: str, bins: Sequence[str], pair: Floats) -> Chart:
    return bars(title, x_label, bins, _SIDES, pair, stacked=False)


def _away(tally: Tally) -> Floats:
    return 1 - shares(tally.time_use().sum(axis=(0, 1)))[:, tally.bins.labels.names.index("home")]
