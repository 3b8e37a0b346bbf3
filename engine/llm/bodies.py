"""Builds request bodies. What a form's requests share is encoded and counted once."""

import re
import zlib
from typing import Any

import msgspec

from copb.llm.conversation import Form
from copb.llm.destination import Destination
from copb.llm.faults import Usage
from copb.llm.options import LlmOptions
from copb.llm.tokens import BYTES_PER_TOKEN, TokenCounter

_CHAT_TEMPLATE_TOKENS = 128
_AVERAGING = 0.05
_QUESTION_MARK = "\0question\0"

_encode = msgspec.json.Encoder().encode

Pieces = tuple[bytes, ...]
"""A body, to be joined as it is sent: thousands of requests in flight then share one copy of the prompt."""


class Template:
    """A form as one provider wants it, and what its replies have taught about its size."""

    def __init__(
        self, form: Form, options: LlmOptions, destination: Destination, count: TokenCounter
    ) -> None:
        self.form = form
        self.output_cap = form.max_tokens + options.most_reasoning_tokens
        self.is_answered = False
        """By this attempt at the run or an earlier one."""
        self._is_cap_tried = False
        provider, extra = destination.provider, options.request_fields or {}
        body = _shared_fields(form, options, destination) | dict(extra)
        body["messages"] = body.pop("messages")  # last, so that bodies share the longest prefix
        encoded = _encode({name: value for name, value in body.items() if value is not None})
        self._head, _, tail = encoded.rpartition(_encode(_QUESTION_MARK))
        self._tail = tail[:-1] + b',"%b":' % provider.cap_field.encode()
        self._takes_seed = provider.takes_seed and "seed" not in extra

        self.system_bytes = len(form.system.encode())
        self._most_shared_tokens = len(self._head) + _CHAT_TEMPLATE_TOKENS
        self._shared_tokens = count(form.system)
        self._cached_tokens = 0.0
        self._output_tokens = float(self.output_cap)
        self._replies = 0

    def body(self, question: bytes, seed: int, output_cap: int) -> Pieces:
        """`question` is JSON already."""
        end = b'%d,"seed":%d}' % (output_cap, seed) if self._takes_seed else b"%d}" % output_cap
        return self._head, question, self._tail, end

    def most_input_tokens(self, question: bytes) -> int:
        """A bound that holds for any tokenizer: none makes more than a token a byte."""
        return self._most_shared_tokens + len(question)

    def expected_usage(self, question: bytes) -> Usage:
        prompt = self._shared_tokens + len(question) / BYTES_PER_TOKEN
        return Usage(round(prompt), round(self._output_tokens), round(self._cached_tokens))

    def accept_cap(self, output_cap: int) -> None:
        """If the very first answer needed more room, the model thinks first and will always need it."""
        if not self._is_cap_tried:
            self.output_cap = output_cap
            self.is_answered = self._is_cap_tried = True

    def learn(self, question: bytes, usage: Usage) -> None:
        # A whole prompt is a bound on the part that all prompts share.
        if not self._replies or usage.input > self._most_shared_tokens:
            self._most_shared_tokens = usage.input
        self._replies += 1
        weight = max(1 / self._replies, _AVERAGING)
        self._shared_tokens += weight * (usage.input - len(question) / BYTES_PER_TOKEN - self._shared_tokens)
        self._cached_tokens += weight * (usage.cache_read - self._cached_tokens)
        self._output_tokens += weight * (usage.output - self._output_tokens)


def request_seed(run_seed: int, conversation_id: str, turn: int, variant: int) -> int:
    return zlib.crc32(f"{run_seed}/{conversation_id}/{turn}/{variant}".encode()) >> 1


def _shared_fields(form: Form, options: LlmOptions, destination: Destination) -> dict[str, Any]:
    provider = destination.provider
    reply_format = options.reply_format or provider.reply_format
    schema = _without(provider.refused_keywords, form.schema)
    system = form.system
    if reply_format != "json_schema":
        system += f"\n\nReply with one JSON object that fits this schema:\n{_encode(form.schema).decode()}"
    body: dict[str, Any] = {"model": destination.model, "temperature": options.temperature}
    question = {"role": "user", "content": _QUESTION_MARK}
    if provider.protocol == "anthropic":
        if reply_format == "json_schema":
            body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        cached_system = {"type": "text", "text": system, "cache_control": {"type": "ephemeral"}}
        return body | {"system": [cached_system], "messages": [question]}
    if reply_format == "json_schema":
        named_schema = {"name": form.name, "strict": True, "schema": schema}
        body["response_format"] = {"type": "json_schema", "json_schema": named_schema}
    elif reply_format == "json_object":
        body["response_format"] = {"type": "json_object"}
    if provider.breakpoint_models and re.match(provider.breakpoint_models, destination.model):
        # Left implicit, every question would be written to the cache at a surcharge and never read.
        body["prompt_cache_options"] = {"mode": "explicit"}
        marked = [{"type": "text", "text": system, "prompt_cache_breakpoint": {"mode": "explicit"}}]
        return body | {"messages": [{"role": "system", "content": marked}, question]}
    return body | {"messages": [{"role": "system", "content": system}, question]}


def _without(keywords: frozenset[str], schema: dict[str, Any]) -> dict[str, Any]:
    """Moves keywords that the provider refuses into the description, where the model still reads them."""
    kept = {name: value for name, value in schema.items() if name not in keywords}
    if moved := [f"{name}: {value}" for name, value in schema.items() if name in keywords]:
        kept["description"] = f"{schema.get('description', '')} ({', '.join(moved)})".lstrip()
    for name in kept.keys() & {"properties", "$defs"}:
        kept[name] = {key: _without(keywords, inner) for key, inner in kept[name].items()}
    if "anyOf" in kept:
        kept["anyOf"] = [_without(keywords, inner) for inner in kept["anyOf"]]
    if "items" in kept:
        kept["items"] = _without(keywords, kept["items"])
    return kept
