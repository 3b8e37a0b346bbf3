"""Days of visits, from 04:00 to midnight: the hours that diaries and phone traces both cover.

Sleep counts as home, and consecutive stays at one place are one visit.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from copb.errors import InputError
from copb.intentions import BUILT_IN
from copb.kernels.arrays import Bools, Floats, Int32s, Int64s, Keys, read_only
from copb.kernels.days import CLOSE_S, SLOTS, UNLABELLED, Stays, Visits, cut_days, fill_slots
from copb.tables.columns import to_numpy

TRAVEL = "travel"
LONGEST_STAY_DAYS = 366
_THURSDAY = 3  # 1 January 1970


@dataclass(frozen=True)
class Labels:
    """The intentions that both sides are coded by. All others share one code, after the last name."""

    names: tuple[str, ...]

    @classmethod
    def of(cls, stays: pa.Table) -> "Labels":
        found = pc.unique(stays["intention"]).drop_null().to_pylist() if has(stays, "intention") else []
        labels = [*found, *(intention.name for intention in BUILT_IN), TRAVEL]
        return cls(tuple(sorted({_canonical(label) for label in labels})))

    def __len__(self) -> int:
        return len(self.names) + 1

    def codes(self, column: pa.ChunkedArray) -> Int32s:
        known = {name: code for code, name in enumerate(self.names)}
        return codes_of(column, lambda word: known.get(_canonical(word), len(known)))


@dataclass(frozen=True)
class Days:
    """Day d holds the visits `offsets[d]` to `offsets[d + 1]`. Days are sorted by person and date."""

    person_ids: pa.Array
    offsets: Int64s
    person: Int64s
    """A position in `person_ids`."""
    date: Int64s
    """Days since 1970."""
    visits: Visits
    located: bool
    labelled: bool

    def __len__(self) -> int:
        return len(self.date)

    @property
    def weekday(self) -> Int64s:
        """Monday is 0."""
        return (self.date + _THURSDAY) % 7

    @property
    def weekend(self) -> Bools:
        return is_weekend(self.date)

    def place_keys(self) -> Keys:
        """For each visit, a hash of its coordinates."""
        keys: Keys = self.visits.lon.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        return keys ^ self.visits.lat.view(np.uint64)

    def visit_by_slot(self) -> Int32s:
        """Days x half hours: the visit under way, or -1 between visits."""
        visit_at = np.full((len(self), SLOTS), -1, np.int32)
        fill_slots(self.offsets, self.visits, visit_at)
        return visit_at


def cut(stays: pa.Table, labels: Labels, source: str) -> Days:
    """The days in `stays`, which are sorted by person and start. `source` names them in errors."""
    ids = stays["person_id"].combine_chunks()
    opens_person = np.ones(len(ids), np.bool_)
    opens_person[1:] = pc.not_equal(ids[1:], ids[:-1]).to_numpy(zero_copy_only=False)
    start_s, end_s = seconds(stays["start"]), seconds(stays["end"])
    midnights = end_s // CLOSE_S - start_s // CLOSE_S
    if midnights.max(initial=0) > LONGEST_STAY_DAYS:
        row = stays.slice(int(midnights.argmax()), 1).to_pylist()[0]
        raise InputError(
            f"{source}: person {row['person_id']}'s stay from {row['start']} to {row['end']} "
            "lasts over a year. Correct its times."
        )
    located, labelled = has(stays, "lon"), has(stays, "intention")
    intention = labels.codes(stays["intention"]) if labelled else np.full(len(ids), UNLABELLED, np.int32)
    lon, lat, trip_km = (numbers(stays, name) for name in ("lon", "lat", "trip_km"))

    room = len(ids) + int(midnights.clip(min=0).sum())
    offsets, person, date = (np.empty(room + 1, np.int64) for _ in range(3))
    visits = Visits._make(np.empty(room, kind) for kind in (np.int32,) * 3 + (np.float64,) * 3)
    columns = Stays(opens_person, start_s, end_s, intention, lon, lat, trip_km)
    days = cut_days(columns, labels.names.index("home"), offsets, person, date, visits)
    visits = Visits._make(column[: offsets[days]] for column in visits)
    return Days(
        ids.filter(opens_person), offsets[: days + 1], person[:days], date[:days], visits, located, labelled
    )


def has(table: pa.Table, name: str) -> bool:
    """Whether the column is there and holds anything."""
    return name in table.column_names and table[name].null_count < len(table)


def numbers(table: pa.Table, name: str) -> Floats:
    """A column as floats, with NaN where it is null or absent."""
    if not has(table, name):
        return read_only(np.full(len(table), np.nan))
    return read_only(np.asarray(table[name].cast(pa.float64()), np.float64))


def seconds(timestamps: pa.ChunkedArray) -> Int64s:
    return read_only(to_numpy(timestamps.cast(pa.timestamp("s")).cast(pa.int64())))


def is_weekend(date: Int64s) -> Bools:
    return (date + _THURSDAY) % 7 > 4


def codes_of(column: pa.ChunkedArray, code: Callable[[Any], int]) -> Int32s:
    """Each row's code, asking once for each distinct value. A null is UNLABELLED."""
    encoded = column.combine_chunks().dictionary_encode()
    codes = np.array([*map(code, encoded.dictionary.to_pylist()), UNLABELLED], np.int32)
    result: Int32s = codes.take(to_numpy(encoded.indices.cast(pa.int32()).fill_null(-1)))
    return result


def _canonical(label: object) -> str:
    word = str(label).strip().lower()
    return "home" if word == "sleep" else word
