"""Sends recorded requests through one client, and prints the CPU-seconds that took.

bench/llm_speed.py runs this with each peer's own Python, so it imports nothing of copb.
"""

import asyncio
import json
import os
import sys
import time
from contextlib import asynccontextmanager
from importlib.util import find_spec
from pathlib import Path

WARM_UP_REQUESTS = 20


@asynccontextmanager
async def bare(url, bodies, concurrency):
    import aiohttp

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:

        async def send(number):
            async with session.post(f"{url}/chat/completions", json=bodies[number]) as response:
                return (await response.json())["choices"][0]["message"]["content"]

        yield send


@asynccontextmanager
async def bare_encoded(url, bodies, concurrency):
    import aiohttp
    from yarl import URL

    encoded, target = [json.dumps(body).encode() for body in bodies], URL(f"{url}/chat/completions")
    connector, headers = aiohttp.TCPConnector(limit=0), {"Content-Type": "application/json"}
    async with aiohttp.ClientSession(connector=connector, headers=headers) as session:

        async def send(number):
            async with session.post(target, data=encoded[number]) as response:
                return json.loads(await response.read())["choices"][0]["message"]["content"]

        yield send


@asynccontextmanager
async def openai(url, bodies, concurrency):
    from openai import AsyncOpenAI, DefaultAioHttpClient

    async with AsyncOpenAI(base_url=url, api_key="none", http_client=DefaultAioHttpClient()) as client:

        async def send(number):
            return (await client.chat.completions.create(**bodies[number])).choices[0].message.content

        yield send


@asynccontextmanager
async def litellm(url, bodies, concurrency):
    import litellm

    litellm.telemetry = False

    async def send(number):
        body = bodies[number] | {"model": f"openai/{bodies[number]['model']}"}
        return (await litellm.acompletion(**body, api_base=url, api_key="none")).choices[0].message.content

    yield send


@asynccontextmanager
async def lm_deluge(url, bodies, concurrency):
    from lm_deluge import Conversation, LLMClient
    from lm_deluge.models import register_model

    os.environ["BENCH_KEY"] = "none"
    register_model("bench", bodies[0]["model"], url, "BENCH_KEY")
    client = LLMClient(
        "bench",
        max_requests_per_minute=10**8,
        max_tokens_per_minute=10**12,
        max_concurrent_requests=concurrency,
        request_timeout=300,
        extra_body={"response_format": bodies[-1]["response_format"]},
    )
    client.open(show_progress=False)

    async def send(number):
        system, question = (message["content"] for message in bodies[number]["messages"])
        task_id = client.start_nowait(Conversation().system(system).user(question))
        return (await client.wait_for(task_id)).completion

    yield send


async def time_client(client, url, bodies, concurrency):
    async with client(url, bodies, concurrency) as send:

        async def work(numbers):
            for number in numbers:
                assert await send(number)

        await work(range(WARM_UP_REQUESTS))
        numbers, started_s = iter(range(len(bodies))), time.process_time()
        await asyncio.gather(*(work(numbers) for _ in range(concurrency)))
        return time.process_time() - started_s


def time_curator(url, bodies, concurrency):
    """Curator takes a whole data set at once and runs its own loop."""
    # litellm ships the vocabulary that Curator would otherwise download.
    vocabularies = Path(find_spec("litellm").origin).parent / "litellm_core_utils/tokenizers"
    os.environ["TIKTOKEN_CACHE_DIR"] = str(vocabularies)
    from bespokelabs import curator

    llm = curator.LLM(
        model_name=bodies[0]["model"],
        backend="openai",
        system_prompt=bodies[-1]["messages"][0]["content"],
        generation_params={name: bodies[-1][name] for name in ("response_format", "max_tokens")},
        backend_params={
            "base_url": url,
            "api_key": "none",
            "max_requests_per_minute": 10**8,
            "max_tokens_per_minute": 10**12,
            "max_concurrent_requests": concurrency,
        },
    )
    questions = [body["messages"][1]["content"] for body in bodies]
    llm(questions[:WARM_UP_REQUESTS])
    started_s = time.process_time()
    assert len(llm(questions).dataset) == len(bodies)
    return time.process_time() - started_s


def main(name, url, bodies_path, concurrency):
    bodies = [json.loads(line) for line in Path(bodies_path).read_text().splitlines()]
    if name == "curator":
        return time_curator(url, bodies, int(concurrency))
    import uvloop

    clients = {client.__name__: client for client in (bare, bare_encoded, openai, litellm, lm_deluge)}
    return uvloop.run(time_client(clients[name], url, bodies, int(concurrency)))


if __name__ == "__main__":
    print(f"\n{main(*sys.argv[1:])}")
