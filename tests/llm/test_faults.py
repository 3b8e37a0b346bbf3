import asyncio
import itertools
import json
import socket
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest

from copb.errors import RunStopped
from copb.llm import endpoints
from copb.llm.faults import Cause, ConversationFailed, Fault
from tests.llm.conversations import FORM, converse, run_days, scheduler_for
from tests.llm.server import FAULTS, completion, error, output_cap, serving, serving_apart, stats_at, web

pytestmark = pytest.mark.usefixtures("hurried")


@pytest.fixture(scope="module")
def undisturbed():
    with serving() as server:
        return run_days(server)[0]


@pytest.fixture
def dead_url():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound.getsockname()[1]}/v1"


def asks_about(person, request):
    return f"Person {person} " in request["messages"][-1]["content"]


@pytest.mark.parametrize("fault", FAULTS)
def test_no_fault_changes_a_result(fault, undisturbed):
    with serving(fault_rate=0.3, faults=[fault]) as server:
        days, usage = run_days(server, concurrency=10, timeout=0.5 if fault == "stall" else None)
    assert days == undisturbed and server.stats["faults"]
    assert usage["tokens"] >= server.stats["tokens"]


def test_a_retry_waits_as_long_as_it_is_told():
    times = []

    def refuse_once(request):
        times.append(time.monotonic())
        return error(429, "later", {"Retry-After": "0.3"}) if len(times) == 1 else None

    with serving(answer=refuse_once) as server:
        run_days(server, people=1, turns=1)
    assert times[1] - times[0] >= 0.3


@pytest.mark.parametrize(
    ("reply", "words", "most_requests"),
    [
        (lambda: error(401, "Incorrect API key"), "Incorrect API key.*COPB_API_KEY", 1),
        (lambda: error(404, "The model does not exist"), "does not exist.*--llm", 1),
        (lambda: error(429, "Quota", type="insufficient_quota"), "Quota.*credit", 1),
        (lambda: error(429, "Daily limit", {"Retry-After": "7200"}), "wait of 120 minutes", 1),
        (lambda: error(400, "too long", type="exceed_context_size_error"), "context is too short", 10),
        (lambda: error(400, "response_format is unavailable"), "--reply-format json_object", 10),
        (lambda: "I am a teapot", "does not fit the step form", 30),
    ],
)
def test_a_fault_that_would_strike_every_request_stops_the_run_at_once(reply, words, most_requests):
    with serving(answer=lambda _: reply()) as server, pytest.raises(RunStopped, match=words):
        run_days(server, people=500, concurrency=500)
    assert server.stats["requests"] <= most_requests


def test_a_server_that_only_fails_stops_the_run(monkeypatch):
    monkeypatch.setattr(endpoints, "_FIRST_PATIENCE_S", 0.0)
    with (
        serving(fault_rate=1, faults=["html"]) as server,
        pytest.raises(RunStopped, match="502: Bad Gateway"),
    ):
        run_days(server, people=500, concurrency=500)
    assert server.stats["requests"] < 100


def test_a_server_that_is_not_there_stops_the_run(dead_url):
    with pytest.raises(RunStopped, match="cannot connect"):
        run_days(base_url=dead_url)


def test_servers_share_the_load_and_dead_ones_are_routed_around(dead_url, undisturbed):
    with (
        serving(latency_s=0.01) as first,
        serving(latency_s=0.01) as second,
        serving(answer=lambda _: error(404, "no such model")) as wrong,
    ):
        days, _ = run_days(base_url=[dead_url, wrong.url, first.url, second.url], concurrency=10)
    assert days == undisturbed
    assert first.stats["answered"] > 5 and second.stats["answered"] > 5 and wrong.stats["requests"] <= 10


def test_a_conversation_that_keeps_failing_fails_alone(undisturbed):
    with serving(answer=lambda request: "No." if asks_about(3, request) else None) as server:
        days, usage = run_days(server)
    assert isinstance(days[3], ConversationFailed) and "day/3" in str(days[3])
    assert days[:3] + days[4:] == undisturbed[:3] + undisturbed[4:]
    assert (usage["failed_conversations"], usage["failed_requests"]) == (1, 12)


def test_a_reply_that_is_bad_for_one_seed_is_asked_with_another_and_soon_without_repeats():
    first_seeds = {}

    def bad_for_first_seed(request):
        seed = first_seeds.setdefault(request["messages"][-1]["content"], request["seed"])
        return "No." if seed == request["seed"] else None

    with serving(answer=bad_for_first_seed) as server:
        days, usage = run_days(server, people=1, turns=5)
    assert len(days[0]) == 5
    assert usage["failed_requests"] == 8 + 4


def test_a_model_that_thinks_past_its_cap_is_given_room_from_then_on():
    def think(request):
        if output_cap(request) <= FORM.max_tokens:
            return web.json_response(completion(request, "<think>Hmm", "length"))

    with serving(answer=think) as server:
        days, usage = run_days(server, people=1, turns=5)
    assert (len(days[0]), usage["failed_requests"]) == (5, 8)


def test_a_prompt_that_ollama_cut_short_is_noticed():
    def cut(request):
        reply = completion(request, '{"intention": "eat", "minutes": 5}')
        return web.json_response(reply | {"usage": {"prompt_tokens": 32, "completion_tokens": 9}})

    with serving(answer=cut) as server, pytest.raises(RunStopped, match="OLLAMA_CONTEXT_LENGTH"):
        run_days(server, provider="ollama")


def test_an_account_that_runs_dry_loses_no_answer(tmp_path, undisturbed):
    calls = itertools.count()
    with serving(answer=lambda _: error(402, "No credit") if next(calls) >= 12 else None) as server:
        with pytest.raises(RunStopped, match="No credit"):
            run_days(server, tmp_path)
        server.answer = None
        assert run_days(server, tmp_path)[0] == undisturbed
    assert server.stats["answered"] == 30


@pytest.mark.parametrize("held", [0, 100])
def test_too_few_file_descriptors_only_lower_concurrency(held):
    script = f"""
import json, os, resource, sys
from tests.llm.conversations import run_days
resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
held = [open(os.devnull) for _ in range({held})]
print(json.dumps(run_days(base_url=sys.argv[1], people=200, turns=1, concurrency=200)[1]))"""
    with serving_apart(latency_s=0.05) as url:
        usage = json.loads(subprocess.check_output([sys.executable, "-c", script, url]))
        assert usage["answers"] == stats_at(url)["requests"] == 200
    assert (usage["failed_requests"] > 0) == (held > 0)


@pytest.mark.parametrize("reply", [lambda: error(400, "No schemas here"), lambda: "Gibberish"])
def test_a_retry_avoids_the_server_that_failed_it(reply, undisturbed):
    with serving(latency_s=0.01) as good, serving(answer=lambda _: reply()) as bad:
        assert run_days(base_url=[bad.url, good.url], concurrency=10)[0] == undisturbed


def test_a_server_that_was_left_out_is_named():
    async def notes(urls):
        async with scheduler_for(base_url=urls) as scheduler:
            await converse(scheduler, 5)
        return scheduler.notes

    with serving(answer=lambda _: error(401, "Who?")) as wrong, serving() as good:
        (note,) = asyncio.run(notes([wrong.url, good.url]))
    assert f"left out: {wrong.url.removesuffix('/v1')}" in note


def test_late_outcomes_do_not_revive_a_server_that_refused_the_run():
    endpoint = endpoints.Endpoint(SimpleNamespace(name="server", advice_if_denied=""))
    for cause in (Cause.DENIED, Cause.SERVER_ERROR):
        endpoint.failed(Fault(cause, "no"), 0)
    endpoint.answered()
    assert endpoint.lost_because


def test_an_outage_changes_no_request():
    calls = itertools.count()
    with serving(answer=lambda _: error(503, "Restarting") if next(calls) < 10 else None) as server:
        run_days(server, people=1, turns=1)
    assert server.bodies == server.bodies[:1] * 11


def test_a_server_that_stops_answering_usably_stops_the_run_and_fails_few_conversations():
    calls = itertools.count()
    with (
        serving(answer=lambda _: error(400, "Account closed") if next(calls) >= 20 else None) as server,
        pytest.raises(RunStopped, match="Account closed"),
    ):
        run_days(server, people=1000, concurrency=5)
    assert server.stats["requests"] < 400


def test_conversations_that_always_fail_cannot_block_a_run_for_ever(tmp_path):
    with serving(answer=lambda _: error(400, "Filtered")) as server:
        with pytest.raises(RunStopped, match="Filtered"):
            run_days(server, tmp_path, people=1)
        server.answer = lambda request: error(400, "Filtered") if asks_about(0, request) else None
        assert isinstance(run_days(server, tmp_path, people=1)[0][0], ConversationFailed)
