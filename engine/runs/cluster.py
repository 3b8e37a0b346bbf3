"""Runs a job as shards on a Ray cluster. Every node must see the same files at the same paths."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from copb.errors import CopbError, InputError, RunStopped
from copb.places.city import City
from copb.runs.background import BackgroundTask
from copb.runs.folder import JOURNAL, TEACHER, Run
from copb.runs.job import Job
from copb.runs.settings import Progress, Settings
from copb.runs.shard import PROGRESS_INTERVAL_S, write_shard
from copb.runs.writer import check_out, claim, residents_written, update_manifest

try:
    import ray
except ImportError:
    raise InputError("--ray needs Ray: install copb with its `ray` extra") from None

_RETRIES_PER_SHARD = 5
_DYING_WORKER_S = 60.0
"""How long a shard's new worker waits for the lost one to let go of the lock."""


async def write_on_cluster(job: Job, manifest: dict[str, Any]) -> Run:
    settings, out = job.settings, Path(job.settings.out)
    with _connected(str(settings.ray)):
        stored = check_out(out)
        shards = stored["settings"]["shards"] if stored else _shard_count(settings, job.population.size)
        manifest["settings"]["shards"] = shards
        manifest["notes"] = []  # some depend on the number of shards, so the workers write them
        claim(out, manifest)
        tasks = _start_shards(settings, job.city, manifest)
        try:
            await _watch(tasks, settings, job.population.size)
        finally:
            for task in tasks:
                ray.cancel(task)
    return update_manifest(out)


@contextmanager
def _connected(address: str) -> Iterator[None]:
    """Use the host program's connection if it has one, and leave it open."""
    if ray.is_initialized():
        yield
        return
    local = {"include_dashboard": False, "_node_ip_address": "127.0.0.1"} if address == "local" else {}
    try:
        ray.init(address, logging_level="ERROR", log_to_driver=False, **local)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"--ray {address}: cannot reach the cluster: {error}") from None
    try:
        yield
    finally:
        ray.shutdown()


def _shard_count(settings: Settings, people: int) -> int:
    """All shards must run at once to use the whole of a rate limit, and one core drives any model server."""
    cores = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]
    wanted = sum(map(bool, cores)) if settings.llm else sum(cores) // (settings.threads or 1)
    return max(1, min(wanted, people, settings.concurrency or people))


def _start_shards(settings: Settings, city: City, manifest: dict[str, Any]) -> list[Any]:
    paths = {
        name: Path(value).resolve()
        for name in ("out", "population", "zones", "plans", "prompts", "batch", "calibration")
        if isinstance(value := getattr(settings, name), str | os.PathLike)
        and (name, value) not in (("calibration", "paper"), ("plans", TEACHER))
    }
    threads = settings.threads or 1
    for_workers = replace(settings, **paths, city=None, ray=None, progress=None, threads=threads)  # type: ignore[arg-type]
    task = ray.remote(num_cpus=1, max_retries=_RETRIES_PER_SHARD, scheduling_strategy="SPREAD")(_run_shard)
    shared = ray.put(for_workers), ray.put(city), ray.put(manifest)
    return [task.remote(index, *shared) for index in range(manifest["settings"]["shards"])]


def _run_shard(index: int, settings: Settings, city: City, manifest: dict[str, Any]) -> CopbError | None:
    """Errors come back as values, since Ray would wrap a raised one in a traceback."""
    try:
        settings = replace(settings, shard=(index, manifest["settings"]["shards"]))
        job = Job(settings, Path(settings.out) / JOURNAL, city)
        BackgroundTask(write_shard(job, manifest, lock_wait_s=_DYING_WORKER_S)).result()
    except CopbError as error:
        return error
    return None


async def _watch(tasks: list[Any], settings: Settings, people: int) -> None:
    """Wait for every shard, even after one has stopped, so that no paid answer is cut off."""
    results = asyncio.gather(*tasks, return_exceptions=True)
    while not results.done():
        await asyncio.wait([results], timeout=PROGRESS_INTERVAL_S)
        if settings.progress:
            settings.progress(Progress(residents_written(Path(settings.out)), people, {}))
    for error in filter(None, results.result()):
        if isinstance(error, CopbError | ray.exceptions.RayTaskError):
            raise error
        raise RunStopped(
            f"a shard kept losing its worker ({type(error).__name__}); the same command carries on"
        )
