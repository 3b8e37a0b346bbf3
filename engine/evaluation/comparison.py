"""Tallies generated and real days so that like is compared with like."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from copb.evaluation.days import Days, Labels
from copb.evaluation.rosters import Roster, positions_in, shares_people, standard_groups
from copb.evaluation.sources import Source
from copb.evaluation.tally import Bins, Tally, plane_of
from copb.kernels.arrays import Bools, Floats, Int32s, Int64s
from copb.people.residents import Employment

_Described = tuple[Days, Floats, Int32s]
"""Days, with each one's weight and group."""
_PAIRED_SHARE = 0.98
"""Pairing is given up if fewer of the real days than this have a generated day to pair with."""


@dataclass(frozen=True)
class Comparison:
    generated: Tally
    real: Tally
    real_days: Days
    real_weight: Floats
    real_group: Int32s
    notes: list[str]


def compare(generated: Source, real_source: Source, population: Any, run_population: Any) -> Comparison:
    labels, real = real_source.whole()
    roster = None if population is None else Roster.read(population)
    same_people = shares_people(generated, real, roster)
    own_roster = roster if same_people else None
    if run_population is not None:
        own_roster = Roster.read(run_population)
    if not (roster and own_roster and roster.words == own_roster.words):
        roster, own_roster = (each and each.standardised() for each in (roster, own_roster))
    weight, group = roster.describe(real) if roster else _anonymous(real)
    groups = max(len(Employment), int(roster.group.max()) + 1 if roster else 0)
    bins = Bins(labels, groups, plane_of(real), not (generated.inferred or real_source.inferred))

    def described() -> Iterator[_Described]:
        return _describe(generated, labels, own_roster, grouped=bool(group.any()))

    notes = (
        [] if bins.gaps_are_travel else ["Intentions are inferred, and gaps between stays are not counted."]
    )
    tally = _tally_paired(described(), real, bins) if same_people else None
    if tally:
        notes.append("Each real day is compared with the same person's generated day of that weekday.")
    else:
        tally = _tally_like_days(described(), real, bins)
    if not tally.days:
        raise generated.empty_error()

    covered = (tally.weight.sum(axis=0) > 0)[real.weekend.astype(np.int64)]
    kinds = ("weekdays", "weekend days") if tally.weight[:, 0].any() else ("weekend days", "weekdays")
    if not covered.any():
        notes.append("Generated {} are compared with real {}, since there are no others.".format(*kinds))
    elif not covered.all():
        notes.append("Only {} were generated, so the real {} are left out.".format(*kinds))
        weight = weight * covered
    if not tally.weight[1:].any():
        group = np.zeros_like(group)
    return Comparison(tally, Tally(bins).add(real, weight, group), real, weight, group, notes)


def _anonymous(days: Days) -> tuple[Floats, Int32s]:
    return np.ones(len(days)), np.zeros(len(days), np.int32)


def _describe(source: Source, labels: Labels, roster: Roster | None, grouped: bool) -> Iterator[_Described]:
    people = source.run.parts("people") if source.run and grouped and not roster else None
    for days in source.days(labels):
        weight, group = roster.describe(days) if roster else _anonymous(days)
        if people:
            profiles = next(people)
            group = standard_groups(profiles)[positions_in(profiles["person_id"], days.person_ids)][
                days.person
            ]
        yield days, weight, group if grouped else np.zeros_like(group)


def _tally_paired(batches: Iterator[_Described], real: Days, bins: Bins) -> Tally | None:
    """For each person, as many Mondays as were observed, the earliest first, and so on for each weekday."""
    observed = np.bincount(7 * real.person + real.weekday, minlength=7 * (len(real.person_ids) + 1))
    observed = observed.reshape(-1, 7)  # The last row, all zeros, is for people who were not observed.
    tally, paired = Tally(bins), 0
    for days, weight, group in batches:
        wanted = observed[positions_in(real.person_ids, days.person_ids)[days.person], days.weekday]
        chosen = _earlier_alike(7 * days.person + days.weekday) < wanted
        paired += int(chosen.sum())
        tally.add(days, weight * chosen, group)
    return tally if paired >= _PAIRED_SHARE * len(real) else None


def _earlier_alike(keys: Int64s) -> Int64s:
    """For each key, how many equal ones come before it."""
    order = np.argsort(keys, kind="stable")
    counts = np.empty_like(order)
    counts[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return counts


def _tally_like_days(batches: Iterator[_Described], real: Days, bins: Bins) -> Tally:
    """Leaves out weekends if no real day is one, and weekdays likewise, unless that leaves nothing."""
    observed: Bools = np.bincount(real.weekend, minlength=2) > 0
    like, unlike = Tally(bins), Tally(bins)
    for days, weight, group in batches:
        is_like = observed[days.weekend.astype(np.int64)]
        if like.days or is_like.any():
            like.add(days, weight * is_like, group)
        else:
            unlike.add(days, weight, group)
    return like if like.days else unlike
