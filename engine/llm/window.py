"""How many requests may be in flight: fewer under refusals or a growing queue, more once they pass.

The limit changes once a round. A round is judged only by requests sent during it, so that one
overload is not punished twice.
"""

import math

_FIRST_LIMIT = 4
_ROUND_SIZES = (4, 64)
_TOLERATED_STRAIN = 0.1
_MILDEST_CUT = 0.7
# Were a mild strain due to load, cutting the limit this many times over would end it.
_MILD_STRAIN = 0.4
_TELLING_CUT = 3
_BACKGROUND_REQUESTS = 200
_FIRST_REGROWTH = 0.04
# Batching servers slow down as they gain throughput, so only a large rise is taken for a queue.
_QUEUE_FACTOR = 4.0
_QUEUE_FLOOR_S = 2.0


class Window:
    def __init__(self, ceiling: int, *, starts_open: bool) -> None:
        self.limit = ceiling if starts_open else min(_FIRST_LIMIT, ceiling)
        self._ceiling = ceiling
        self._growth = 1.0
        self._unqueued_s = math.inf
        self._hoped_for_s = math.inf
        self._background = 0.0
        """The share of requests that fail whatever the load."""
        self._mild_strain_limit = 0
        self._start_round(0.0)

    def answered(self, sent_at: float, now: float) -> None:
        if sent_at >= self._round_start:
            self._answers += 1
            self._waited_s += now - sent_at
            self._judge_if_complete(now)

    def strained(self, sent_at: float, now: float) -> None:
        if sent_at >= self._round_start:
            self._strains += 1
            self._judge_if_complete(now)

    def open(self) -> None:
        self.limit = self._ceiling

    def shrink_to(self, limit: float, now: float) -> None:
        self.limit = max(1, min(self.limit, int(limit)))
        self._growth = _FIRST_REGROWTH
        self._start_round(now)

    def _start_round(self, now: float) -> None:
        self._round_start = now
        self._round_size = min(max(self.limit, _ROUND_SIZES[0]), _ROUND_SIZES[1])
        self._answers = self._strains = 0
        self._waited_s = 0.0

    def _judge_if_complete(self, now: float) -> None:
        if self._answers + self._strains < self._round_size:
            return
        strain = self._strains / self._round_size
        if self._is_overloaded(strain):
            self.shrink_to(self.limit * max(1 - strain, _MILDEST_CUT), now)
            return
        latency_s = self._waited_s / self._answers
        # If the last cut did not shorten the wait, there was no queue: the server is just slower now.
        self._unqueued_s = latency_s if latency_s > self._hoped_for_s else min(self._unqueued_s, latency_s)
        self._hoped_for_s = math.inf
        tolerated_s = max(self._unqueued_s * _QUEUE_FACTOR, self._unqueued_s + _QUEUE_FLOOR_S)
        if latency_s > tolerated_s:
            cut = min(tolerated_s / latency_s, _MILDEST_CUT)
            self._hoped_for_s = latency_s * math.sqrt(cut)
            self.shrink_to(self.limit * cut, now)
        else:
            self.limit = min(self.limit + math.ceil(self.limit * self._growth), self._ceiling)
            self._growth = min(2 * self._growth, 1.0)
            self._start_round(now)

    def _is_overloaded(self, strain: float) -> bool:
        chance = 2 * math.sqrt(self._background / self._round_size)
        is_strained = not self._answers or strain > self._background + max(_TOLERATED_STRAIN, chance)
        if not is_strained:
            if self._background:
                weight = self._round_size / _BACKGROUND_REQUESTS
                self._background += weight * (min(strain, _MILD_STRAIN) - self._background)
            self._mild_strain_limit = 0
        elif strain < _MILD_STRAIN:
            self._mild_strain_limit = self._mild_strain_limit or self.limit
            if self.limit * _TELLING_CUT <= self._mild_strain_limit:
                self._background, self._mild_strain_limit, is_strained = strain, 0, False
        return is_strained
