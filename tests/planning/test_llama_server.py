"""A real llama-server with SmolLM2, which tests the protocol and not the days. See .ci/llama-server.sh."""

import os

import pyarrow as pa
import pytest

import copb
from copb.places.demo import demo_city
from tests.runs.checks import assert_days_are_possible

URL = os.environ.get("COPB_TEST_LLAMA_URL")
pytestmark = pytest.mark.skipif(not URL, reason="COPB_TEST_LLAMA_URL does not name a llama-server")
CITY = demo_city(2000)


def test_copb_works_and_most_of_its_prompt_is_cached(tmp_path):
    options = {"llm": "smollm2", "base_url": URL, "provider": "llama.cpp", "concurrency": 1, "reuse": 4}
    run = copb.generate(city=CITY, population=pa.table({"age": [30] * 12}), out=tmp_path, **options)
    assert_days_are_possible(run, CITY)
    usage = run.manifest["usage"]
    assert usage["cached_tokens"] >= 0.8 * usage["input_tokens"]


def test_the_papers_chain_works(tmp_path):
    options = {"llm": "smollm2", "base_url": URL, "workflow": "paper"}
    run = copb.generate(city=CITY, people=1, out=tmp_path, **options)
    assert_days_are_possible(run, CITY)
    assert run.manifest["usage"]["requests"] >= 5
