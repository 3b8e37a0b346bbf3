"""Generates stays as a stream of Arrow batches, with no files."""

import asyncio
import queue
from collections.abc import Iterator
from itertools import chain
from typing import Any

import pyarrow as pa

from copb.errors import InputError
from copb.runs.background import BackgroundTask
from copb.runs.job import Job
from copb.runs.pipeline import run_parts
from copb.runs.settings import Progress, Settings


def stream(**options: Any) -> pa.RecordBatchReader:
    """The stays that `generate` would write, made as they are read. Each batch holds whole residents.

    With no folder there is no journal, so a language model's answers are not kept.
    """
    for name in ("out", "ray", "batch"):
        if options.get(name) is not None:
            raise InputError(f"stream() writes no files, so it takes no {name}=; use generate()")
    job = Job(Settings.from_keywords(options), None)
    job.require_cap()
    batches = _batches(job)
    first = next(batches, None)
    if first is None:
        raise InputError(f"shard {options['shard']} has no residents; use fewer shards")
    return pa.RecordBatchReader.from_batches(first.schema, chain([first], batches))


def _batches(job: Job) -> Iterator[pa.RecordBatch]:
    parts = job.parts()
    ready: queue.SimpleQueue[tuple[int, pa.RecordBatch] | None] = queue.SimpleQueue()
    room = asyncio.Semaphore(1)

    async def hand_over(finished: tuple[int, pa.RecordBatch]) -> None:
        await room.acquire()
        ready.put(finished)

    async def produce() -> None:
        try:
            await run_parts(
                job, parts, lambda who, _, grounded: (len(who.numbers), grounded.stays), hand_over
            )
        finally:
            ready.put(None)

    task = BackgroundTask(produce())
    done, total = 0, sum(map(len, parts))
    try:
        while finished := ready.get():
            task.call_soon(room.release)
            done += finished[0]
            if job.settings.progress:
                job.settings.progress(
                    Progress(done, total, job.llm_planner.usage() if job.llm_planner else {})
                )
            yield finished[1]
        task.result()
    finally:
        task.cancel()
