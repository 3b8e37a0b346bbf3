"""Decides which plan each resident follows on each day.

A persona's residents form cohorts of `reuse`, in order of their numbers. A cohort has one plan for each
date, and its members go through those of a kind in different orders. So a plan serves `reuse` residents
once each, and nothing depends on parts or shards.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date
from itertools import chain, islice, pairwise
from typing import NamedTuple

import numpy as np

from copb.kernels.arrays import Int64s
from copb.people.personas import Personas

KINDS_OF_DAY = ("weekday", "weekend")
_SATURDAY = 5
_FEWEST_PLANS = 3
"""However small a cohort is, its members' days of one kind follow this many different plans."""
_BLOCK = 250_000

ProfileRows = Callable[[range], Int64s]


class PlanKey(NamedTuple):
    persona: int
    cohort: int
    kind: str
    number: int
    """Among the persona's plans for this kind of day."""


class Share(NamedTuple):
    """The plans that one part follows."""

    numbers: range
    codes: Int64s
    """A code for each distinct plan. A persona's cohorts come in order."""
    first_resident: Int64s
    """For each code, the position in the part of a resident who follows it."""
    plan_of_day: Int64s
    """For each resident and day, a position in `codes`."""


def count_profiles(profile_rows: ProfileRows, numbers: range, profile_count: int) -> Int64s:
    """How many of these residents have each profile."""
    counts = np.zeros(profile_count, np.int64)
    for start in range(0, len(numbers), _BLOCK):
        np.add.at(counts, profile_rows(numbers[start : start + _BLOCK]), 1)
    return counts


class Sharing:
    def __init__(
        self, profile_rows: ProfileRows, personas: Personas, dates: Sequence[date], reuse: int
    ) -> None:
        self._profile_rows = profile_rows
        self._personas = personas
        self._reuse = reuse
        self._kind = np.array([day.weekday() >= _SATURDAY for day in dates], np.int64)
        self._days_of_kind = np.bincount(self._kind, minlength=len(KINDS_OF_DAY))
        self._turn = _ranks(self._kind)

    def shares(self, parts: Iterable[range]) -> Iterator[Share]:
        """The share of each part, in order of residents' numbers."""
        earlier = np.zeros(len(self._personas.ids), np.int64)
        counted = 0
        for numbers in sorted(parts, key=lambda part: part.start):
            for start in range(counted, numbers.start, _BLOCK):
                np.add.at(earlier, self._persona_of(range(start, min(start + _BLOCK, numbers.start))), 1)
            persona = self._persona_of(numbers)
            codes = self._codes(persona, earlier[persona] + _ranks(persona))
            distinct, first, plan_of_day = np.unique(codes.ravel(), return_index=True, return_inverse=True)
            yield Share(numbers, distinct, first // len(self._kind), plan_of_day)
            np.add.at(earlier, persona, 1)
            counted = numbers.stop

    def count(self, parts: Iterable[range]) -> tuple[int, int]:
        """How many plans these parts need, and for how many personas."""
        codes = _distinct_codes(self.shares(parts))
        personas = codes // (len(self._kind) * len(KINDS_OF_DAY)) % len(self._personas.ids)
        return len(codes), len(np.unique(personas))

    def plans_by_shard(self, size: int, shards: int) -> list[int]:
        """Shards cannot see each other's answers, so each asks for the plans of a cohort that they share."""
        step = max(_BLOCK // len(self._kind), 1)
        edges = [size * shard // shards for shard in range(shards + 1)]
        blocks = [[range(at, min(at + step, b)) for at in range(a, b, step)] for a, b in pairwise(edges)]
        shares = self.shares(chain.from_iterable(blocks))
        return [len(_distinct_codes(islice(shares, len(of_shard)))) for of_shard in blocks]

    def keys(self, codes: Int64s) -> list[PlanKey]:
        rest, turn = np.divmod(codes, len(self._kind))
        rest, kind = np.divmod(rest, len(KINDS_OF_DAY))
        cohort, persona = np.divmod(rest, len(self._personas.ids))
        number = cohort * self._days_of_kind[kind] + turn
        kinds = [KINDS_OF_DAY[each] for each in kind.tolist()]
        return list(map(PlanKey, persona.tolist(), cohort.tolist(), kinds, number.tolist()))

    def _persona_of(self, numbers: range) -> Int64s:
        return self._personas.of_profile[self._profile_rows(numbers)].astype(np.int64)

    def _codes(self, persona: Int64s, rank: Int64s) -> Int64s:
        """A row for each resident and a column for each date."""
        persona = persona[:, None]
        cohort, seat = np.divmod(rank[:, None], self._reuse)
        members = np.minimum(self._personas.sizes[persona] - cohort * self._reuse, self._reuse)
        days = self._days_of_kind[self._kind]
        # A short cohort makes do with fewer plans, each of which still serves at most `reuse` days.
        plans = np.maximum(-(-members * days // self._reuse), np.minimum(days, _FEWEST_PLANS))
        turn = (seat * days + (self._turn + seat) % days) % plans
        group = (cohort * len(self._personas.ids) + persona) * len(KINDS_OF_DAY) + self._kind
        return np.asarray(group * len(self._kind) + turn, np.int64)


def _distinct_codes(shares: Iterable[Share]) -> Int64s:
    return np.unique(np.concatenate([np.empty(0, np.int64), *(share.codes for share in shares)]))


def _ranks(values: Int64s) -> Int64s:
    """How many equal values come before each one."""
    order = np.argsort(values, kind="stable")
    ranks = np.empty(len(values), np.int64)
    ranks[order] = np.arange(len(values)) - np.searchsorted(values[order], values[order])
    return ranks
