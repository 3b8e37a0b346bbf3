"""The options of a run, for `copb generate` and for the library's keywords alike."""

import datetime
import difflib
import numbers
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

from copb.errors import InputError
from copb.llm.options import LlmOptions
from copb.options import option
from copb.planning.options import ConversationOptions
from copb.threads import thread_count

DEFAULT_START_DATE = datetime.date(2025, 6, 2)
"""A Monday, and fixed, so that one command always gives the same rows."""
MAX_PEOPLE = 2_000_000_000
MAX_DAYS = 3660
MAX_SHARDS = 100_000
YEARS = range(1900, 2200)


class Progress(NamedTuple):
    """How far a run has got. Parts finished by an earlier attempt are included."""

    residents_done: int
    residents: int
    usage: Mapping[str, Any]
    """Requests, tokens and cost so far. Empty without a language model."""


@dataclass(frozen=True, kw_only=True)
class CityOptions:
    """How a city's file is read."""

    mapping: Any = option(None, "a table of categories and the intention that each serves", metavar="FILE")
    intentions: Any = option(None, "a TOML file of your own intentions", metavar="FILE")
    bbox: Any = option(None, "keep only the places in this box, in degrees", metavar="W,S,E,N")
    boundary: Any = option(None, "keep only the places inside this GeoJSON boundary", metavar="FILE")


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    city: Any = option(
        None, "the places: .osm.pbf, Parquet, CSV, GeoJSON or Arrow (default: synthetic)", metavar="FILE"
    )
    population: Any = option(None, "a table of residents or shares (default: US profiles)", metavar="FILE")
    zones: Any = option(None, "GeoJSON zones that the population refers to", metavar="FILE")
    people: int | None = option(
        None, "residents to draw (default: the population's rows, or 10,000)", metavar="N", parse=int
    )
    days: int | None = option(None, "days to generate (default: 1)", metavar="N", parse=int)
    start_date: datetime.date | str | None = option(
        None, f"the first day (default: {DEFAULT_START_DATE}, a Monday)", metavar="YYYY-MM-DD"
    )
    seed: int = option(0, "the same seed gives the same rows", metavar="N", parse=int, shapes_rows=True)
    timezone: str | None = option(
        None, "the city's IANA zone (default: from its coordinates)", metavar="NAME"
    )
    calibration: Any = option(
        None, "a file from `copb calibrate`, or 'paper' for the plain rule", metavar="FILE"
    )
    plans: str | Path | None = option(
        None, "ground the plans of an earlier run, or of 'teacher', with no model call", metavar="RUN"
    )
    threads: int | None = option(None, "threads to use (default: every core)", metavar="N", parse=int)
    shard: str | tuple[int, int] | None = option(None, "do share I of N, counting from 0", metavar="I/N")
    ray: str | None = option(None, "run on this Ray cluster; 'local' starts one", metavar="ADDRESS")
    out: str | Path = option("run", "the run folder", metavar="DIR")
    progress: Callable[[Progress], None] | None = None


@dataclass(frozen=True, kw_only=True)
class Settings(RunOptions, CityOptions, LlmOptions, ConversationOptions):
    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> "Settings":
        known = [field.name for field in fields(cls)]
        for name in keywords.keys() - known:
            hint = "".join(
                f"; did you mean {close!r}?" for close in difflib.get_close_matches(name, known, 1)
            )
            raise InputError(f"unknown option {name!r}{hint}")
        return cls(**keywords)

    def __post_init__(self) -> None:
        for name, least, most in (
            ("people", 1, MAX_PEOPLE),
            ("days", 1, MAX_DAYS),
            ("seed", -(2**63), 2**63 - 1),
        ):
            if (value := getattr(self, name)) is not None:
                if not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
                    raise InputError(
                        f"--{name} is {value!r}; it must be a whole number from {least:,} to {most:,}"
                    )
                object.__setattr__(self, name, int(value))
        thread_count(self.threads)
        self.first_date()
        self.shard_of()
        self.check_llm_options()
        self.check_conversation_options()
        if not self.llm and (self.workflow != ConversationOptions.workflow or self.prompts is not None):
            raise InputError("--workflow and --prompts need --llm MODEL")
        if self.plans is not None and self.llm:
            raise InputError("--plans reuses saved plans with no model call, so it cannot go with --llm")
        if self.ray is not None and self.shard is not None:
            raise InputError("--ray shares out the work itself, so it cannot go with --shard")

    def first_date(self) -> datetime.date | None:
        if self.start_date is None:
            return None
        try:
            date = datetime.datetime.fromisoformat(str(self.start_date)).date()
        except ValueError:
            raise InputError(
                f"--start-date is {self.start_date!r}; write a real date as YYYY-MM-DD"
            ) from None
        if date.year not in YEARS:
            raise InputError(f"--start-date is {date}; the year must be from {YEARS[0]} to {YEARS[-1]}")
        return date

    def shard_of(self) -> tuple[int, int]:
        """This shard's index, and the number of shards."""
        if self.shard is None:
            return 0, 1
        try:
            index, count = map(int, self.shard.split("/") if isinstance(self.shard, str) else self.shard)
        except (TypeError, ValueError):
            raise InputError(f"--shard is {self.shard!r}; write it as I/N, such as 0/4") from None
        if not 0 <= index < count <= MAX_SHARDS:
            raise InputError(
                f"--shard is {index}/{count}; I runs from 0 to N-1, and N from 1 to {MAX_SHARDS:,}"
            )
        return index, count
