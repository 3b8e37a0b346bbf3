"""Plans residents' days with a language model, handing over each part as soon as its plans are in."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Iterator, Sequence
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from copb.calibration.model import Calibration
from copb.errors import RunStopped
from copb.grounding.grounder import Grounder
from copb.intentions import HOME
from copb.llm.estimate import Estimate, estimate
from copb.llm.options import LlmOptions
from copb.llm.scheduler import Scheduler
from copb.people.personas import group_into_personas, persona_limit
from copb.people.population import Population
from copb.people.residents import Residents
from copb.places.city import City
from copb.planning.circumstances import Circumstances, day_patterns
from copb.planning.diary import DAY_MIN, Step
from copb.planning.forecasting import forecast
from copb.planning.options import FAILED_PLAN_ID, ConversationOptions
from copb.planning.plans import Plans
from copb.planning.prompt_files import PromptFiles
from copb.planning.script import Script
from copb.planning.sharing import PlanKey, Share, Sharing, count_profiles
from copb.planning.spreading import deal, spread
from copb.planning.surroundings import Point, Surroundings
from copb.planning.talks import Plan, Talks
from copb.planning.workflows import WORKFLOWS
from copb.planning.workflows.workflow import Day

_PLANS_PER_PART = 256
_MOST_DAYS_PER_PART = 100_000
_MOST_OPEN_PARTS = 256
"""A slow conversation keeps its part open, but not for ever more parts to pile up behind it."""
_FORECAST_SAMPLE = 300


class _OpenPart(NamedTuple):
    share: Share
    ids: list[str]
    plans: list[Plan]


class LlmPlanner:
    def __init__(
        self,
        *,
        options: ConversationOptions,
        population: Population,
        grounder: Grounder,
        city: City,
        calibration: Calibration,
        dates: Sequence[date],
        seed: int,
        shard: tuple[int, int] = (0, 1),
        journal_folder: Path | None = None,
    ) -> None:
        """`options` must also be an LlmOptions."""
        self._options, self._llm = options, cast(LlmOptions, options)
        self._population, self._grounder = population, grounder
        self._dates, self._seed, self._shard, self._journal_folder = dates, seed, shard, journal_folder
        self._files = PromptFiles(options.prompts)
        script = Script(self._files, city.intentions, examples=not options.no_examples)
        self._workflow = WORKFLOWS[options.workflow](script, Surroundings(city))

        employment = population.traits.employment
        counts = count_profiles(population.profile_rows, range(population.size), len(employment))
        limit = options.personas or persona_limit(population.size, options.reuse)
        self._personas = group_into_personas(population.profiles, employment, counts, limit)
        patterns = day_patterns(calibration.habits, population.traits, counts, self._personas)
        self._circumstances = Circumstances(self._files, city.intentions, patterns, seed)
        self._reuse = 1 if self._workflow.picks_places else options.reuse
        self._sharing = Sharing(population.profile_rows, self._personas, dates, self._reuse)
        days_per_part = min(_PLANS_PER_PART * self._reuse, _MOST_DAYS_PER_PART)
        self.residents_per_part = max(days_per_part // len(dates), 1)

        self._latest: dict[int, tuple[int, dict[str, Plan]]] = {}
        """For each persona, its newest cohort and that cohort's plans, which later parts may also need."""
        self._scheduler: Scheduler | None = None
        self._talks: Talks | None = None
        self._failed_days = 0

    def identity(self) -> dict[str, str]:
        return {"prompts": self._files.digest()}

    def estimate(self, parts: Sequence[range]) -> Estimate:
        plans, personas = self._sharing.count(parts)
        sample = [day for share in self._sharing.shares(parts[:1]) for _, _, day in self._days(share)]
        sample = sample[:: len(sample) // _FORECAST_SAMPLE + 1]
        return estimate(self._llm, forecast(self._workflow, sample, plans, personas), self._shard)

    async def parts(self, parts: Sequence[range]) -> AsyncGenerator[tuple[Residents, Plans], None]:
        """No conversation is opened while the consumer is busy. A part that lacks a plan is held back."""
        changed = asyncio.Event()
        scheduler = Scheduler(self._llm, self._journal_folder, shard=self._shard, seed=self._seed)
        async with scheduler:
            talks = Talks(scheduler, self._workflow, changed.set)
            self._scheduler, self._talks = scheduler, talks
            self._latest.clear()
            try:
                async for part in _as_finished(self._opened(parts, talks), talks, changed):
                    if plans := self._plans_of(part, talks):
                        yield self._population.residents(part.share.numbers), plans
            finally:
                await talks.cancel()
            if talks.stopped_by:
                raise talks.stopped_by
        if talks.failed and not self._options.allow_failed:
            raise RunStopped(
                f"{talks.failed:,} of {talks.failed + talks.answered:,} conversations failed, which leaves "
                f"{self._failed_days:,} resident-days without a plan (first: {talks.first_failure}). "
                "Run the same command against a live server to ask only those again, "
                "or add --allow-failed to finish without them."
            )

    def usage(self) -> dict[str, Any]:
        usage = self._scheduler.usage() if self._scheduler else {}
        plans = self._plans_by_shard[self._shard[0]]
        return {**usage, "plans": plans, "failed_resident_days": self._failed_days}

    @property
    def notes(self) -> list[str]:
        plans, days = sum(self._plans_by_shard), self._population.size * len(self._dates)
        limit = "places tie a plan to one home" if self._workflow.picks_places else f"at most {self._reuse}"
        notes = [
            f"{plans:,} plans for {len(self._personas.ids):,} personas serve {days:,} resident-days: "
            f"reuse {days / plans:.1f} ({limit})."
        ]
        if withheld := ", ".join(self._personas.withheld):
            notes.append(f"The model was not shown these columns, which may identify people: {withheld}.")
        if self._talks and self._failed_days:
            notes.append(
                f"Days whose conversation failed are spent at home and have plan_id {FAILED_PLAN_ID!r} "
                f"(first failure: {self._talks.first_failure})."
            )
        return [*notes, *(self._scheduler.notes if self._scheduler else ())]

    @cached_property
    def _plans_by_shard(self) -> list[int]:
        return self._sharing.plans_by_shard(self._population.size, self._shard[1])

    def _opened(self, parts: Sequence[range], talks: Talks) -> Iterator[_OpenPart]:
        for share in self._sharing.shares(parts):
            part = _OpenPart(share, [], [])
            for key, plan_id, day in self._days(share):
                cohort, plans = self._latest.get(key.persona, (-1, {}))
                if cohort != key.cohort:
                    _, plans = self._latest[key.persona] = key.cohort, {}
                if plan_id not in plans:
                    plans[plan_id] = talks.plan(plan_id, self._personas.ids[key.persona], day)
                part.ids.append(plan_id)
                part.plans.append(plans[plan_id])
            yield part

    def _days(self, share: Share) -> Iterator[tuple[PlanKey, str, Day]]:
        anchors = self._anchors(share) if self._workflow.picks_places else [()] * len(share.codes)
        for key, points in zip(self._sharing.keys(share.codes), anchors, strict=True):
            persona_id = self._personas.ids[key.persona]
            cap, today = self._circumstances.draw(persona_id, key.kind, key.number)
            day = Day({"profile": self._personas.descriptions[key.persona]}, key.kind, today, cap, *points)
            yield key, f"{persona_id}-{key.kind}-{key.number + 1}", day

    def _anchors(self, share: Share) -> list[tuple[Point, ...]]:
        """The home and workplace of the one resident who follows each plan."""
        residents = self._population.residents(share.numbers)
        workplaces = self._grounder.workplaces(residents)
        home = np.stack([residents.home_lon, residents.home_lat], axis=1)
        work = np.stack([workplaces.lon, workplaces.lat], axis=1)
        work = np.where(np.isnan(work), home, work)
        return [(tuple(home[resident]), tuple(work[resident])) for resident in share.first_resident]

    def _plans_of(self, part: _OpenPart, talks: Talks) -> Plans | None:
        steps = [plan.result() for plan in part.plans]
        if missing := [position for position, plan in enumerate(steps) if plan is None]:
            if talks.awaits_batch or talks.stopped_by:
                return None
            self._failed_days += int(np.isin(part.share.plan_of_day, missing).sum())
            if not self._options.allow_failed:
                return None
        ids = [plan_id if plan else FAILED_PLAN_ID for plan_id, plan in zip(part.ids, steps, strict=True)]
        filled = [plan or [Step(HOME, 0, DAY_MIN)] for plan in steps]
        plans = deal(filled, ids, part.share.plan_of_day, self._workflow.picks_places)
        return spread(plans, part.share.numbers, self._dates, self._seed) if self._reuse > 1 else plans


async def _as_finished(
    parts: Iterator[_OpenPart], talks: Talks, changed: asyncio.Event
) -> AsyncGenerator[_OpenPart, None]:
    """Opens parts while there is room, and yields each when its conversations have ended."""
    finished: deque[_OpenPart] = deque()
    open_count = 0

    def watch(part: _OpenPart) -> None:
        def finish(_: object) -> None:
            finished.append(part)
            changed.set()

        asyncio.gather(*part.plans, return_exceptions=True).add_done_callback(finish)

    while True:
        changed.clear()
        while talks.has_room and open_count < _MOST_OPEN_PARTS and not talks.stopped_by:
            if (part := next(parts, None)) is None:
                break
            watch(part)
            open_count += 1
        if finished:
            open_count -= 1
            yield finished.popleft()
        elif talks.stopped_by or not open_count:
            return
        else:
            await changed.wait()
