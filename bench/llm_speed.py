"""Requests per CPU-second beside other clients.

The server runs in a process of its own. copb does all its work through the real planner: prompts,
parsing, caps and journal. The others are handed the same requests ready made. Start-up is not counted.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import uvloop

from bench.timing import argument_parser, print_table
from copb.runs.job import Job
from copb.runs.settings import Settings
from tests.llm.server import answer_for, serving_apart

CAPS = {"token_budget": 10**12, "max_cost": 10**6, "input_price": 1, "output_price": 1}
RATES = {"rpm": 10**8, "tpm": 10**12}
OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "TELEMETRY_ENABLED": "false",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "CURATOR_VIEWER": "0",
    "CURATOR_DISABLE_RICH_DISPLAY": "1",
}


def plan(journal_folder, **options):
    """The CPU-seconds that planning every resident takes."""
    job = Job(Settings(llm="test-model", reuse=1, **options), journal_folder)

    async def drain(parts):
        async for _ in job.llm_planner.parts(parts):
            pass

    # Loads the compiled kernels, which is start-up.
    job.population.residents(range(1))
    started_s = time.process_time()
    uvloop.run(drain(job.parts()))
    return time.process_time() - started_s


def record_bodies(path, people):
    with path.open("w") as file:

        async def complete(request):
            print(json.dumps(request), file=file)
            return answer_for(request)

        plan(None, people=people, complete=complete)
    return len(path.read_text().splitlines())


def time_copb(url, scratch, **options):
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        return fresh.submit(plan, Path(tempfile.mkdtemp(dir=scratch)), base_url=url, **options).result()


def time_peer(python, name, url, bodies, concurrency):
    caches = {"CURATOR_CACHE_DIR": tempfile.mkdtemp(dir=bodies.parent), "HF_HOME": str(bodies.parent / "hf")}
    words = [python, "-m", "bench.llm_clients", name, url, bodies, str(concurrency)]
    done = subprocess.run(words, capture_output=True, text=True, env=os.environ | OFFLINE | caches)
    if done.returncode:
        raise RuntimeError(f"{name} failed: {done.stderr[-2000:]}")
    return float(done.stdout.split()[-1])


def compare(args, scratch):
    people, concurrency, repeats = (30, 10, 1) if args.quick else (2000, 1000, 3)
    bodies = scratch / "bodies.jsonl"
    count = record_bodies(bodies, people)
    print(f"{count:,} requests of {bodies.stat().st_size // count:,} bytes, {concurrency:,} at once")
    size = {"people": people, "concurrency": concurrency}
    with serving_apart() as url:

        def peer(name, venv=None):
            python = venv / "bin/python" if venv else sys.executable
            return lambda: time_peer(python, name, url, bodies, concurrency)

        close_rivals = {
            "bare aiohttp on uvloop": peer("bare"),
            "bare aiohttp, bodies encoded beforehand": peer("bare_encoded"),
            "copb": lambda: time_copb(url, scratch, **size, **CAPS),
            "copb with --rpm and --tpm": lambda: time_copb(url, scratch, **size, **CAPS, **RATES),
        }
        rounds = [{name: run() for name, run in close_rivals.items()} for _ in range(repeats)]
        cpu_s = {name: min(times[name] for times in rounds) for name in close_rivals}
        if args.peers:
            for name in ("lm_deluge", "openai", "litellm"):
                cpu_s[name] = peer(name, args.peers)()
        if args.curator:
            cpu_s["curator"] = peer("curator", args.curator)()
    print_table(
        ["Client", "Requests per CPU-second", "copb as a multiple"],
        ([name, count / seconds, seconds / cpu_s["copb"]] for name, seconds in cpu_s.items()),
    )


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--peers", type=Path, help="a venv with bench/requirements-llm.txt")
    parser.add_argument("--curator", type=Path, help="a venv with bench/requirements-llm-curator.txt")
    args = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with tempfile.TemporaryDirectory() as scratch:
        compare(args, Path(scratch))


if __name__ == "__main__":
    main()
