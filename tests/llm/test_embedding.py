import asyncio
import gc
import itertools
import json
from types import SimpleNamespace

import pytest

from copb.errors import InputError, RunStopped
from copb.llm.conversation import Question
from tests.llm.conversations import FORM, converse, run_days, scheduler_for
from tests.llm.server import answer_for, completion, serving


@pytest.mark.parametrize(
    "shape",
    [
        lambda request, text: text,
        completion,
        lambda request, text: SimpleNamespace(model_dump=lambda: completion(request, text)),
    ],
)
def test_a_callers_function_stands_in_for_a_server_and_is_retried(shape, hurried):
    calls = itertools.count()

    async def complete(request):
        if next(calls) % 5 == 1:
            raise ConnectionError
        return shape(request, answer_for(request))

    with serving() as server:
        assert run_days(complete=complete)[0] == run_days(server)[0]


def test_a_status_on_the_functions_error_is_heeded():
    class AuthenticationError(Exception):
        status_code = 401

    async def complete(request):
        raise AuthenticationError("bad key")

    with pytest.raises(RunStopped, match="AuthenticationError: bad key"):
        run_days(complete=complete)


def test_cancelling_keeps_the_answers_in_flight_and_leaves_no_task(tmp_path, caplog):
    async def work(server):
        async with scheduler_for(server, tmp_path, concurrency=8) as scheduler:
            await converse(scheduler, 20)

    async def cancel_midway(server):
        task = asyncio.create_task(work(server))
        while server.stats["peak_in_flight"] < 8:
            await asyncio.sleep(0.002)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert asyncio.all_tasks() == {asyncio.current_task()}

    with serving(latency_s=0.1, gather=8) as server:
        asyncio.run(cancel_midway(server))
        server.latency_s = 0
        _, usage = run_days(server, tmp_path, people=20)
    gc.collect()
    assert (server.stats["requests"], usage["unconfirmed_tokens"], caplog.text) == (60, 0, "")


def test_a_bug_in_a_conversation_reaches_its_caller():
    def broken():
        yield Question(FORM, "Hello?")
        raise KeyError("bug")

    async def main(server):
        async with scheduler_for(server) as scheduler:
            await scheduler.run("broken", broken())

    with serving() as server, pytest.raises(KeyError, match="bug"):
        asyncio.run(main(server))


async def returns_the_answer_itself(request):
    return json.loads(answer_for(request))


@pytest.mark.parametrize("complete", ["a name", answer_for, returns_the_answer_itself])
def test_a_function_of_the_wrong_shape_is_refused_at_once(complete):
    with pytest.raises(InputError, match="complete= must be"):
        run_days(complete=complete)


def test_a_key_in_the_functions_error_is_blotted_out(monkeypatch, hurried):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")

    async def complete(request):
        raise ValueError("bad header sk-secret")

    with pytest.raises(RunStopped, match=r"bad header \[key\]"):
        run_days(complete=complete, people=1)
