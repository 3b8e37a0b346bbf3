"""Loads everything that a run needs, so that bad input is refused before anything is written."""

import itertools
import math
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from copb import __version__
from copb.calibration.model import load_calibration
from copb.errors import InputError
from copb.grounding.grounder import Grounder
from copb.intentions import load_intentions
from copb.people.population import Population, load_population
from copb.places.city import City
from copb.places.demo import demo_city
from copb.places.timezones import checked_timezone, timezone_of
from copb.planning.compact import CompactPlanner
from copb.runs.digests import digest_of
from copb.runs.folder import FORMAT, FORMAT_VERSION, Run, consecutive_dates, source_folder
from copb.runs.saved_planner import SavedPlanner, saved_population
from copb.runs.settings import DEFAULT_START_DATE, CityOptions, Settings

if TYPE_CHECKING:
    from copb.planning.llm_planner import LlmPlanner

_PERSON_DAYS_PER_PART = 65_536
_COMPACT_NOTE = (
    "the compact planner, a statistical model and not a language model; "
    "sleep is not in surveys and follows a stated rule"
)


def load_city(settings: Settings) -> City:
    reading = {field.name: getattr(settings, field.name) for field in fields(CityOptions)}
    if settings.city is not None and not isinstance(settings.city, City):
        return City.load(settings.city, **reading)
    city = settings.city
    if city is None:
        city = demo_city(intentions=load_intentions(reading.pop("intentions")))
    for name, value in reading.items():
        if value is not None:
            raise InputError(f"--{name} applies while a city's file is read; give --city a file or table")
    return city


class Job:
    """One shard's work: its inputs, its planner, and the parts that it is cut into."""

    def __init__(self, settings: Settings, journal_folder: Path | None, city: City | None = None):
        self.settings = settings
        self.shard = settings.shard_of()
        given_timezone = settings.timezone and checked_timezone(settings.timezone)
        self.calibration = load_calibration(settings.calibration)
        self._saved = None if settings.plans is None else Run.open(source_folder(settings.plans))
        saved_dates = self._saved.dates if self._saved else [DEFAULT_START_DATE]
        self.dates = consecutive_dates(
            settings.first_date() or saved_dates[0], settings.days or len(saved_dates)
        )
        self.city = city or load_city(settings)
        self.timezone = given_timezone or timezone_of(self.city.places)
        self.population = self._load_population()
        self.grounder = Grounder(self.city, self.calibration, self.dates, settings.seed)
        self.planner = self._make_planner(journal_folder)

    def _load_population(self) -> Population:
        settings = self.settings
        source, people, seed = settings.population, settings.people, settings.seed
        if self._saved and source is None:
            source, people = saved_population(self._saved, people), None
        elif self._saved:
            # Only the saved seed draws the residents whom the plans were made for.
            seed = self._saved.manifest["settings"]["seed"]
        return load_population(
            source,
            people=people,
            zones=settings.zones,
            city=self.city,
            calibration=self.calibration,
            seed=seed,
        )

    def _make_planner(self, journal_folder: Path | None) -> "CompactPlanner | SavedPlanner | LlmPlanner":
        settings, intentions = self.settings, self.city.intentions
        if self._saved:
            return SavedPlanner(self._saved, intentions, self.dates, same_ids=settings.population is not None)
        if not settings.llm:
            habits = self.calibration.habits
            return CompactPlanner(habits, intentions, self.population.traits, self.dates, settings.seed)
        from copb.planning.llm_planner import LlmPlanner

        return LlmPlanner(
            options=settings,
            population=self.population,
            grounder=self.grounder,
            city=self.city,
            calibration=self.calibration,
            dates=self.dates,
            seed=settings.seed,
            shard=self.shard,
            journal_folder=journal_folder,
        )

    @property
    def llm_planner(self) -> "LlmPlanner | None":
        return None if isinstance(self.planner, CompactPlanner | SavedPlanner) else self.planner

    def parts(self) -> list[range]:
        """This shard's residents, cut evenly. The cut depends only on settings that a resume must keep."""
        index, count = self.shard
        first, stop = (self.population.size * edge // count for edge in (index, index + 1))
        most = math.ceil(_PERSON_DAYS_PER_PART / len(self.dates))
        if self.llm_planner:
            most = min(most, self.llm_planner.residents_per_part)
        parts = math.ceil((stop - first) / most)
        edges = [first + (stop - first) * part // max(parts, 1) for part in range(parts + 1)]
        return [range(*pair) for pair in itertools.pairwise(edges)]

    def require_cap(self) -> None:
        """Refuse, with an estimate, to call a paid model with no cap on spending."""
        if planner := self.llm_planner:
            from copb.llm.estimate import require_cap

            require_cap(self.settings, lambda: planner.estimate(self.parts()))

    def notes(self) -> list[str]:
        """What the run has had to assume so far."""
        talk = self.llm_planner.notes if self.llm_planner else ()
        calibrated = self.calibration.note
        if self._saved:
            calibrated = f"Only plans are reused. Distances and modes follow --calibration ({calibrated})."
        return [calibrated, *self.population.notes, *self.grounder.notes, *talk]

    def manifest(self) -> dict[str, Any]:
        """run.json before any part is written. A resume must match its settings and inputs."""
        places = self.city.places
        shaping = [field.name for field in fields(self.settings) if field.metadata.get("shapes_rows")]
        return {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "copb_version": __version__,
            "complete": False,
            "settings": {
                "people": self.population.size,
                "days": len(self.dates),
                "start_date": self.dates[0].isoformat(),
                "timezone": self.timezone,
                "shards": self.shard[1],
            }
            | {name: getattr(self.settings, name) for name in shaping},
            "inputs": self._input_digests(),
            "people_drawn": self._people_drawn(),
            "timezone": self.timezone,
            "city": {"source": places.source, "places": len(self.city), "synthetic": places.synthetic},
            "intentions": list(self.city.intentions.names),
            "planner": self._describe_planner(),
            "skipped": {"places": places.skipped, "population": self.population.skipped},
            "notes": self.notes(),
            "counts": {},
            "usage": {},
        }

    def _people_drawn(self) -> bool:
        """Whether person_id merely counts residents, and so says nothing about whom they match elsewhere."""
        if self._saved and self.settings.population is None:
            saved = self._saved.manifest
            return bool(saved["people_drawn"] or self.population.size > saved["settings"]["people"])
        return self.settings.people is not None or self.settings.population is None

    def _input_digests(self) -> dict[str, str]:
        settings = self.settings
        inputs = {
            name: getattr(settings, name) for name in ("city", "mapping", "boundary", "population", "zones")
        }
        inputs |= {
            "bbox": None if settings.bbox is None else [settings.bbox],
            "intentions": self.city.intentions,
            "calibration": self.calibration,
            "plans": self._saved and [self._saved.manifest[key] for key in ("settings", "inputs", "counts")],
        }
        digests = {name: digest_of(source) for name, source in inputs.items() if source is not None}
        return digests | (self.llm_planner.identity() if self.llm_planner else {})

    def _describe_planner(self) -> dict[str, str]:
        if self._saved:
            made_by = self._saved.manifest["planner"]
            return {
                "name": made_by["name"],
                "note": f"saved in {self._saved.folder.resolve().name}, from {made_by['note']}",
            }
        if self.llm_planner:
            return {
                "name": "llm",
                "note": f"the language model {self.settings.llm}, workflow {self.settings.workflow}",
            }
        return {"name": "compact", "note": _COMPACT_NOTE}
