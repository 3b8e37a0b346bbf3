"""The options that choose a model and bound what it may spend."""

import json
import math
import os
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from copb.errors import InputError
from copb.llm.providers import PROVIDERS, REASONING_MODELS, REPLY_FORMATS
from copb.options import option

Completion = Callable[[dict[str, Any]], Awaitable[Any]]
"""Takes an OpenAI-format chat request. Returns the reply's text, or an OpenAI-format response."""

_POSITIVE = ("concurrency", "rpm", "tpm", "token_budget", "max_cost", "timeout")
_NOT_NEGATIVE = ("input_price", "output_price", "temperature", "reasoning_tokens")
_WHOLE = ("concurrency", "reasoning_tokens")
# Changing any of these would break the caps or the reading of replies.
_OWN_FIELDS = {"model", "messages", "system", "max_tokens", "max_completion_tokens", "n", "best_of", "stream"}
_SECRET_FIELD = re.compile(r'(api.?key|secret|password|authorization)":', re.IGNORECASE)
_DEFAULT_REASONING_TOKENS = 2048


@dataclass(frozen=True, kw_only=True)
class LlmOptions:
    llm: str | None = option(None, "plan days with this language model", metavar="MODEL", shapes_rows=True)
    base_url: str | Sequence[str] | None = option(
        None,
        "the model's server, such as http://127.0.0.1:8080/v1; repeat it to share the load",
        metavar="URL",
        repeatable=True,
    )
    provider: str | None = option(
        None, f"one of {', '.join(PROVIDERS)} (default: from the URL or model)", metavar="NAME"
    )
    api_key_env: str | None = option(
        None,
        "the environment variable that holds the key (default: the provider's own, or COPB_API_KEY)",
        metavar="NAME",
    )
    concurrency: int | None = option(
        None, "most requests in flight (default: as many as the server keeps up with)", metavar="N", parse=int
    )
    rpm: float | None = option(
        None, "requests a minute (default: as the server's headers say)", metavar="N", parse=float
    )
    tpm: float | None = option(
        None, "tokens a minute (default: as the server's headers say)", metavar="N", parse=float
    )
    token_budget: int | None = option(
        None, "stop before the run, with its earlier attempts, passes N tokens", metavar="N", parse=int
    )
    max_cost: float | None = option(
        None, "stop before the run, with its earlier attempts, costs more", metavar="USD", parse=float
    )
    input_price: float | None = option(
        None, "price of a million prompt tokens (default: the list price)", metavar="USD", parse=float
    )
    output_price: float | None = option(
        None, "price of a million reply tokens (default: the list price)", metavar="USD", parse=float
    )
    temperature: float | None = option(
        None, "sampling temperature (default: the server's)", metavar="T", parse=float, shapes_rows=True
    )
    reasoning_tokens: int | None = option(
        None,
        "tokens a reply may spend on thinking "
        f"(default: {_DEFAULT_REASONING_TOKENS} for known reasoning models, else 0)",
        metavar="N",
        parse=int,
    )
    reply_format: str | None = option(
        None, f"one of {', '.join(REPLY_FORMATS)} (default: the best the provider has)", metavar="NAME"
    )
    request_fields: Mapping[str, Any] | None = option(
        None,
        'more fields for every request, such as {"reasoning_effort": "low"}',
        metavar="JSON",
        parse=json.loads,
        shapes_rows=True,
    )
    timeout: float | None = option(
        None,
        "give up on a request after this long (default: follows the server's speed)",
        metavar="SECONDS",
        parse=float,
    )
    batch: str | os.PathLike[str] | None = option(
        None, "exchange batch files in this folder instead of calling a server", metavar="DIR"
    )
    complete: Completion | None = None

    @property
    def base_urls(self) -> tuple[str, ...]:
        is_many = isinstance(self.base_url, list | tuple | None)
        return tuple(map(str, self.base_url or ())) if is_many else (str(self.base_url),)

    @property
    def most_reasoning_tokens(self) -> int:
        if self.reasoning_tokens is not None:
            return self.reasoning_tokens
        return _DEFAULT_REASONING_TOKENS if re.match(REASONING_MODELS, self.llm or "", re.IGNORECASE) else 0

    def check_llm_options(self) -> None:
        if not self.llm:
            self._refuse_options_without_model()
            return
        for name in _POSITIVE + _NOT_NEGATIVE:
            _check_number(name, getattr(self, name))
        for name, known in (("provider", PROVIDERS), ("reply_format", REPLY_FORMATS)):
            if getattr(self, name) not in (None, *known):
                raise InputError(f"{_flag(name)} {getattr(self, name)}: choose from {', '.join(known)}")
        if (self.input_price is None) != (self.output_price is None):
            raise InputError("--input-price and --output-price must be given together")
        if self.request_fields is not None:
            object.__setattr__(self, "request_fields", _checked_fields(self.request_fields))
        if self.complete is not None and not callable(self.complete):
            raise InputError("complete= must be an async function")
        if self.complete is not None and (self.batch is not None or self.base_urls):
            raise InputError("complete= takes the place of base_url= and batch=; give only one of them")
        from copb.llm.destination import Destination  # which imports this module

        Destination.of(self)

    def _refuse_options_without_model(self) -> None:
        if self.llm is not None:
            raise InputError("--llm is empty: name a model")
        for field in fields(LlmOptions):
            if getattr(self, field.name) not in (None, (), []):
                raise InputError(f"{_flag(field.name)} needs --llm MODEL")


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _checked_fields(given: Any) -> dict[str, Any]:
    """As run.json will give them back, so that a resumed run finds them unchanged."""
    try:
        text = json.dumps({**given}, allow_nan=False)
    except (TypeError, ValueError):
        raise InputError('--request-fields must be a JSON object, such as {"top_p": 0.9}') from None
    if taken := sorted(_OWN_FIELDS.intersection(given)):
        raise InputError(f"--request-fields may not set {', '.join(taken)}")
    if _SECRET_FIELD.search(text):
        raise InputError("--request-fields is saved with the run, so it may hold no key: use --api-key-env")
    return dict(json.loads(text))


def _check_number(name: str, value: Any) -> None:
    if value is None:
        return
    is_number = isinstance(value, int if name in _WHOLE else int | float) and math.isfinite(value)
    if not is_number or value < 0 or (value == 0 and name in _POSITIVE):
        kind = "a whole number" if name in _WHOLE else "a number"
        bound = "above 0" if name in _POSITIVE else "of 0 or more"
        raise InputError(f"{_flag(name)} must be {kind} {bound}, not {value!r}")
