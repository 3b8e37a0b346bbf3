"""Scores generated days against real ones, each score beside what real days score against each other."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from copb.calibration.movement import DETOUR_FACTOR
from copb.evaluation import metrics
from copb.evaluation.comparison import Comparison, compare
from copb.evaluation.sources import Source
from copb.evaluation.tally import Tally
from copb.places.city import City

FLOOR_SPLITS = 8
_NOTHING_SHARED = 0.69


@dataclass(frozen=True)
class Evaluation:
    scores: dict[str, float]
    """By metric; lower is better. A metric that the data cannot give is absent, and a note says why."""
    floors: dict[str, float]
    """The same metrics, for one part of the real people against the rest."""
    generated_days: int
    real_days: int
    notes: list[str]

    @property
    def failed(self) -> list[str]:
        """The metrics that are too far from their floor."""
        return [name for name in self.scores if self.passed(name) is False]

    def passed(self, name: str) -> bool | None:
        """None if there are too few real people for a floor."""
        if name == "odSim" and self.passed("od") is False:  # its mean over empty pairs hides even no overlap
            return False
        return metrics.passes(name, self.scores[name], self.floors[name]) if name in self.floors else None

    def rows(self) -> list[tuple[str, str, str, str, str]]:
        """Each metric's name, score, floor, verdict and meaning, as text."""
        verdicts = {True: "pass", False: "FAIL", None: ""}
        return [
            (
                name,
                _figure(name, score),
                _figure(name, self.floors.get(name)),
                verdicts[self.passed(name)],
                metrics.METRICS[name],
            )
            for name, score in self.scores.items()
        ]

    def to_dict(self) -> dict[str, Any]:
        results = {
            name: {"score": score, "floor": self.floors.get(name), "passed": self.passed(name)}
            for name, score in self.scores.items()
        }
        return results | {
            "generated_days": self.generated_days,
            "real_days": self.real_days,
            "notes": self.notes,
        }

    def __str__(self) -> str:
        rows = [("metric", "score", "floor", "", "compares"), *self.rows()]
        return "\n".join(
            [
                f"{self.generated_days:,} generated days against {self.real_days:,} real; lower is better.",
                *("{:<10}{:>9}{:>10}  {:<6}{}".format(*row) for row in rows),
                *self.notes,
            ]
        )


def evaluate(
    run: Any,
    real_stays: Any,
    *,
    population: Any = None,
    run_population: Any = None,
    city: Any = None,
    timezone: str | None = None,
) -> Evaluation:
    """Scores `run` (a Run, its folder, or any file or table of stays) against `real_stays`.

    `population` gives the real people's survey weights and employment by `person_id`, and the generated
    people's too if it lists them; `run_population` gives theirs otherwise. With `city` (a City or its file),
    stays without intentions get inferred ones. `timezone` is the local clock for stays written in UTC.
    """
    generated = Source(run, "the generated stays", timezone)
    real = Source(real_stays, "the real stays", timezone)
    if city is not None:
        city = city if isinstance(city, City) else City.load(city)
        generated.infer_intentions(city)
        real.infer_intentions(city)
    return assess(compare(generated, real, population, run_population))


def assess(comparison: Comparison) -> Evaluation:
    generated, real = comparison.generated, comparison.real
    scores = metrics.scores(generated, real)
    floors = _floors(comparison)
    notes = [*comparison.notes, *_caveats(comparison, scores)]
    if not floors:
        notes.append("There are no floors, since they take at least two real people.")
    return Evaluation(scores, {n: floors[n] for n in scores if n in floors}, generated.days, real.days, notes)


def _floors(comparison: Comparison) -> dict[str, float]:
    """Mean scores over random splits of the real people, into halves or with one part the run's size."""
    days, weight, group = comparison.real_days, comparison.real_weight, comparison.real_group
    people = np.unique(days.person[weight > 0])
    if len(people) < 2:
        return {}
    share = min(0.5, comparison.generated.days / comparison.real.days)
    generator = np.random.default_rng(0)
    results = defaultdict(list)
    for _ in range(FLOOR_SPLITS):
        chosen = np.isin(
            days.person, generator.choice(people, max(1, int(share * len(people))), replace=False)
        )
        part, rest = (
            Tally(comparison.real.bins).add(days, weight * side, group) for side in (chosen, ~chosen)
        )
        for name, score in metrics.scores(part, rest).items():
            results[name].append(score)
    return {name: float(np.mean(values)) for name, values in results.items()}


def _caveats(comparison: Comparison, scores: dict[str, float]) -> list[str]:
    real, notes = comparison.real_days, []
    if "radius" not in scores:
        side = "generated" if real.located else "real"
        notes.append(f"The {side} stays have no coordinates, so places and zones are not scored.")
        if "jump" in scores:
            notes.append(f"jump takes their trip_km for routes, {DETOUR_FACTOR} times the straight line.")
    elif scores["locfreq"] > _NOTHING_SHARED:
        notes.append("The two sides visit almost none of the same 1 km cells. Are they of the same city?")
    if "itdType" not in scores:
        side = "generated" if real.labelled else "real"
        notes.append(f"The {side} stays have no intentions, so itdErr, itdType and timeUse are not scored.")
        if "radius" in scores:
            notes.append("`copb evaluate --city FILE` infers them from the places.")
    return notes


def _figure(name: str, value: float | None) -> str:
    return "" if value is None else format(value, ".2e" if name == "odSim" else ".4f")
