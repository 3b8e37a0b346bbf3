"""Shares requests among servers, rests one that keeps failing, and says when all are lost."""

import math
from collections.abc import Sequence

from copb.llm.faults import OUTAGES, Cause, Fault
from copb.llm.transports import Transport

_FAILURES_BEFORE_REST = 3
_FIRST_REST_S = 0.125
_LONGEST_REST_S = 4.0
_LONGEST_RETRY_AFTER_S = 600.0
# How long a server may do nothing but fail. One that never answered is likely set up wrongly.
_PATIENCE_S = 90.0
_FIRST_PATIENCE_S = 15.0
_FIRST_CONNECT_PATIENCE_S = 3.0


class Endpoint:
    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self.in_flight = 0
        self.lost_because: str | None = None
        self._has_answered = False
        self._failures = 0
        self._failing_since = 0.0
        self._rest_s = 0.0
        self._rests_until = 0.0
        self._paused_until = 0.0

    def is_ready(self, now: float) -> bool:
        return now >= self._rests_until and now >= self._paused_until

    def take(self, now: float) -> None:
        self.in_flight += 1
        if self._rest_s:  # a failing server gets one trial request a rest
            self._rest_s = min(2 * self._rest_s, _LONGEST_REST_S)
            self._rests_until = now + self._rest_s

    def answered(self) -> None:
        self._has_answered = True
        if self._failures:
            self._failures = 0
            self._rest_s = self._rests_until = 0.0
            self.lost_because = None

    def failed(self, fault: Fault, now: float) -> None:
        name = self.transport.name
        if self._paused_until == math.inf:  # dropped for good, whatever its last requests bring
            return
        if fault.cause is Cause.DENIED:
            self._drop(f"{name} refused the run ({fault}). {self.transport.advice_if_denied}")
        elif fault.wait_s > _LONGEST_RETRY_AFTER_S:
            self._drop(f"{name} asks for a wait of {fault.wait_s / 60:,.0f} minutes ({fault}).")
        elif fault.cause in OUTAGES:
            if not self._failures:
                self._failing_since = now
            self._failures += 1
            if self._failures >= _FAILURES_BEFORE_REST:
                self._rest(fault, now)

    def _rest(self, fault: Fault, now: float) -> None:
        if not self._rest_s:
            self._rest_s = _FIRST_REST_S
            self._rests_until = now + self._rest_s
        self._paused_until = max(self._paused_until, now + fault.wait_s)
        if now - self._failing_since > self._patience_s(fault.cause) + fault.wait_s:
            self.lost_because = f"{self.transport.name} keeps failing: {fault}."

    def _patience_s(self, cause: Cause) -> float:
        if self._has_answered or cause is Cause.RATE_LIMITED:
            return _PATIENCE_S
        return _FIRST_CONNECT_PATIENCE_S if cause is Cause.UNREACHABLE else _FIRST_PATIENCE_S

    def _drop(self, reason: str) -> None:
        self._paused_until = math.inf
        self._failures = 0  # so that a late answer does not bring it back
        self.lost_because = reason


def least_busy(endpoints: Sequence[Endpoint], now: float, failed_at: Sequence[Endpoint]) -> Endpoint | None:
    """A retry goes elsewhere if it can, since a server that fails fast always looks the least busy."""
    if failed_at:
        ready = (endpoint for endpoint in endpoints if endpoint.is_ready(now))
        return min(ready, key=lambda endpoint: (failed_at.count(endpoint), endpoint.in_flight), default=None)
    best = None
    for endpoint in endpoints:
        if (best is None or endpoint.in_flight < best.in_flight) and endpoint.is_ready(now):
            best = endpoint
    return best
