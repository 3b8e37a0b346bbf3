"""What tokens cost: the user's figures, or the list price that genai-prices ships."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from copb.errors import InputError
from copb.llm.destination import Destination
from copb.llm.faults import Usage
from copb.llm.options import LlmOptions
from copb.llm.providers import COMPATIBLE

_TIERS_WITHIN_LIST_PRICE = (None, "auto", "default", "flex", "standard_only")


@dataclass(frozen=True)
class Price:
    """US dollars a token."""

    input: float
    output: float
    cache_read: float
    cache_write: float

    def of(self, usage: Usage) -> float:
        fresh = usage.input - usage.cache_read - usage.cache_write
        cached = usage.cache_read * self.cache_read + usage.cache_write * self.cache_write
        return fresh * self.input + cached + usage.output * self.output

    def at_most(self, input_tokens: float, output_tokens: float) -> float:
        return input_tokens * max(self.input, self.cache_write) + output_tokens * self.output


FREE = Price(0.0, 0.0, 0.0, 0.0)


def find_price(options: LlmOptions, destination: Destination) -> Price | None:
    """None for a paid model whose price is not known."""
    if options.input_price is not None and options.output_price is not None:
        prompt = options.input_price / 1e6
        return Price(prompt, options.output_price / 1e6, prompt, prompt)
    if not destination.paid and options.max_cost is None:
        return FREE
    factor = destination.provider.batch_price_factor if options.batch is not None else 1.0
    is_at_list_price = (options.request_fields or {}).get("service_tier") in _TIERS_WITHIN_LIST_PRICE
    price = _list_price(destination, factor) if is_at_list_price else None
    if price is None and options.max_cost is not None:
        raise InputError(
            f"--max-cost needs the price of {destination.model}, which is not listed for these settings: "
            "give --input-price and --output-price, or use --token-budget"
        )
    return price


def _list_price(destination: Destination, factor: float) -> Price | None:
    """The highest of the coming day, since some providers charge by the time of day."""
    import genai_prices

    nothing = genai_prices.Usage(input_tokens=0, output_tokens=0)
    provider = destination.provider
    try:
        if provider.paid:
            found = genai_prices.calc_price(nothing, destination.model, provider_id=provider.name)
        else:
            is_reseller = provider is COMPATIBLE and destination.paid
            url = destination.urls[0].geturl() if is_reseller else None
            found = genai_prices.calc_price(nothing, destination.model, provider_api_url=url)
    except LookupError:
        return None
    hourly = [found.model.get_prices(datetime.now(UTC) + timedelta(hours=hour)) for hour in range(24)]

    def per_token(name: str) -> float:
        rates = (getattr(prices, name) or 0 for prices in hourly)
        return max(float(getattr(rate, "base", rate)) for rate in rates) * factor / 1e6

    prompt, reply = per_token("input_mtok"), per_token("output_mtok")
    if not prompt and not reply:
        return None
    return Price(
        prompt, reply, per_token("cache_read_mtok") or prompt, per_token("cache_write_mtok") or prompt
    )
