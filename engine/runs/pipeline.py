"""Plans, grounds and hands over a job's parts, several at a time and in bounded memory."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from functools import partial
from typing import TypeVar

from copb.grounding.grounder import Grounded
from copb.people.residents import Residents
from copb.planning.compact import CompactPlanner
from copb.planning.plans import Plans
from copb.runs.job import Job
from copb.runs.saved_planner import SavedPlanner
from copb.threads import thread_count

Finished = TypeVar("Finished")
Planned = Callable[[], tuple[Residents, Plans]]


async def run_parts(
    job: Job,
    parts: Sequence[range],
    finish: Callable[[Residents, Plans, Grounded], Finished],
    deliver: Callable[[Finished], Awaitable[None]],
) -> None:
    """Call `finish` on each part in a worker thread, and `deliver` on its result in the event loop.

    While the threads or `deliver` are behind, no more plans are taken, which holds the planner back.
    """
    threads = thread_count(job.settings.threads)
    loop = asyncio.get_running_loop()
    working: deque[asyncio.Future[Finished]] = deque()

    def work(planned: Planned) -> Finished:
        residents, plans = planned()
        return finish(residents, plans, job.grounder.ground(residents, plans))

    async def deliver_oldest() -> None:
        await deliver(await asyncio.shield(working[0]))
        working.popleft()

    with ThreadPoolExecutor(threads, "copb") as pool:
        try:
            async with aclosing(_planned_parts(job, parts)) as planned_parts:
                async for planned in planned_parts:
                    working.append(loop.run_in_executor(pool, work, planned))
                    while working and (len(working) > threads or working[0].done()):
                        await deliver_oldest()
            while working:
                await deliver_oldest()
        finally:
            # Parts under way are finished, not abandoned: the shard's lock must outlast its writers.
            await asyncio.gather(*working, return_exceptions=True)


async def _planned_parts(job: Job, parts: Sequence[range]) -> AsyncGenerator[Planned]:
    planner = job.planner
    if isinstance(planner, CompactPlanner | SavedPlanner):

        def plan_in_worker(part: range) -> tuple[Residents, Plans]:
            residents = job.population.residents(part)
            return residents, planner.plan(residents)

        for part in parts:
            yield partial(plan_in_worker, part)
        return
    async with aclosing(planner.parts(parts)) as talked:
        async for pair in talked:
            yield lambda pair=pair: pair  # type: ignore[misc]
