import itertools
import json
import random

import pytest

from copb.errors import InputError, RunStopped
from copb.llm import batch
from copb.llm.faults import ConversationFailed
from tests.llm.conversations import run_days
from tests.llm.server import answer_for, completion, serving


@pytest.fixture(scope="module")
def live():
    with serving() as server:
        return run_days(server)


def pending(folder):
    return [json.loads(line) for path in sorted(folder.glob("requests-*")) for line in path.open()]


def result_of(request, text=None):
    body = completion(request["body"], text or answer_for(request["body"]))
    return {"custom_id": request["custom_id"], "response": {"status_code": 200, "body": body}, "error": None}


def one_round(folder, **options):
    try:
        return run_days(folder=folder / "journal", batch=folder, **options)
    except RunStopped as stopped:
        return str(stopped)


def in_rounds(folder, results_for, **options):
    for number in itertools.count():
        outcome = one_round(folder, **options)
        if not pending(folder):
            return outcome, number
        lines = map(json.dumps, results_for(pending(folder)))
        # As saved on Windows.
        (folder / f"out-{number}.jsonl").write_text("\r\n".join(lines) + "\r\n\r\n", encoding="utf-8-sig")


def test_each_turn_takes_a_round_and_gives_what_a_live_server_would(live, tmp_path):
    assert in_rounds(tmp_path, lambda requests: map(result_of, requests)) == (live, 3)


def test_results_may_come_in_any_order_in_part_and_twice(live, tmp_path):
    rng = random.Random(0)

    def some(requests):
        return [result_of(request) for request in rng.choices(requests, k=len(requests))]

    assert in_rounds(tmp_path, some)[0] == live


def test_failed_expired_and_unusable_results_are_asked_again(live, tmp_path):
    rng = random.Random(0)

    def shaky(request):
        name, good = {"custom_id": request["custom_id"]}, result_of(request)
        return rng.choice(
            [
                name | {"response": None, "error": {"code": "batch_expired"}},
                name | {"response": {"status_code": 500, "body": {"error": {"message": "Oops"}}}},
                result_of(request, "No."),
                name | {"response": good["response"]["body"]},
                good,
                good,
            ]
        )

    (days, usage), _ = in_rounds(tmp_path, lambda requests: map(shaky, requests))
    assert days == live[0] and usage["failed_requests"] > 5


def test_repeating_a_round_lists_the_same_requests_and_counts_them_once(tmp_path, monkeypatch):
    monkeypatch.setattr(batch, "_MOST_REQUESTS_A_FILE", 4)
    assert "10 requests await" in one_round(tmp_path, token_budget=15_000)
    requests = pending(tmp_path)
    assert "10 were listed before" in one_round(tmp_path, token_budget=15_000)
    assert pending(tmp_path) == requests and len(list(tmp_path.glob("requests-*"))) == 3
    assert (requests[0]["method"], requests[0]["url"]) == ("POST", "/v1/chat/completions")


def test_a_cap_holds(tmp_path):
    used = []

    def results_for(requests):
        results = [result_of(request) for request in requests]
        used.extend(result["response"]["body"]["usage"]["total_tokens"] for result in results)
        return results

    assert "--token-budget 3,000" in in_rounds(tmp_path, results_for, token_budget=3000)[0]
    assert 1500 < sum(used) <= 3000


def test_a_file_that_holds_no_results_is_named(tmp_path):
    (tmp_path / "notes.jsonl").write_text("<html>\n")
    with pytest.raises(InputError, match=r"notes\.jsonl, line 1"):
        one_round(tmp_path)


def test_results_are_used_though_a_setting_that_shapes_the_requests_has_changed(tmp_path):
    one_round(tmp_path, turns=1)
    results = [json.dumps(result_of(request)) for request in pending(tmp_path)]
    assert "10 were listed before" in one_round(tmp_path, turns=1, reasoning_tokens=100)
    (tmp_path / "out.jsonl").write_text("\n".join(results))
    assert one_round(tmp_path, turns=1, reasoning_tokens=100)[1]["answers"] == 10
    assert not pending(tmp_path)


def test_a_request_that_vllm_always_rejects_fails_its_conversation(tmp_path):
    def rejected(request):
        response = {"status_code": 400, "body": None}
        return {"custom_id": request["custom_id"], "response": response, "error": {"message": "Bad"}}

    (days, _), rounds = in_rounds(tmp_path, lambda requests: map(rejected, requests), people=1)
    assert isinstance(days[0], ConversationFailed) and rounds == 8
