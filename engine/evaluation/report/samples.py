"""Picks a few residents' days to show, with the planner's reasons where it gave any."""

import datetime
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from copb.people.residents import Employment
from copb.people.traits import FEMALE, MALE, read_traits
from copb.runs.folder import Run

SHOWN = 8
_CANDIDATES = 32
_GENDERS = {FEMALE: "female", MALE: "male"}
_Row = dict[str, Any]


@dataclass(frozen=True)
class Stop:
    start_s: int
    end_s: int
    intention: str
    place_name: str | None
    lon: float
    lat: float
    mode: str | None
    trip_km: float | None
    reason: str | None


@dataclass(frozen=True)
class SampleDay:
    who: str
    date: datetime.date
    stops: list[Stop]


def sample_days(run: Run) -> list[SampleDay]:
    """Evenly spaced residents, each on another date, and first those who leave home."""
    parts, size = run.part_ranges("stays"), run.manifest["settings"]["people"]
    residents = np.unique(np.linspace(0, size - 1, _CANDIDATES).astype(np.int64)).tolist()
    days = [
        _day_of(
            run, next(part for part in parts if resident in part), resident, run.dates[i % len(run.dates)]
        )
        for i, resident in enumerate(residents)
    ]
    outgoing = [day for day in days if any(stop.mode for stop in day.stops)]
    if len(outgoing) >= SHOWN:
        return [outgoing[i * len(outgoing) // SHOWN] for i in range(SHOWN)]
    return [*outgoing, *(day for day in days if day not in outgoing)][:SHOWN]


def _day_of(run: Run, part: range, resident: int, date: datetime.date) -> SampleDay:
    person = run.part("people", part).slice(resident - part.start, 1)
    stays, plans = (
        table.filter(pc.equal(table["person_id"], person["person_id"][0])).to_pylist()
        for table in (run.part("stays", part), run.part("plans", part))
    )
    steps = [step for step in plans if step["date"] == date]
    midnight = datetime.datetime.combine(date, datetime.time())
    stops = [_stop(stay, midnight, steps) for stay in stays if stay["start"].date() == date]
    return SampleDay(_describe(person), date, stops)


def _stop(stay: _Row, midnight: datetime.datetime, steps: list[_Row]) -> Stop:
    """Takes the stay's step out of `steps`. Grounding moves and drops steps, so the rows do not line up."""
    start_s, end_s = (int((stay[side] - midnight).total_seconds()) for side in ("start", "end"))
    alike = [step for step in steps if step["intention"] == stay["intention"]]
    step = min(alike, key=lambda step: abs(step["start_s"] - start_s), default={})
    if step:
        steps.remove(step)
    copied = {name: stay[name] for name in ("intention", "lon", "lat", "mode", "trip_km")}
    return Stop(start_s, end_s, place_name=stay.get("place_name"), reason=step.get("reason"), **copied)


def _describe(person: pa.Table) -> str:
    """Age, gender and employment only: the page is for sharing, and other columns may name real people."""
    traits = read_traits(person)
    employment, age_years = Employment(traits.employment[0]), traits.age_years[0]
    words = [
        employment and employment.name.lower().replace("_", " "),
        _GENDERS.get(traits.gender[0]),
        not math.isnan(age_years) and f"aged about {age_years:.0f}",
    ]
    return ", ".join(word for word in words if isinstance(word, str)).capitalize() or "No profile"
