from types import SimpleNamespace

import pytest
import tiktoken

from copb.errors import InputError, RunStopped
from copb.llm.destination import Destination
from copb.llm.estimate import Forecast, estimate, require_cap
from copb.llm.faults import Usage
from copb.llm.options import LlmOptions
from copb.llm.prices import find_price
from tests.llm.conversations import FORM, run_days
from tests.llm.server import answer_for, completion, serving, web

FORECAST = [Forecast(FORM, 1000, "What next?", '{"intention": "eat", "minutes": 30}')]


@pytest.mark.parametrize("cap", [{"token_budget": 20_000}, {"max_cost": 0.04}])
def test_a_cap_is_nearly_used_never_passed_and_can_be_raised(cap, tmp_path):
    prices = {"input_price": 2, "output_price": 2}
    with serving(latency_s=0.01) as server:
        for _ in range(2):
            with pytest.raises(RunStopped, match=r"could pass --(token-budget 20,000|max-cost 0.04)"):
                run_days(server, tmp_path, people=100, concurrency=100, **cap, **prices)
            assert 19_500 < server.stats["tokens"] <= 20_000
        _, usage = run_days(server, tmp_path, people=100, token_budget=10**6, **prices)
    assert server.stats["requests"] == usage["answers"] == 300
    assert usage["cost_usd"] == pytest.approx(server.stats["tokens"] * 2e-6)


def test_requests_that_were_never_answered_stay_spent(hurried):
    with serving(fault_rate=0.5, faults=["reset"]) as server, pytest.raises(RunStopped, match="token-budget"):
        run_days(server, people=100, token_budget=5000)
    assert server.stats["tokens"] <= 5000


def test_shards_share_a_cap(tmp_path):
    with serving() as server:
        for index in range(4):
            with pytest.raises(RunStopped, match="1/4 of --token-budget"):
                run_days(server, tmp_path, people=50, shard=(index, 4), token_budget=20_000)
    assert 18_000 < server.stats["tokens"] <= 20_000


def test_a_cost_cap_added_later_counts_what_was_spent_before(tmp_path):
    with serving() as server:
        run_days(server, tmp_path, people=10)
        with pytest.raises(RunStopped, match="max-cost"):
            run_days(server, tmp_path, people=20, max_cost=0.001, input_price=1, output_price=1)
    assert server.stats["requests"] == 30


def test_a_paid_run_with_no_cap_shows_the_estimate_and_sends_nothing():
    options = LlmOptions(llm="gpt-4o-mini")
    with pytest.raises(InputError, match=r"1,000 requests.*\$0\.03.*--max-cost"):
        require_cap(options, lambda: estimate(options, FORECAST))
    with serving() as server, pytest.raises(InputError, match="no cap"):
        run_days(server, provider="openai")
    assert not server.bodies


def test_a_cost_cap_needs_a_price():
    with serving() as server, pytest.raises(InputError, match="--input-price"):
        run_days(server, max_cost=1)


def test_list_prices_know_caches_and_batches():
    def cost(usage, **options):
        options = LlmOptions(**options)
        return find_price(options, Destination.of(options)).of(usage)

    million = 10**6
    assert cost(Usage(million, million), llm="gpt-4o-mini") == pytest.approx(0.75)
    assert cost(Usage(million, million), llm="gpt-4o-mini", batch="files") == pytest.approx(0.375)
    assert cost(Usage(2 * million, 0, million, million), llm="claude-haiku-4-5") == pytest.approx(1.35)
    assert cost(Usage(million, million), llm="gpt-4o-mini", base_url="http://localhost") == 0


def test_the_estimates_time_follows_the_tightest_limit_of_a_shard():
    options = LlmOptions(llm="m", base_url="http://localhost", rpm=100, tpm=10**9)
    found = estimate(options, FORECAST, shard=(0, 2))
    assert (found.seconds, found.cost_usd) == (1200, 0)
    assert "20 min at --rpm 100" in str(found)


def test_tiktoken_counts_for_openai_alone(monkeypatch):
    encoding = SimpleNamespace(encode_ordinary=lambda text: [0] * 7)
    monkeypatch.setattr(tiktoken, "encoding_for_model", lambda model: encoding)
    assert estimate(LlmOptions(llm="gpt-4o"), FORECAST).output_tokens == 7000
    assert estimate(LlmOptions(llm="gpt-4o", base_url="http://localhost"), FORECAST).output_tokens == 9722


def test_a_cap_holds_when_the_server_thinks_past_the_limit_on_a_reply(tmp_path):
    def think_on(request):
        reply = completion(request, answer_for(request))
        reply["usage"]["total_tokens"] += 3000
        billed.append(reply["usage"]["total_tokens"])
        return web.json_response(reply)

    billed = []
    with serving(answer=think_on) as server:
        for budget in (20_000, 50_000):
            with pytest.raises(RunStopped, match="token-budget"):
                run_days(server, tmp_path, people=100, concurrency=100, token_budget=budget)
            assert budget / 2 < sum(billed) <= budget


def test_a_dearer_service_tier_is_not_capped_at_the_list_price():
    options = LlmOptions(llm="gpt-4o-mini", max_cost=1, request_fields={"service_tier": "priority"})
    with pytest.raises(InputError, match="--input-price"):
        find_price(options, Destination.of(options))


def test_the_estimate_allows_for_thinking_and_for_batches():
    prices = {"input_price": 1, "output_price": 10}
    found = str(estimate(LlmOptions(llm="o4-mini", batch="files", **prices), FORECAST))
    assert "up to 2,048,000 tokens of thinking ($20.48), time one batch for each turn" in found
