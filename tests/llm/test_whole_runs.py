"""`copb generate --llm` from end to end. bench/llm_safety.py does the same at full size."""

import itertools
import json
import random
import signal

import pytest

import copb
from copb.errors import InputError, RunStopped
from tests.llm.commands import STOPPED, finish, interrupt, start
from tests.llm.server import serving
from tests.llm.test_batch import pending, result_of
from tests.runs.checks import assert_same_rows

SIZE = {"people": 100, "reuse": 1, "personas": 5}


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    out = tmp_path_factory.mktemp("undisturbed")
    with serving() as server:
        return copb.generate(llm="test-model", base_url=server.url, out=out, **SIZE)


def test_faults_and_kills_change_no_row(undisturbed, tmp_path):
    rng, options = random.Random(0), {"timeout": 0.5, "concurrency": 100, **SIZE}
    with serving(fault_rate=0.2, latency_s=0.01) as server:
        for _ in range(2):
            assert interrupt(server.url, tmp_path, rng.randint(20, 80), **options)
        assert finish(server.url, tmp_path, **options).returncode == 0
    assert_same_rows(tmp_path, undisturbed.folder)


def test_after_ctrl_c_nothing_is_asked_twice(undisturbed, tmp_path):
    with serving(latency_s=0.05) as server:
        assert interrupt(server.url, tmp_path, 100, signal.SIGINT, concurrency=30, **SIZE)
        server.latency_s = 0
        copb.generate(llm="test-model", base_url=server.url, out=tmp_path, **SIZE)
    assert server.stats["requests"] == undisturbed.manifest["usage"]["requests"]
    assert_same_rows(tmp_path, undisturbed.folder)


def test_a_cap_holds_across_a_kill_and_two_shards(undisturbed, tmp_path):
    budget = undisturbed.manifest["usage"]["tokens"] // 2
    options = {"token_budget": budget, "concurrency": 20, **SIZE}
    with serving(latency_s=0.05) as server:
        assert interrupt(server.url, tmp_path, 40, shard="0/2", **options)
        for process in [start(server.url, tmp_path, shard=f"{index}/2", **options) for index in range(2)]:
            assert "--token-budget" in process.communicate()[1] and process.returncode == STOPPED
    assert 0.7 * budget < server.stats["tokens"] <= budget


def test_batch_rounds_give_the_rows_of_a_live_run(undisturbed, tmp_path):
    for number in itertools.count():
        try:
            copb.generate(llm="test-model", batch=tmp_path, out=tmp_path / "run", **SIZE)
            break
        except RunStopped:
            lines = [json.dumps(result_of(request)) for request in pending(tmp_path)]
            assert lines
            (tmp_path / f"results-{number}.jsonl").write_text("\n".join(lines))
    assert_same_rows(tmp_path / "run", undisturbed.folder)
    assert not pending(tmp_path)


def test_changed_request_fields_are_refused(tmp_path):
    with serving() as server:
        options = {"llm": "test-model", "base_url": server.url, "out": tmp_path, "token_budget": 20_000}
        for _ in range(2):
            with pytest.raises(RunStopped, match="token-budget"):
                copb.generate(**options, **SIZE, request_fields={"stop": ("END",)})
        with pytest.raises(InputError, match="--request-fields was"):
            copb.generate(**options, **SIZE, request_fields={"top_p": 0.1})


def test_each_kind_of_question_is_scouted_so_that_a_kill_wastes_little_of_a_cap(tmp_path):
    with serving() as server:
        copb.generate(llm="test-model", base_url=server.url, out=tmp_path, concurrency=100, **SIZE)
    records = [json.loads(line) for line in next((tmp_path / "journal").iterdir()).open()]
    reserved = {record["request"]: record["input_tokens"] for record in records if record["type"] == "sent"}
    answers = [record for record in records if record["type"] == "answered"]
    loose = [answer for answer in answers if reserved[answer["request"]] > 2 * answer["usage"][0]]
    assert len(loose) < 10 < len(answers)
