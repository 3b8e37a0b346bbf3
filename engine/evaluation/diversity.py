"""How much one person's days differ from each other (the paper's D.6)."""

from dataclasses import dataclass

import numpy as np

from copb.evaluation.timelines import Timelines

COMPARED_WITH = 13
"""Each day is compared with this many of the person's following days."""


@dataclass(frozen=True)
class Diversity:
    people: int
    """Those with two days or more."""
    difference: dict[str, float]
    """The mean share of half hours in which two days of one person differ, by intention and by place."""
    identical: float
    """The share of those pairs of days that differ in nothing."""
    places: float | None
    """The mean number of different places in all of a person's days."""


def diversity_of(days: Timelines) -> Diversity | None:
    """None if nobody has two days."""
    repeated = np.bincount(days.person) > 1
    if not (repeated.any() and days.codes):
        return None
    pairs, identical, difference = 0, 0, dict.fromkeys(days.codes, 0.0)
    for lag in range(1, COMPARED_WITH + 1):
        earlier = np.flatnonzero(days.person[:-lag] == days.person[lag:])
        differs = np.zeros(len(earlier), np.bool_)
        for kind, codes in days.codes.items():
            share = (codes[earlier] != codes[earlier + lag]).mean(axis=1)
            difference[kind] += float(share.sum())
            differs |= share > 0
        pairs += len(earlier)
        identical += int(np.count_nonzero(~differs))
    people, places = int(repeated.sum()), None
    if "place" in days.codes:
        visited = (days.person[:, None] << 32) + days.codes["place"]
        places = len(np.unique(visited[repeated[days.person]])) / people
    return Diversity(
        people, {kind: total / pairs for kind, total in difference.items()}, identical / pairs, places
    )
