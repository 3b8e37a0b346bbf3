"""A loopback model server whose answer to any JSON schema depends only on the request.

It speaks the OpenAI and Anthropic protocols, and can be slow, enforce limits and fail on purpose.
`python -m tests.llm.server '{"latency_s": 0.1}'` prints its URL; GET /stats reports what it saw.
"""

import asyncio
import json
import random
import subprocess
import sys
import threading
import time
import urllib.request
from collections import Counter, deque
from collections.abc import Callable
from contextlib import asynccontextmanager, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from aiohttp import web

WORDS = ["habit", "family", "early", "errand", "tired", "lunch", "nearby", "usual"]
FAULTS = ["429", "500", "html", "reset", "stall", "error_in_200", "blank"]
FAULTS += ["truncated", "refused", "off_schema", "fenced", "think"]


def fill(schema, rng, root):
    if "$ref" in schema:
        return fill(root["$defs"][schema["$ref"].rpartition("/")[2]], rng, root)
    if "enum" in schema:
        return rng.choice(schema["enum"])
    if "anyOf" in schema:
        return fill(rng.choice(schema["anyOf"]), rng, root)
    match schema["type"]:
        case "object":
            return {name: fill(inner, rng, root) for name, inner in schema["properties"].items()}
        case "array":
            fewest = schema.get("minItems", 1)
            count = rng.randint(fewest, schema.get("maxItems", fewest + 4))
            return [fill(schema["items"], rng, root) for _ in range(count)]
        case "integer" | "number":
            return rng.randint(int(schema.get("minimum", 0)), int(schema.get("maximum", 100)))
        case "boolean":
            return rng.random() < 0.5
        case _:
            return " ".join(rng.choices(WORDS, k=5))[: schema.get("maxLength")]


def schema_of(request):
    if "output_config" in request:
        return request["output_config"]["format"]["schema"]
    if "json_schema" in request.get("response_format", {}):
        return request["response_format"]["json_schema"]["schema"]
    return json.loads(texts_of(request)[0].rpartition("\n")[2])


def form_of(request):
    return request["response_format"]["json_schema"]["name"]


def texts_of(request):
    contents = [request.get("system", []), *(message["content"] for message in request["messages"])]
    return [c if isinstance(c, str) else "".join(block["text"] for block in c) for c in contents if c]


def answer_for(request):
    schema = schema_of(request)
    return json.dumps(fill(schema, random.Random(json.dumps(request, sort_keys=True)), schema))


def prompt_tokens(request):
    return sum(len(text) // 4 + 4 for text in texts_of(request))


def output_cap(request):
    return request.get("max_tokens") or request.get("max_completion_tokens") or 1000


def reply_tokens(request, text):
    return min(len(text) // 4 + 1, output_cap(request))


def completion(request, text, finish_reason="stop", **message):
    used = prompt_tokens(request), reply_tokens(request, text or "")
    if "system" in request:
        return {
            "type": "message",
            "content": [{"type": "text", "text": text or ""}],
            "stop_reason": {"stop": "end_turn", "length": "max_tokens"}[finish_reason],
            "usage": {"input_tokens": 4, "cache_read_input_tokens": used[0] - 4, "output_tokens": used[1]},
        }
    message = {"role": "assistant", "content": text, **message}
    return {
        "id": "chatcmpl-0",
        "object": "chat.completion",
        "created": 0,
        "model": request["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": {"prompt_tokens": used[0], "completion_tokens": used[1], "total_tokens": sum(used)},
    }


def error(status, message, headers=None, **fields):
    return web.json_response({"error": {"message": message, **fields}}, status=status, headers=headers)


@dataclass
class Server:
    latency_s: float = 0.0
    slots: int | None = None
    """Requests beyond this many wait in a queue."""
    most_in_flight: int | None = None
    """Requests beyond this many get a 429."""
    gather: int = 0
    """Holds every request but the first until this many have been in flight at once."""
    gathers_form: str | None = None
    """Holds the requests of this form only, for a workflow whose plans wait for other answers."""
    rpm: float | None = None
    tpm: float | None = None
    window_s: float = 60.0
    """The sliding window in which a share of the limits is enforced."""
    advertises_limits: bool = False
    fault_rate: float = 0.0
    faults: list[str] = field(default_factory=lambda: FAULTS)
    answer: Callable | None = None
    """Takes the request. Returns the reply's text, a whole web.Response, or None for the usual answer."""
    keeps_requests: bool = True

    def __post_init__(self):
        self.url = ""
        self.stats = Counter()
        self.bodies, self.headers, self.paths, self.arrivals = [], [], [], []
        self._window = deque()
        self._rng = random.Random(0)

    @asynccontextmanager
    async def listening(self):
        self._slots = asyncio.Semaphore(self.slots) if self.slots else nullcontext()
        self._gathered = asyncio.Event()
        runner = web.ServerRunner(
            web.Server(self._handle, access_log=None, handler_cancellation=True), shutdown_timeout=0.05
        )
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=16384).start()
        self.url = f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
        try:
            yield self
        finally:
            await runner.cleanup()

    async def _handle(self, http):
        if http.method == "GET":
            return web.json_response({**self.stats, "arrivals": self.arrivals})
        request = json.loads(await http.read())
        if not request["messages"]:
            return error(400, "messages is empty")
        self.stats["requests"] += 1
        if self.keeps_requests:
            self.bodies.append(request)
            self.headers.append(http.headers)
            self.paths.append(http.path_qs)
        text = self.answer(request) if self.answer else None
        if isinstance(text, web.Response):
            return text
        text = answer_for(request) if text is None else text
        tokens = prompt_tokens(request) + reply_tokens(request, text)
        if not self._admits(tokens):
            self.stats["refused"] += 1
            return error(429, "Rate limit reached for tokens", {"retry-after-ms": "50", **self._limits()})
        fault = self._rng.choice(self.faults) if self._rng.random() < self.fault_rate else None
        self.stats["faults"] += fault is not None
        if fault not in ("429", "500"):
            self.stats["tokens"] += tokens
        headers = self._limits()
        await self._work(request)
        if fault:
            return await self._fail(fault, http, request, text)
        self.stats["answered"] += 1
        return web.json_response(completion(request, text), headers=headers)

    async def _work(self, request):
        self.stats["in_flight"] += 1
        self.stats["peak_in_flight"] = max(self.stats["peak_in_flight"], self.stats["in_flight"])
        try:
            if self.stats["in_flight"] >= self.gather:
                self._gathered.set()
            if self.gathers_form is None or form_of(request) == self.gathers_form:
                self.stats["gathered"] += 1
                if self.stats["gathered"] > 1:
                    await self._gathered.wait()
            async with self._slots:
                await asyncio.sleep(self.latency_s)
        finally:
            self.stats["in_flight"] -= 1

    def _admits(self, tokens):
        if self.most_in_flight and self.stats["in_flight"] >= self.most_in_flight:
            return False
        if not self.rpm and not self.tpm:
            return True
        now, share = time.monotonic(), self.window_s / 60
        while self._window and self._window[0][0] <= now - self.window_s:
            self.stats["window_tokens"] -= self._window.popleft()[1]
        if self.rpm and len(self._window) + 1 > self.rpm * share:
            return False
        if self.tpm and self.stats["window_tokens"] + tokens > self.tpm * share:
            return False
        self._window.append((now, tokens))
        self.arrivals.append((now, tokens))
        self.stats["window_tokens"] += tokens
        return True

    def _limits(self):
        headers = {}
        for unit, limit, used in (
            ("requests", self.rpm, len(self._window)),
            ("tokens", self.tpm, self.stats["window_tokens"]),
        ):
            if limit and self.advertises_limits:
                headers[f"x-ratelimit-limit-{unit}"] = f"{limit:.0f}"
                headers[f"x-ratelimit-remaining-{unit}"] = f"{limit - used:.0f}"
        return headers

    async def _fail(self, fault, http, request, text):
        match fault:
            case "429":
                return error(429, "Rate limit reached", {"Retry-After": "0.05"})
            case "500":
                return error(500, "The server had an error")
            case "html":
                return web.Response(status=502, text="<html>\n<h1>Bad Gateway</h1>", content_type="text/html")
            case "reset":
                http.transport.abort()
                return web.Response()
            case "stall":
                await asyncio.Event().wait()
            case "error_in_200":
                return error(200, "Upstream error", code=502)
            case "blank":
                return web.Response(text="\n\n", content_type="application/json")
        replies = {
            "truncated": completion(request, text[: len(text) // 2], "length"),
            "refused": completion(request, None, refusal="I cannot help with that."),
            "off_schema": completion(request, '{"intention": "teleport"}'),
            "fenced": completion(request, f"Here it is:\n```json\n{text}\n```"),
            "think": completion(request, f"<think>Perhaps {{}}?</think>\n{text}"),
        }
        used = prompt_tokens(request) + reply_tokens(request, text)
        if "choices" in replies[fault]:
            replies[fault]["usage"]["completion_tokens"] = used - prompt_tokens(request)
        return web.json_response(replies[fault])


@contextmanager
def serving(**settings):
    """A Server in a thread of this process."""
    server, loop = Server(**settings), asyncio.new_event_loop()
    listening = server.listening()
    loop.run_until_complete(listening.__aenter__())
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield server
    finally:
        asyncio.run_coroutine_threadsafe(listening.__aexit__(None, None, None), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@contextmanager
def serving_apart(**settings):
    """The URL of a Server in a process of its own."""
    command = [sys.executable, Path(__file__), json.dumps(settings)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


def stats_at(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/stats") as response:
        return Counter(json.load(response))


async def _serve_forever(settings):
    async with Server(keeps_requests=False, **settings).listening() as server:
        print(server.url, flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    import resource

    import uvloop

    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    uvloop.run(_serve_forever(json.loads(sys.argv[1]) if sys.argv[1:] else {}))
