"""Generates a run folder."""

import asyncio
import errno
from pathlib import Path
from typing import Any

from copb.errors import InputError, RunStopped
from copb.grounding.grounder import Grounded
from copb.people.residents import Residents
from copb.planning.plans import Plans
from copb.runs.background import BackgroundTask
from copb.runs.folder import Run
from copb.runs.job import Job
from copb.runs.pipeline import run_parts
from copb.runs.plan_tables import plans_to_rows
from copb.runs.settings import Progress, Settings
from copb.runs.writer import ShardWriter, check_out, claim, update_manifest

JOURNAL = "journal"
_PROGRESS_INTERVAL_S = 0.5


def generate(**options: Any) -> Run:
    """Generate a run folder. The keywords are `copb generate`'s options, and `progress`, a callback.

    Called again with the same options, it carries on from what the folder already holds.
    """
    return BackgroundTask(agenerate(**options)).result()


async def agenerate(**options: Any) -> Run:
    """`generate` inside a running event loop. Cancelling it loses nothing."""
    settings = Settings.from_keywords(options)
    out = Path(settings.out)
    check_out(out)
    if settings.ray is not None:
        from copb.runs.cluster import generate_on_cluster

        return await generate_on_cluster(settings)
    job = await asyncio.to_thread(Job, settings, out / JOURNAL)
    return await write_shard(job, await asyncio.to_thread(job.manifest))


def estimate(**options: Any) -> str:
    """What `generate` would do and spend with these options. Sends no request and writes nothing."""
    job = Job(Settings.from_keywords(options), None)
    parts = job.parts()
    if job.llm_planner:
        return str(job.llm_planner.estimate(parts))
    return f"{sum(map(len, parts)) * len(job.dates):,} person-days, with no requests, tokens or cost"


async def write_shard(job: Job, manifest: dict[str, Any]) -> Run:
    out = Path(job.settings.out)
    writer = ShardWriter(out, job.shard)
    try:
        claim(out, manifest)
        with writer.locked():
            try:
                await _write_missing_parts(job, writer)
            finally:
                if job.llm_planner and (usage := job.llm_planner.usage()):
                    writer.record_usage(usage)
                run = update_manifest(out)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise RunStopped(
                f"no room left to write to {out}; free some, and the same command carries on"
            ) from None
        raise InputError(f"--out {out} cannot be written: {error}") from error
    return run


async def _write_missing_parts(job: Job, writer: ShardWriter) -> None:
    parts = job.parts()
    missing = [part for part in parts if not writer.has(part)]
    total = sum(map(len, parts))
    done = total - sum(map(len, missing))

    def write(residents: Residents, plans: Plans, grounded: Grounded) -> int:
        steps = plans_to_rows(plans, grounded.people["person_id"], job.dates, job.city.intentions)
        people = len(residents.numbers)
        counts = {"people": people, "person_days": people * len(job.dates), "stays": len(grounded.stays)}
        tables = {"stays": grounded.stays, "people": grounded.people, "plans": steps}
        writer.write(residents.numbers, tables, counts | grounded.counts)
        return people

    async def report(people: int = 0) -> None:
        nonlocal done
        done += people
        if job.settings.progress:
            job.settings.progress(Progress(done, total, job.llm_planner.usage() if job.llm_planner else {}))

    async def keep_reporting() -> None:
        while True:
            await asyncio.sleep(_PROGRESS_INTERVAL_S)
            await report()

    await report()
    if missing:
        ticker = asyncio.create_task(keep_reporting())
        try:
            await run_parts(job, missing, write, report)
        finally:
            ticker.cancel()
