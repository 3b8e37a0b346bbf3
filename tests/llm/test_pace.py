"""Pacing is checked on a simulated clock, so that no test needs a fast machine."""

import asyncio
import random
import time

import asyncio_throttle.throttler
import pytest

from copb.llm import pace as pacing
from copb.llm.faults import Usage
from copb.llm.options import LlmOptions
from copb.llm.providers import PROVIDERS
from tests.llm.commands import share_of_limit
from tests.llm.conversations import run_days
from tests.llm.server import serving


class Clock:
    now = 1000.0

    def monotonic(self):
        return self.now

    async def sleep(self, seconds):
        self.now += seconds + 0.0005


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(pacing, "monotonic", clock.monotonic)
    monkeypatch.setattr(pacing, "asyncio", clock)
    monkeypatch.setattr(asyncio_throttle.throttler, "time", clock)
    monkeypatch.setattr(asyncio_throttle.throttler, "asyncio", clock)
    return clock


def paced(clock, count, provider="compatible", shards=1, headers=None, refusal="", **limits):
    """When each request left, and the tokens it used: 100 to 300, of which 50 to 250 are output."""
    pace, rng = pacing.Pace(LlmOptions(**limits), PROVIDERS[provider], shards), random.Random(0)
    pace.learn(headers or {}, clock.now)
    pace.refused(refusal)

    async def send():
        arrivals, expected = [], Usage(50, 120)
        for _ in range(count):
            await pace.wait(expected, 500)
            used = Usage(50, rng.randint(50, 250))
            pace.charge(expected, 500, clock.now)
            pace.settle(expected, used, 500, clock.now)
            arrivals.append((clock.now, used.input + used.output))
        return arrivals

    return asyncio.run(send())


def most_within(arrivals, seconds, unit):
    return max(
        sum(tokens if unit == "tokens" else 1 for at, tokens in arrivals if start <= at < start + seconds)
        for start, _ in arrivals
    )


@pytest.mark.parametrize(("rpm", "count"), [(0.5, 5), (45, 100), (600, 700), (30_000, 1200)])
def test_requests_use_their_limit_without_bursts(clock, rpm, count):
    arrivals = paced(clock, count, rpm=rpm)
    assert 0.97 < share_of_limit(arrivals, rpm, "requests") <= 1
    assert most_within(arrivals, 1, "requests") <= max(1, rpm / 60)


def test_tokens_use_their_limit_though_each_is_a_guess_until_answered(clock):
    arrivals = paced(clock, 1000, tpm=60_000, rpm=10**6)
    assert share_of_limit(arrivals, 60_000, "tokens") > 0.97
    assert most_within(arrivals, 60, "tokens") <= 60_000


@pytest.mark.parametrize(
    ("settings", "requests_a_minute"),
    [
        ({"provider": "azure", "tpm": 55_000}, 100),
        ({"provider": "openai", "tpm": 50_000}, 100),
        ({"rpm": 400, "shards": 4}, 100),
        (
            {"headers": {"x-ratelimit-limit-requests": "200", "x-ratelimit-limit-tokens": "-1"}, "shards": 2},
            100,
        ),
        ({"headers": {"x-ratelimit-limit-requests": "9000"}, "rpm": 100}, 100),
        ({"headers": {"x-ratelimit-limit-requests": "50"}, "rpm": 100, "base_url": ["one", "two"]}, 100),
        ({"provider": "azure", "headers": {"x-ratelimit-limit-project-tokens": "55000"}}, 100),
        ({"provider": "anthropic", "headers": {"anthropic-ratelimit-input-tokens-limit": "5000"}}, 100),
    ],
)
def test_limits_are_learned_shared_and_charged_as_the_provider_does(clock, settings, requests_a_minute):
    assert 0.97 < share_of_limit(paced(clock, 300, **settings), requests_a_minute, "requests") <= 1


@pytest.mark.parametrize(
    ("limit", "is_given"), [({"rpm": 6000}, True), ({"rpm": 6000}, False), ({"tpm": 750_000}, False)]
)
def test_a_run_is_held_to_a_limit_that_is_given_or_learned(limit, is_given):
    """A busy machine can only make the run longer."""
    started_s = time.monotonic()
    with serving(**limit, advertises_limits=not is_given) as server:
        _, usage = run_days(server, people=50, concurrency=50, **limit if is_given else {})
    minutes = usage["requests"] / limit["rpm"] if "rpm" in limit else usage["tokens"] / limit["tpm"]
    assert time.monotonic() - started_s > 0.85 * 60 * minutes


def test_a_server_that_charges_for_the_output_cap_is_found_out(clock):
    arrivals = paced(clock, 300, tpm=55_000, refusal="Rate limit reached for tokens")
    assert 0.97 < share_of_limit(arrivals, 100, "requests") <= 1
