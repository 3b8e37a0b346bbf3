"""Spreads requests evenly under the limits a minute, as given or learned from reply headers."""

import asyncio
import math
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from time import monotonic

from asyncio_throttle import Throttler

from copb.llm.faults import Usage
from copb.llm.options import LlmOptions
from copb.llm.providers import Provider, TokenCharge

# The rest absorbs the difference between when a request leaves and when the server sees it.
_SHARE_USED = 0.99
_BURST_SHARE = 0.993
_CATCH_UP_S = 0.1
_RELEARN_S = 1.0


class _Allowance:
    """One limit: each charge puts off the next request, and no minute holds more than the limit."""

    def __init__(self, per_minute: float) -> None:
        self.per_minute = per_minute
        self.free_at = monotonic()
        self._last_minute: deque[tuple[float, float]] = deque()
        self._last_minute_total = 0.0

    def delay_s(self, amount: float, now: float) -> float:
        charges = self._last_minute
        while charges and charges[0][0] <= now:
            self._last_minute_total -= charges.popleft()[1]
        is_full = charges and self._last_minute_total + amount > self.per_minute
        return max(self.free_at, charges[0][0] if is_full else now) - now

    def charge(self, amount: float, now: float) -> None:
        self.free_at = max(self.free_at, now - _CATCH_UP_S) + 60 * amount / (self.per_minute * _SHARE_USED)
        self._last_minute.append((now + 60 / _BURST_SHARE, amount))
        self._last_minute_total += amount


class Pace:
    def __init__(self, options: LlmOptions, provider: Provider, shard_count: int) -> None:
        self._given = {"requests": options.rpm, "tokens": options.tpm}
        # One server's headers say nothing of what several allow together, so given limits stand.
        has_own_limits = len(options.base_urls) > 1 and any(self._given.values())
        self._limit_headers = {} if has_own_limits else provider.limit_headers
        self._token_charge = provider.token_charge
        self._shard_count = shard_count
        self._allowances: dict[str, _Allowance] = {}
        self._throttler: Throttler | None = None
        self._learn_at = 0.0
        self.is_active = False
        for unit, per_minute in self._given.items():
            if per_minute:
                self._set_limit(unit, per_minute)

    def learn(self, headers: Mapping[str, str], now: float) -> None:
        if now < self._learn_at:
            return
        for unit, header in self._limit_headers.items():
            with suppress(ValueError):
                if 0 < (per_minute := float(headers.get(header, 0))) < math.inf:
                    self._set_limit(unit, min(per_minute, self._given.get(unit) or math.inf))
        self._learn_at = now + _RELEARN_S if self.is_active or self._learn_at else now

    def refused(self, message: str) -> None:
        """A refusal over tokens while under the limit means that the server charges for the output cap."""
        if (
            "tokens" in self._allowances
            and self._token_charge is TokenCharge.USED
            and "token" in message.lower()
        ):
            self._token_charge = TokenCharge.PROMPT_AND_CAP

    def forget_idle_time(self) -> None:
        """Unused allowance is not saved up, because servers refuse bursts."""
        now = monotonic()
        for allowance in self._allowances.values():
            allowance.free_at = max(allowance.free_at, now)

    async def wait(self, expected: Usage, output_cap: int) -> None:
        """For the dispatcher alone: every waiter on a Throttler polls."""
        while (delay_s := self._delay_s(expected, output_cap)) > 0:
            await asyncio.sleep(min(max(delay_s, 0.001), _CATCH_UP_S))  # a refund may shorten the wait
        if self._throttler is not None:
            await self._throttler.acquire()

    def charge(self, expected: Usage, output_cap: int, now: float) -> None:
        for unit, allowance in self._allowances.items():
            allowance.charge(self._amount(unit, expected, output_cap), now)

    def settle(self, expected: Usage, used: Usage, output_cap: int, now: float) -> None:
        for unit, allowance in self._allowances.items():
            if error := self._amount(unit, used, output_cap) - self._amount(unit, expected, output_cap):
                allowance.charge(error, now)

    def _delay_s(self, expected: Usage, output_cap: int) -> float:
        now = monotonic()
        return max(
            allowance.delay_s(self._amount(unit, expected, output_cap), now)
            for unit, allowance in self._allowances.items()
        )

    def _amount(self, unit: str, usage: Usage, output_cap: int) -> int:
        match unit, self._token_charge:
            case "requests", _:
                return 1
            case "uncached_input", _:
                return usage.input - usage.cache_read
            case "output", _:
                return usage.output
            case _, TokenCharge.PROMPT_AND_CAP:
                return usage.input + output_cap
            case _, TokenCharge.LARGER_OF_PROMPT_AND_CAP:
                return max(usage.input + usage.output, output_cap)
        return usage.input + usage.output

    def _set_limit(self, unit: str, whole_run_per_minute: float) -> None:
        per_minute = whole_run_per_minute / self._shard_count
        if unit in self._allowances and self._allowances[unit].per_minute == per_minute:
            return
        self._allowances.setdefault(unit, _Allowance(per_minute)).per_minute = per_minute
        self.is_active = True
        if unit == "requests":
            # Catching up after a hiccup must not overfill a second, which some servers check.
            count = max(1, int(per_minute / 60))
            self._throttler = Throttler(count, 60 * count / per_minute / _BURST_SHARE, retry_interval=0.001)
