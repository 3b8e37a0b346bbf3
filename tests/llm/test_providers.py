import json

import pytest

from copb.errors import InputError, RunStopped
from copb.llm.destination import Destination
from copb.llm.options import LlmOptions
from copb.llm.providers import PROVIDERS
from tests.llm.conversations import FORM, SCHEMA, run_days
from tests.llm.server import error, serving

CAP = {"token_budget": 10**6, "input_price": 1, "output_price": 1}


def destination(**options):
    return Destination.of(LlmOptions(**{"llm": "m", **options}))


def first_request(**options):
    with serving() as server:
        days, usage = run_days(server, people=1, turns=1, **CAP, **options)
    assert len(days[0]) == 1 and usage["tokens"] == server.stats["tokens"]
    return server.bodies[0], server.headers[0], server.paths[0]


@pytest.mark.parametrize("provider", PROVIDERS)
def test_every_provider_gets_a_capped_request_with_shared_text_first(provider):
    body, _, _ = first_request(provider=provider)
    cap_field = "max_completion_tokens" if provider in ("openai", "azure") else "max_tokens"
    assert {name: body[name] for name in body if name.startswith("max_")} == {cap_field: FORM.max_tokens}
    assert not body.keys() & {"n", "temperature", "stream"}
    assert json.dumps(body).index(FORM.system) < json.dumps(body).index("Person 0")


def test_anthropic_gets_its_own_protocol(monkeypatch):
    monkeypatch.setenv("COPB_API_KEY", "secret")
    body, headers, path = first_request(provider="anthropic")
    assert (path, headers["x-api-key"], headers["anthropic-version"]) == (
        "/v1/messages",
        "secret",
        "2023-06-01",
    )
    assert body["system"][0]["cache_control"] == {"type": "ephemeral"} and "seed" not in body
    minutes = body["output_config"]["format"]["schema"]["properties"]["minutes"]
    assert minutes == {"type": "integer", "description": "(minimum: 5, maximum: 600)"}


def test_deepseek_is_shown_the_schema_that_it_cannot_enforce():
    body, _, _ = first_request(provider="deepseek")
    assert body["response_format"] == {"type": "json_object"}
    assert json.loads(body["messages"][0]["content"].rpartition("\n")[2]) == SCHEMA


def test_new_openai_models_get_room_to_think_and_a_cache_breakpoint():
    body, _, _ = first_request(provider="openai", llm="gpt-5.6")
    assert body["max_completion_tokens"] == FORM.max_tokens + 2048
    assert body["messages"][0]["content"][0]["prompt_cache_breakpoint"] == {"mode": "explicit"}


def test_request_fields_add_and_remove():
    body, _, _ = first_request(request_fields={"top_p": 0.5, "seed": None}, temperature=0.0)
    assert (body["top_p"], body["temperature"], "seed" in body) == (0.5, 0, False)


@pytest.mark.parametrize(
    ("options", "provider", "paid"),
    [
        ({"llm": "gpt-4o-mini"}, "openai", True),
        ({"llm": "claude-haiku-4-5"}, "anthropic", True),
        ({"base_url": "https://openrouter.ai/api/v1"}, "openrouter", True),
        ({"base_url": "https://mine.openai.azure.com"}, "azure", True),
        ({"base_url": "http://localhost:11434"}, "ollama", False),
        ({"base_url": "http://gpu1:8000/v1"}, "compatible", False),
        ({"llm": "gpt-4o", "base_url": "http://10.0.0.2/v1"}, "compatible", False),
        ({"base_url": "https://llm.example/v1"}, "compatible", True),
        ({"base_url": "https://llm.example/v1", "provider": "vllm"}, "vllm", False),
    ],
)
def test_the_provider_follows_from_the_url_or_model(options, provider, paid):
    found = destination(**options)
    assert (found.provider.name, found.paid) == (provider, paid)


@pytest.mark.parametrize(
    ("typed", "posted_to"),
    [
        ("http://gpu1", "/v1/chat/completions"),
        (" http://gpu1/v1/ ", "/v1/chat/completions"),
        ("http://gpu1/v1/chat/completions", "/v1/chat/completions"),
        ("https://mine.openai.azure.com/", "/openai/v1/chat/completions"),
        ("https://mine.openai.azure.com/d?api-version=1", "/d/chat/completions?api-version=1"),
    ],
)
def test_a_base_url_may_be_typed_in_any_usual_way(typed, posted_to):
    assert destination(base_url=typed).urls[0]._replace(scheme="", netloc="").geturl() == posted_to


@pytest.mark.parametrize(
    ("url", "variable"),
    [
        ("https://api.openai.com/v1", "OPENAI_API_KEY"),
        ("http://api.openai.com/v1", "COPB_API_KEY"),
        ("https://api.openai.com.example/v1", "COPB_API_KEY"),
        ("https://llm.example/api.openai.com", "COPB_API_KEY"),
    ],
)
def test_a_providers_key_is_only_for_its_own_hosts(url, variable):
    options = LlmOptions(llm="m", provider="openai", base_url=url)
    found = Destination.of(options)
    assert found.key_variable(found.urls[0], options) == variable


def test_another_server_never_sees_the_openai_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    body, headers, _ = first_request(provider="openai", llm="gpt-4o-mini")
    assert "secret" not in f"{body}{headers}"


def test_a_key_that_the_server_echoes_reaches_no_error_or_file(monkeypatch, tmp_path):
    monkeypatch.setenv("MY_KEY", "sk-secret\n")
    with (
        serving(answer=lambda _: error(401, "Incorrect API key: sk-secret")) as server,
        pytest.raises(RunStopped, match=r"Incorrect API key: \[key\].*MY_KEY"),
    ):
        run_days(server, tmp_path, api_key_env="MY_KEY")
    assert server.headers[0]["Authorization"] == "Bearer sk-secret"
    assert "secret" not in "".join(path.read_text() for path in tmp_path.iterdir())


def test_a_key_inside_a_usable_reply_is_not_journalled(monkeypatch, tmp_path):
    monkeypatch.setenv("COPB_API_KEY", key := "sk-0123456789abcdef")
    with serving(answer=lambda _: json.dumps({"intention": "eat", "minutes": 5, "echo": key})) as server:
        run_days(server, tmp_path, people=1)
    assert key not in "".join(path.read_text() for path in tmp_path.iterdir())


def test_a_redirect_is_not_followed():
    with serving() as other:
        redirect = {"Location": f"{other.url}/chat/completions"}
        with serving(answer=lambda _: error(307, "moved", redirect)) as server, pytest.raises(RunStopped):
            run_days(server)
    assert not other.bodies


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"base_url": None}, "needs --base-url"),
        ({"base_url": "localhost:8080"}, "expected a URL"),
        ({"base_url": "http://localhost:port"}, "expected a URL"),
        ({"base_url": "http://me:hunter2@localhost"}, "holds a password or key"),
        ({"base_url": "http://localhost/v1?api-key=hunter2"}, "holds a password or key"),
        ({"base_url": ["http://localhost", "https://api.openai.com"]}, "one provider"),
        ({"api_key_env": "sk-hunter2"}, "not a key"),
        ({"rpm": 0}, "--rpm must be a number above 0"),
        ({"max_cost": float("nan")}, "--max-cost must be"),
        ({"concurrency": 2.5}, "whole number"),
        ({"input_price": 1}, "together"),
        ({"provider": "acme"}, "choose from openai"),
        ({"request_fields": {"n": 5}}, "may not set n"),
        ({"request_fields": {"user": object()}}, "must be a JSON object"),
        ({"request_fields": {"api_key": "hunter2"}}, "may hold no key"),
        ({"base_url": 8080}, "expected a URL"),
        ({"provider": "anthropic", "batch": "files"}, "OpenAI's format"),
        ({"llm": None}, "--base-url needs --llm"),
    ],
)
def test_a_wrong_option_is_named(options, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        LlmOptions(**{"llm": "m", "base_url": "http://localhost", **options}).check_llm_options()
    assert "hunter2" not in str(refusal.value)
