"""Who the people behind the days are: their survey weights and employment groups."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from copb.errors import InputError
from copb.evaluation.days import Days, codes_of, has, numbers
from copb.evaluation.sources import Source
from copb.kernels.arrays import Floats, Int32s, Int64s
from copb.people.table import read_people
from copb.people.traits import read_traits


@dataclass(frozen=True)
class Roster:
    """One entry a person. Group 0 is for people whose employment is unknown."""

    name: str
    table: pa.Table
    weight: Floats
    group: Int32s
    words: tuple[Any, ...] = ()
    """The table's own words for employment, if the groups go by them."""

    @classmethod
    def read(cls, source: Any) -> "Roster":
        """Groups people by the file's own words for employment, where it has that column."""
        name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the population"
        table = read_people(source)
        if "person_id" not in table.column_names:
            raise InputError(f"{name}: there is no person_id column to say whose stays are whose.")
        weight = numbers(table, "weight") if has(table, "weight") else np.ones(len(table))
        if not has(table, "employment"):
            return cls(name, table, weight, standard_groups(table))
        words = tuple(sorted(table["employment"].unique().drop_null().to_pylist()))
        return cls(name, table, weight, codes_of(table["employment"], words.index) + 1, words)

    def standardised(self) -> "Roster":
        """With groups that mean the same in any population, however it words them."""
        return replace(self, group=standard_groups(self.table), words=())

    def describe(self, days: Days) -> tuple[Floats, Int32s]:
        """Each day's weight and group."""
        rows = positions_in(self.table["person_id"], days.person_ids)
        if (rows < 0).any():
            raise InputError(
                f"{self.name}: person {days.person_ids[int(rows.argmin())]} has stays but no row here "
                f"({np.count_nonzero(rows < 0):,} such people)."
            )
        return self.weight[rows[days.person]], self.group[rows[days.person]]


def standard_groups(profiles: pa.Table) -> Int32s:
    return read_traits(profiles).employment.astype(np.int32)


def positions_in(known_ids: pa.Array | pa.ChunkedArray, ids: pa.Array) -> Int64s:
    """Where each of `ids` is among `known_ids`, or -1. The number 7 and the text "7" are one id."""
    if ids.type != known_ids.type:
        ids, known_ids = ids.cast(pa.string()), known_ids.cast(pa.string())
    return np.asarray(pc.index_in(ids, value_set=known_ids).fill_null(-1), np.int64)


def shares_people(generated: Source, real: Days, roster: Roster | None) -> bool:
    """Whether the generated ids are the user's own, and not numbers that happen to look like them.

    They are if all are known, and they include either every real person or none.
    """
    if generated.run and generated.run.manifest["people_drawn"]:
        return False
    known_ids = roster.table["person_id"] if roster else real.person_ids
    real_people = 0
    for ids in _person_ids(generated):
        if (positions_in(known_ids, ids) < 0).any():
            return False
        real_people += int((positions_in(real.person_ids, ids) >= 0).sum())
    return real_people in (0, len(real.person_ids))


def _person_ids(source: Source) -> Iterator[pa.Array]:
    return (pc.unique(part["person_id"]) for part in source.stays())
