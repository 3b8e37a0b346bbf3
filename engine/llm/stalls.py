"""Ends requests that take too long, with one watcher in place of a timer a request."""

import asyncio

# A cold prompt cache can make a request this many times slower than any so far, within these bounds.
_COLD_FACTOR = 30.0
_SHORTEST_S = 20.0
_LONGEST_S = 300.0
# In a long queue there is no upper bound.
_QUEUE_FACTOR = 4.0
_MEMORY_S = 600.0
_BLOCKED_LOOP_S = 1.0


class StallWatch:
    """The time allowed follows the slowest recent answer, so a server that works through a long queue
    keeps its requests while one that has dropped a request is found out soon."""

    def __init__(self, fixed_s: float | None) -> None:
        self.watched: dict[asyncio.Timeout, tuple[float, int]] = {}
        """When each request was sent, oldest first, and how many times the usual time it may take."""
        self.slowest_s = 0.0
        self._slowest_at = 0.0
        self._looked_at = 0.0
        self._fixed_s = fixed_s

    def answered(self, latency_s: float, now: float) -> None:
        if latency_s > self.slowest_s:
            self.slowest_s, self._slowest_at = latency_s, now
        elif now - self._slowest_at > _MEMORY_S:
            self.slowest_s, self._slowest_at = max(latency_s, self.slowest_s / 2), now

    def allowed_s(self) -> float:
        cold_s = (
            min(max(_COLD_FACTOR * self.slowest_s, _SHORTEST_S), _LONGEST_S) if self.slowest_s else _LONGEST_S
        )
        return self._fixed_s or max(cold_s, _QUEUE_FACTOR * self.slowest_s)

    def end_stalled(self, now: float) -> None:
        was_blocked, self._looked_at = now - self._looked_at > _BLOCKED_LOOP_S, now
        if was_blocked:  # answers may be waiting unread
            return
        allowed_s = self.allowed_s()
        for deadline, (sent_at, leeway) in self.watched.items():
            if now - sent_at <= allowed_s:
                return
            if (self._fixed_s or now - sent_at > allowed_s * leeway) and deadline.when() is None:
                deadline.reschedule(0)
