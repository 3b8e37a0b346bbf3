"""Joins a run's stays where the resident did not move, and finds the trips between them."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from copb.kernels.arrays import Bools, Int64s
from copb.planning.plans import DAY_S
from copb.tables.columns import from_numpy, to_numpy


def seconds(times: pa.ChunkedArray) -> Int64s:
    """Wall-clock times as seconds since 1970."""
    return to_numpy(times.cast(pa.int64()))


def opens_person(stays: pa.Table) -> Bools:
    """Whether each row is a person's first."""
    ids = stays["person_id"]
    return np.concatenate([[True], pc.not_equal(ids[1:], ids[:-1]).to_numpy()])[: stays.num_rows]


def joined_at_midnight(stays: pa.Table) -> pa.Table:
    """The stays, with each that the run cut at midnight made whole again."""
    intention = to_numpy(stays["intention"].combine_chunks().indices)
    at_midnight = seconds(stays["start"]) % DAY_S == 0
    return _joined(stays, _is_unmoved(stays) & at_midnight & _repeats(intention))


def visits(stays: pa.Table) -> pa.Table:
    """One row for each spell at one place, from arriving to leaving. Sleep counts as `home`."""
    joined = _joined(stays, _is_unmoved(stays))
    intention = joined["intention"].combine_chunks()
    names = pc.replace_substring_regex(intention.dictionary, "^sleep$", "home")
    return joined.set_column(
        joined.column_names.index("intention"), "intention", names.take(intention.indices)
    )


def trips(stays: pa.Table) -> pa.Table:
    places = visits(stays)
    arrivals = np.flatnonzero(~opens_person(places))
    origin, destination = places.take(from_numpy(arrivals - 1)), places.take(from_numpy(arrivals))
    ends = [("origin", origin), ("destination", destination)]
    described = [name for name in ("poi_id", "place_name", "lon", "lat") if name in places.column_names]
    return pa.table(
        {
            "person_id": origin["person_id"],
            "departure": origin["end"],
            "arrival": destination["start"],
            "origin_purpose": origin["intention"],
            "purpose": destination["intention"],
            "mode": destination["mode"],
            "trip_km": destination["trip_km"],
            **{f"{end}_{name}": table[name] for end, table in ends for name in described},
        }
    )


def _repeats(values: NDArray[Any]) -> Bools:
    return np.concatenate([[False], values[1:] == values[:-1]])[: len(values)]


def _is_unmoved(stays: pa.Table) -> Bools:
    """Whether each stay follows the person's last with no trip between."""
    same_place = _repeats(to_numpy(stays["lon"])) & _repeats(to_numpy(stays["lat"]))
    unmoved: Bools = same_place & stays["mode"].is_null().to_numpy() & ~opens_person(stays)
    return unmoved


def _joined(stays: pa.Table, continues: Bools) -> pa.Table:
    first = np.flatnonzero(~continues)
    last = np.append(first, stays.num_rows)[1:] - 1
    ends = stays["end"].take(from_numpy(last))
    return stays.take(from_numpy(first)).set_column(stays.column_names.index("end"), "end", ends)
