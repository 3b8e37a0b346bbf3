"""Reads what a server sent back: the text and usage of a reply, or the fault that it stands for."""

import math
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

import msgspec

from copb.llm.conversation import Form
from copb.llm.faults import NOT_BILLED, Cause, Fault, Usage

KEY_BLOT = "[key]"
_TRUNCATED = frozenset({"length", "max_tokens", "model_context_window_exceeded"})
_WITHHELD = frozenset({"content_filter", "refusal", "schema_enforcement_failed"})
# After these the model may still have run to the end.
_GATEWAY_STATUSES = frozenset({200, 408, 502, 504, 520, 524})
_EMPTY_ACCOUNT = re.compile(
    r"insufficient_quota|credit.balance|spend_limit|usage.limit|billing_(error|hard_limit|not_active)"
    r"|insufficient.(balance|credit|funds)"
)
_WRONG_MODEL_OR_KEY = re.compile(
    r"model_not_found|(invalid|unknown|valid) model|model\b[^\"]{0,80}not (exist|found)"
    r"|(invalid|incorrect).api.key|api.key.(invalid|not.valid|expired)"
)
_SHORT_CONTEXT = re.compile(r"context.(length|size|window)|prompt is too long|maximum model length")
_FENCED = re.compile(r"```(?:json)?\s*(\{.*?\})\s*```", re.DOTALL | re.IGNORECASE)
_UNREADABLE = (ValueError, RecursionError, msgspec.MsgspecError)
_NO_USAGE = msgspec.Raw(b"null")


class Reply(NamedTuple):
    text: str
    finish_reason: str | None
    usage: Usage | None


class _CacheDetails(msgspec.Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _ChatUsage(msgspec.Struct):
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int | None = None
    prompt_tokens_details: _CacheDetails | None = None
    prompt_cache_hit_tokens: int | None = None

    def counted(self) -> Usage:
        prompt = self.prompt_tokens
        # Some servers count reasoning in the total alone.
        output = max(self.completion_tokens, (self.total_tokens or 0) - prompt)
        cache = self.prompt_tokens_details or _NO_CACHE
        cache_read = cache.cached_tokens or self.prompt_cache_hit_tokens or 0
        return Usage(prompt, output, cache_read, cache.cache_write_tokens or 0)


class _Block(msgspec.Struct):
    text: str = ""


class _ChatMessage(msgspec.Struct):
    content: str | list[_Block] | None = None
    refusal: str | None = None


class _Choice(msgspec.Struct):
    message: _ChatMessage
    finish_reason: str | None = None


class _ChatCompletion(msgspec.Struct):
    choices: list[_Choice]
    usage: msgspec.Raw = _NO_USAGE

    def reply(self) -> Reply:
        choice = self.choices[0]
        content = choice.message.content or ""
        text = content if isinstance(content, str) else "".join(block.text for block in content)
        finish_reason = "refusal" if choice.message.refusal else choice.finish_reason
        return Reply(text, finish_reason, _usage_in(self.usage, _CHAT_USAGE))


class _MessageUsage(msgspec.Struct):
    input_tokens: int
    output_tokens: int
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None

    def counted(self) -> Usage:
        read, written = self.cache_read_input_tokens or 0, self.cache_creation_input_tokens or 0
        return Usage(self.input_tokens + read + written, self.output_tokens, read, written)


class _AnthropicMessage(msgspec.Struct):
    content: list[_Block]
    stop_reason: str | None = None
    usage: msgspec.Raw = _NO_USAGE

    def reply(self) -> Reply:
        text = "".join(block.text for block in self.content)
        return Reply(text, self.stop_reason, _usage_in(self.usage, _MESSAGE_USAGE))


_NO_CACHE = _CacheDetails()
_CHAT_USAGE = msgspec.json.Decoder(_ChatUsage, strict=False)
_MESSAGE_USAGE = msgspec.json.Decoder(_MessageUsage, strict=False)
_DECODERS: dict[str, msgspec.json.Decoder[Any]] = {
    "openai": msgspec.json.Decoder(_ChatCompletion),
    "anthropic": msgspec.json.Decoder(_AnthropicMessage),
}


def read_reply(
    protocol: str, status: int, headers: Mapping[str, str], body: bytes, keys: Sequence[str] = ()
) -> Reply:
    """Raises the Fault that anything but a completion stands for."""
    if status == 200:
        try:
            reply: Reply = _DECODERS[protocol].decode(body).reply()
            return reply
        except (*_UNREADABLE, IndexError):
            pass
    raise fault_of(status, headers, body.decode(errors="replace"), keys)


def read_answer(form: Form, reply: Reply) -> tuple[Any, str]:
    """The answer, and the JSON text that gave it."""
    if reply.finish_reason in _WITHHELD:
        raise Fault(Cause.UNUSABLE, f"the model withheld its reply ({reply.finish_reason})", reply.usage)
    try:
        return form.parse(reply.text), reply.text
    except _UNREADABLE:
        text = _unwrapped(reply.text)
    try:
        return form.parse(text), text
    except _UNREADABLE as error:
        if reply.finish_reason in _TRUNCATED:
            message = "the reply was cut off: raise --reasoning-tokens, or the server's context"
            raise Fault(Cause.TRUNCATED, message, reply.usage) from None
        message = f"the reply does not fit the {form.name} form: {_one_line(str(error))}"
        raise Fault(Cause.UNUSABLE, message, reply.usage) from None


def fault_of(status: int, headers: Mapping[str, str], text: str, keys: Sequence[str] = ()) -> Fault:
    message, inner_status = _error_in(text)
    wait_s = _retry_after_s(headers)
    cause = _cause(inner_status if status == 200 else status, text.lower(), wait_s)
    should_retry = headers.get("x-should-retry")
    if should_retry == "true" and cause is Cause.REJECTED:
        cause = Cause.SERVER_ERROR
    elif should_retry == "false" and cause is Cause.SERVER_ERROR:
        cause = Cause.REJECTED
    usage = None if status in _GATEWAY_STATUSES else NOT_BILLED
    return Fault(cause, f"HTTP {status}: {_one_line(blotted(message, keys)) or 'empty reply'}", usage, wait_s)


def blotted(text: str, keys: Sequence[str]) -> str:
    for key in filter(None, keys):
        text = text.replace(key, KEY_BLOT)
    return text


def _usage_in(raw: msgspec.Raw, decoder: msgspec.json.Decoder[Any]) -> Usage | None:
    """Read apart, so that odd figures cannot spoil a paid answer. None keeps the reservation as spent."""
    try:
        usage: Usage = decoder.decode(raw).counted()
    except _UNREADABLE:
        return None
    is_sound = min(usage) >= 0 and usage.input > 0 and usage.cache_read + usage.cache_write <= usage.input
    return usage if is_sound else None


def _cause(status: int, text: str, wait_s: float) -> Cause:
    if status == 402 and wait_s:  # OpenRouter, while requests in flight hold the credit
        return Cause.RATE_LIMITED
    if status == 403 and "moderation" in text:
        return Cause.REJECTED
    if status in (401, 402, 403, 404, 405, 407) or 300 <= status < 400 or _EMPTY_ACCOUNT.search(text):
        return Cause.DENIED
    if status == 429:
        return Cause.RATE_LIMITED
    if status in (503, 529):
        return Cause.OVERLOADED
    if _SHORT_CONTEXT.search(text):
        return Cause.CONTEXT_TOO_SHORT
    if 400 <= status < 500 and status not in (408, 409):
        return Cause.DENIED if _WRONG_MODEL_OR_KEY.search(text) else Cause.REJECTED
    return Cause.SERVER_ERROR


def _error_in(text: str) -> tuple[str, int]:
    """The server's own words, and the status that an error inside a 200 names."""
    try:
        error = msgspec.json.decode(text)
    except _UNREADABLE:
        return re.sub(r"<[^<>]*>", " ", text), 500
    if isinstance(error, dict):
        error = error.get("error", error)
    if not isinstance(error, dict):
        return str(error), 500
    code = error.get("code")
    return str(error.get("message", text)), code if isinstance(code, int) else 500


def _retry_after_s(headers: Mapping[str, str]) -> float:
    for name, unit_s in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with suppress(ValueError):
            if math.isfinite(wait_s := float(headers.get(name, "")) * unit_s):
                return max(wait_s, 0.0)
    with suppress(ValueError):
        return max(parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time(), 0.0)
    return 0.0


def _unwrapped(text: str) -> str:
    """The JSON object in a reply that also holds reasoning, a code fence or prose."""
    text = text.rpartition("</think>")[2].partition("<think>")[0]
    if fenced := _FENCED.search(text):
        return fenced[1]
    return text[text.find("{") : text.rfind("}") + 1] if "{" in text else text


def _one_line(text: str) -> str:
    return "".join(filter(str.isprintable, " ".join(text.split())[:300]))
