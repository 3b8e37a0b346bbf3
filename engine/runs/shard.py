"""Writes the parts of one shard that its run folder still lacks."""

import asyncio
import errno
from pathlib import Path
from typing import Any

from copb.errors import InputError, RunStopped
from copb.grounding.grounder import Grounded
from copb.people.residents import Residents
from copb.planning.plans import Plans
from copb.runs.folder import Run
from copb.runs.job import Job
from copb.runs.pipeline import run_parts
from copb.runs.plan_tables import plans_to_rows
from copb.runs.settings import Progress
from copb.runs.writer import ShardWriter, claim, unclaim_if_empty, update_manifest

PROGRESS_INTERVAL_S = 0.5


async def write_shard(job: Job, manifest: dict[str, Any], lock_wait_s: float = 0.0) -> Run:
    out = Path(job.settings.out)
    writer = ShardWriter(out, job.shard)
    try:
        is_new = claim(out, manifest)
        with writer.locked(lock_wait_s):
            try:
                await _write_missing_parts(job, writer)
            finally:
                if job.llm_planner and (usage := job.llm_planner.usage()):
                    writer.record_usage(usage)
                run = update_manifest(out, job.notes())
                if is_new:
                    unclaim_if_empty(run)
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
            await asyncio.sleep(PROGRESS_INTERVAL_S)
            await report()

    await report()
    if missing:
        ticker = asyncio.create_task(keep_reporting())
        try:
            await run_parts(job, missing, write, report)
        finally:
            ticker.cancel()
