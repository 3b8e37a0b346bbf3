"""Generates a run folder."""

import asyncio
from pathlib import Path
from typing import Any

from copb.runs.background import BackgroundTask
from copb.runs.folder import JOURNAL, Run
from copb.runs.job import Job
from copb.runs.settings import Settings
from copb.runs.shard import write_shard
from copb.runs.writer import check_out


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
    job = await asyncio.to_thread(Job, settings, out / JOURNAL)
    await asyncio.to_thread(job.require_cap)
    manifest = await asyncio.to_thread(job.manifest)
    if settings.ray is None:
        return await write_shard(job, manifest)
    from copb.runs.cluster import write_on_cluster

    return await write_on_cluster(job, manifest)


def estimate(**options: Any) -> str:
    """What `generate` would do and spend with these options. Sends no request and writes nothing."""
    job = Job(Settings.from_keywords(options), None)
    parts = job.parts()
    if job.llm_planner:
        return str(job.llm_planner.estimate(parts))
    return f"{sum(map(len, parts)) * len(job.dates):,} person-days, with no requests, tokens or cost"
