"""Every difference between providers, as data."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Literal

REPLY_FORMATS = ("json_schema", "json_object", "text")
REASONING_MODELS = r"(.*/)?(o\d|gpt-[5-9]|gpt-oss|deepseek-(r|v[4-9])|qwq)"


class TokenCharge(Enum):
    """What a request takes from the tokens-a-minute limit."""

    USED = auto()
    LARGER_OF_PROMPT_AND_CAP = auto()
    PROMPT_AND_CAP = auto()


@dataclass(frozen=True, kw_only=True)
class Provider:
    name: str
    base_url: str | None = None
    hosts: str | None = None
    """A pattern for `host` or `host:port`. No other host is sent the key in `key_variable`."""
    models: str | None = None
    """A pattern for the model names that choose this provider when no URL is given."""
    paid: bool = False
    batch_price_factor: float = 1.0
    key_variable: str | None = None
    key_header: str = "Authorization"
    key_prefix: str = "Bearer "
    headers: dict[str, str] = field(default_factory=dict)
    protocol: Literal["openai", "anthropic"] = "openai"
    default_path: str = "/v1"
    """Stands in when a base URL has no path."""
    cap_field: str = "max_tokens"
    takes_seed: bool = True
    reply_format: str = "json_schema"
    refused_keywords: frozenset[str] = frozenset()
    """JSON schema keywords that draw an error."""
    breakpoint_models: str | None = None
    """A pattern for the models that share a cached system text only if its end is marked."""
    token_charge: TokenCharge = TokenCharge.USED
    limit_headers: dict[str, str] = field(
        default_factory=lambda: {
            "requests": "x-ratelimit-limit-requests",
            "tokens": "x-ratelimit-limit-tokens",
            "project_tokens": "x-ratelimit-limit-project-tokens",
        }
    )
    uses_tiktoken: bool = False
    truncates_prompts: bool = False
    """Whether a prompt longer than the context is cut without a word."""
    context_advice: str = "give the server a longer context, or choose a model that has one"


COMPATIBLE = Provider(name="compatible")

PROVIDERS = {
    provider.name: provider
    for provider in (
        Provider(
            name="openai",
            base_url="https://api.openai.com/v1",
            hosts=r"(\w+\.)?api\.openai\.com",
            models=r"gpt-\d|o\d|ft:gpt-|chatgpt-",
            paid=True,
            batch_price_factor=0.5,
            key_variable="OPENAI_API_KEY",
            cap_field="max_completion_tokens",
            breakpoint_models=r"gpt-(5\.[6-9]|[6-9])",
            token_charge=TokenCharge.LARGER_OF_PROMPT_AND_CAP,
            uses_tiktoken=True,
        ),
        Provider(
            name="azure",
            hosts=r"[\w-]+\.(openai|cognitiveservices|services\.ai)\.azure\.com",
            paid=True,
            batch_price_factor=0.5,
            key_variable="AZURE_OPENAI_API_KEY",
            key_header="api-key",
            key_prefix="",
            default_path="/openai/v1",
            cap_field="max_completion_tokens",
            token_charge=TokenCharge.PROMPT_AND_CAP,
            uses_tiktoken=True,
        ),
        Provider(
            name="anthropic",
            base_url="https://api.anthropic.com/v1",
            hosts=r"api\.anthropic\.com",
            models=r"claude-",
            paid=True,
            key_variable="ANTHROPIC_API_KEY",
            key_header="x-api-key",
            key_prefix="",
            headers={"anthropic-version": "2023-06-01"},
            protocol="anthropic",
            takes_seed=False,
            refused_keywords=frozenset(
                {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
                | {"minLength", "maxLength", "minItems", "maxItems", "uniqueItems"}
            ),
            limit_headers={
                "requests": "anthropic-ratelimit-requests-limit",
                "uncached_input": "anthropic-ratelimit-input-tokens-limit",
                "output": "anthropic-ratelimit-output-tokens-limit",
            },
        ),
        Provider(
            name="openrouter",
            base_url="https://openrouter.ai/api/v1",
            hosts=r"openrouter\.ai",
            paid=True,
            key_variable="OPENROUTER_API_KEY",
            default_path="/api/v1",
        ),
        Provider(
            name="deepseek",
            base_url="https://api.deepseek.com/v1",
            hosts=r"api\.deepseek\.com",
            models=r"deepseek-(chat|reasoner|v\d[\w.-]*)$",
            paid=True,
            key_variable="DEEPSEEK_API_KEY",
            takes_seed=False,
            reply_format="json_object",
        ),
        Provider(name="vllm", base_url="http://127.0.0.1:8000/v1", context_advice="raise --max-model-len"),
        Provider(
            name="llama.cpp",
            base_url="http://127.0.0.1:8080/v1",
            context_advice="raise llama-server's -c, which its slots share",
        ),
        Provider(
            name="ollama",
            base_url="http://127.0.0.1:11434/v1",
            hosts=r".*:11434",
            truncates_prompts=True,
            context_advice="raise OLLAMA_CONTEXT_LENGTH",
        ),
        COMPATIBLE,
    )
}
