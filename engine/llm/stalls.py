"""Ends requests that take too long, with one watcher in place of a timer a request."""

import asyncio

_BEFORE_ANY_ANSWER_S = 300.0
_SHORTEST_S = 30.0
_TIMES_SLOWEST = 4.0
_MEMORY_S = 600.0


class StallWatch:
    """The time allowed follows the slowest recent answer, so a server that works through a long queue
    keeps its requests while one that has dropped a request is found out soon."""

    def __init__(self, fixed_s: float | None) -> None:
        self.watched: dict[asyncio.Timeout, tuple[float, int]] = {}
        """When each request was sent, oldest first, and how many times its usual time it may take."""
        self.slowest_s = 0.0
        self._slowest_at = 0.0
        self._fixed_s = fixed_s

    def answered(self, latency_s: float, now: float) -> None:
        if latency_s > self.slowest_s:
            self.slowest_s, self._slowest_at = latency_s, now
        elif now - self._slowest_at > _MEMORY_S:
            self.slowest_s, self._slowest_at = max(latency_s, self.slowest_s / 2), now

    def longest_wait_s(self, now: float) -> float:
        return next((now - sent_at for sent_at, _ in self.watched.values()), 0.0)

    def end_stalled(self, now: float) -> None:
        learned_s = (
            max(_SHORTEST_S, _TIMES_SLOWEST * self.slowest_s) if self.slowest_s else _BEFORE_ANY_ANSWER_S
        )
        allowed_s = self._fixed_s or learned_s
        for deadline, (sent_at, leeway) in self.watched.items():
            if now - sent_at <= allowed_s:
                return
            if (self._fixed_s or now - sent_at > allowed_s * leeway) and deadline.when() is None:
                deadline.reschedule(0)
