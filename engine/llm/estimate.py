"""Prices a forecast of requests before anything is spent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from copb.errors import InputError
from copb.llm.conversation import Form
from copb.llm.destination import Destination
from copb.llm.options import LlmOptions
from copb.llm.prices import FREE, find_price
from copb.llm.tokens import token_counter

_ASSUMED_REPLY_S = 3.0
_ASSUMED_CONCURRENCY = 64


class Forecast(NamedTuple):
    """How often a form will be asked, with a typical question and reply."""

    form: Form
    requests: float
    question: str
    reply: str


@dataclass(frozen=True)
class Estimate:
    requests: int
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    """None if the model's price is not known. No prompt caching is assumed."""
    most_reasoning_tokens: int
    """On top of the rest, since only the model knows how long it will think."""
    most_reasoning_usd: float
    seconds: float | None
    """None for batch files."""
    limited_by: str

    def __str__(self) -> str:
        if self.cost_usd is None:
            cost = "unknown cost (give --input-price and --output-price)"
        elif self.cost_usd:
            cost = f"cost {dollars(self.cost_usd)} before any cache discount"
        else:
            cost = "cost $0"
        if self.most_reasoning_tokens:
            extra = f" ({dollars(self.most_reasoning_usd)})" if self.most_reasoning_usd else ""
            cost += f", plus up to {self.most_reasoning_tokens:,} tokens of thinking{extra}"
        time = self.limited_by if self.seconds is None else f"{_duration(self.seconds)} {self.limited_by}"
        return (
            f"about {self.requests:,} requests, {self.input_tokens + self.output_tokens:,} tokens "
            f"({self.input_tokens:,} in, {self.output_tokens:,} out), {cost}, time {time}"
        )


def estimate(options: LlmOptions, forecasts: Sequence[Forecast], shard: tuple[int, int] = (0, 1)) -> Estimate:
    """`forecasts` are those of one shard, which has its share of the limits."""
    destination = Destination.of(options)
    count, price = token_counter(destination), find_price(options, destination)
    requests = sum(forecast.requests for forecast in forecasts)
    input_tokens = sum(f.requests * (count(f.form.system) + count(f.question)) for f in forecasts)
    # Paid providers bill a schema as text, while local servers turn it into a grammar.
    if destination.provider.paid or options.reply_format not in (None, "json_schema"):
        input_tokens += sum(
            f.requests * count(msgspec.json.encode(f.form.schema).decode()) for f in forecasts
        )
    output_tokens = sum(f.requests * count(f.reply) for f in forecasts)
    cost_usd = None if price is None else input_tokens * price.input + output_tokens * price.output
    reasoning_tokens = round(requests * options.most_reasoning_tokens)
    reasoning = reasoning_tokens, reasoning_tokens * (price or FREE).output
    time = _time(options, requests, input_tokens + output_tokens, shard[1])
    return Estimate(round(requests), round(input_tokens), round(output_tokens), cost_usd, *reasoning, *time)


def _time(options: LlmOptions, requests: float, tokens: float, shard_count: int) -> tuple[float | None, str]:
    """The seconds that the tightest limit allows, and that limit in words."""
    if options.batch is not None:
        return None, "one batch for each turn of the longest conversation"
    rates = (("--rpm", options.rpm, requests), ("--tpm", options.tpm, tokens))
    seconds_by_limit = {
        f"at {flag} {limit:,.10g}": 60 * amount * shard_count / limit
        for flag, limit, amount in rates
        if limit
    }
    if options.concurrency or not seconds_by_limit:
        concurrency = options.concurrency or _ASSUMED_CONCURRENCY
        assumption = f"if {concurrency:,} run at once and each takes {_ASSUMED_REPLY_S:g} s"
        seconds_by_limit[assumption] = requests * _ASSUMED_REPLY_S / concurrency
    limited_by = max(seconds_by_limit, key=seconds_by_limit.__getitem__)
    return seconds_by_limit[limited_by], limited_by


def require_cap(options: LlmOptions, estimated: Callable[[], object] | None = None) -> None:
    """Refuses to start a paid run that has no cap."""
    if options.max_cost is None and options.token_budget is None and Destination.of(options).paid:
        forecast = f" It would take {estimated()}." if estimated else ""
        raise InputError(
            f"{options.llm} is a paid model and the run has no cap, so nothing was sent.{forecast} "
            "Add --max-cost USD or --token-budget N."
        )


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 1 else f"${amount:.4f}"


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"
