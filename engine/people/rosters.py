"""Says who each numbered resident is: a listed person, or one drawn by weight."""

from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from copb.kernels.arrays import Floats, Int64s
from copb.kernels.choices import Choices
from copb.kernels.randomness import root_key

_HOUSEHOLDS_PER_BLOCK = 1024


class Who(NamedTuple):
    """One entry a resident in every array."""

    profile_row: Int64s
    household: Int64s
    """A number that the members of a household share, and no one else. It keys the home."""
    zone: Int64s | None
    """The home's zone, if the population says."""


class Given(NamedTuple):
    """What a population table says of each row, besides its profile. A point is NaN where it says nothing."""

    ids: pa.Table | None = None
    """`person_id` and `household_id`, as far as they are kept."""
    home: tuple[Floats, Floats] | None = None
    work: tuple[Floats, Floats] | None = None


class Roster(Protocol):
    def who(self, numbers: range) -> Who: ...


@dataclass(frozen=True)
class Makeup:
    """Who lives in the city, before homes are drawn."""

    size: int
    profiles: pa.Table
    weights: Floats
    roster: Roster
    given: Given = field(default_factory=Given)
    has_households: bool = False
    notes: list[str] = field(default_factory=list)
    skipped: dict[str, int] = field(default_factory=dict)


def as_array(numbers: range) -> Int64s:
    return np.arange(numbers.start, numbers.stop, numbers.step, dtype=np.int64)


class ListedPeople:
    """Each row is one resident."""

    def __init__(self, household: Int64s | None, zone: Int64s | None) -> None:
        self._household, self._zone = household, zone

    def who(self, numbers: range) -> Who:
        rows = as_array(numbers)
        household = rows if self._household is None else self._household[rows]
        return Who(rows, household, None if self._zone is None else self._zone[rows])


class DrawnPeople:
    """Each resident is a row drawn by weight, and lives alone."""

    def __init__(self, weights: Floats, zone: Int64s | None, seed: int) -> None:
        self._choices, self._zone, self._key = Choices(weights), zone, root_key(seed, "profile")

    def who(self, numbers: range) -> Who:
        residents = as_array(numbers)
        rows = self._choices.draw(self._key, residents)
        return Who(rows, residents, None if self._zone is None else self._zone[rows])


class DrawnHouseholds:
    """Whole households are drawn by weight, one after another, until there are `people` residents.

    Only the first resident's number in each block of households is kept, and a block is drawn again when
    it is wanted, so twenty million residents take about 64 kB.
    """

    def __init__(
        self, household: Int64s, weights: Floats, zone: Int64s | None, people: int, seed: int
    ) -> None:
        self._zone, self._key = zone, root_key(seed, "household")
        self._members = np.argsort(household, kind="stable")
        self._sizes = np.bincount(household)
        self._first_member = np.cumsum(self._sizes) - self._sizes
        self._choices = Choices(np.bincount(household, weights) / self._sizes)
        block_starts = [0]
        while block_starts[-1] < people:
            block = len(block_starts) - 1
            block_starts.append(block_starts[-1] + int(self._sizes[self._draw(block, block + 1)].sum()))
        self._block_starts = np.array(block_starts)

    def who(self, numbers: range) -> Who:
        first_block = int(np.searchsorted(self._block_starts, numbers.start, "right")) - 1
        drawn = self._draw(
            first_block, max(first_block, int(np.searchsorted(self._block_starts, numbers.stop)))
        )
        sizes = self._sizes[drawn]
        positions = as_array(numbers) - self._block_starts[first_block]
        copy = np.repeat(np.arange(len(drawn)), sizes)[positions]
        rank = positions - (np.cumsum(sizes) - sizes)[copy]
        rows = self._members[self._first_member[drawn[copy]] + rank]
        household = copy + first_block * _HOUSEHOLDS_PER_BLOCK
        return Who(rows, household, None if self._zone is None else self._zone[rows])

    def _draw(self, first_block: int, end_block: int) -> Int64s:
        copies = range(first_block * _HOUSEHOLDS_PER_BLOCK, end_block * _HOUSEHOLDS_PER_BLOCK)
        return self._choices.draw(self._key, as_array(copies))
