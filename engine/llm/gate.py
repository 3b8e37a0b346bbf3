"""Admits requests. One dispatcher waits on the limits; conversations wait on futures."""

import asyncio
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from time import monotonic

from copb.errors import RunStopped
from copb.llm.bodies import Template
from copb.llm.endpoints import Endpoint, least_busy
from copb.llm.faults import STRAINS, Cause, Fault, Usage
from copb.llm.journal import Sent
from copb.llm.ledger import Ledger
from copb.llm.pace import Pace
from copb.llm.request import Request
from copb.llm.window import Window

CARRY_ON = "Nothing is lost: the same command carries on."
_SCOUTING_S = 3.0


@dataclass(slots=True, eq=False)
class Ticket:
    """One admitted attempt."""

    sent: Sent
    template: Template
    endpoint: Endpoint
    sent_at: float
    output_cap: int
    expected: Usage | None
    """What the pace was charged, if there was one."""


_Waiter = tuple[Request, "asyncio.Future[Ticket | None]"]


class Gate:
    def __init__(self, endpoints: Sequence[Endpoint], ledger: Ledger, pace: Pace, window: Window) -> None:
        self.in_flight = 0
        self.stop_reason: str | None = None
        # Unless a given rate already eases the run in, a form's first request goes alone. It finds a wrong
        # key, learns the limits and the prompt's size, and fills the server's cache before thousands follow.
        self._sends_scouts = not pace.is_active
        self._scout: Ticket | None = None
        self.scouted: set[Template] = set()
        self._endpoints = endpoints
        self._ledger = ledger
        self._pace = pace
        self._window = window
        self._started: deque[_Waiter] = deque()
        self._unstarted: deque[_Waiter] = deque()
        self._changed = asyncio.Event()

    async def admit(self, request: Request) -> Ticket:
        queue = self._started if request.turn or request.attempts else self._unstarted
        if self.stop_reason is None and not (self._pace.is_active or self._started or queue):
            now = monotonic()
            if endpoint := self._room_for(request, now):
                return self._let_in(request, endpoint, now)
        if self.stop_reason is None:
            turn: asyncio.Future[Ticket | None] = asyncio.get_running_loop().create_future()
            queue.append((request, turn))
            self._changed.set()
            if ticket := await turn:
                return ticket
        raise RunStopped(self.stop_reason)

    def answered(self, ticket: Ticket, usage: Usage | None, headers: Mapping[str, str], now: float) -> None:
        """The server replied, whether or not the reply is of use."""
        ticket.endpoint.answered()
        self._window.answered(ticket.sent_at, now)
        was_paced = self._pace.is_active
        self._pace.learn(headers, now)
        if self._pace.is_active and not was_paced:  # the rate eases the run in from here
            self._window.open()
        if usage and ticket.expected:
            self._pace.settle(ticket.expected, usage, ticket.output_cap, now)
        elif usage and self._pace.is_active:  # sent before the limits were known
            self._pace.charge(usage, ticket.output_cap, now)

    def failed(self, ticket: Ticket, fault: Fault, now: float) -> None:
        ticket.endpoint.failed(fault, now)
        if fault.cause in STRAINS:
            self._window.strained(ticket.sent_at, now)
        if fault.cause is Cause.RATE_LIMITED:
            self._pace.refused(str(fault))
        elif fault.cause is Cause.NO_DESCRIPTORS:
            self._window.shrink_to(self.in_flight * 0.9, now)
        if all(endpoint.lost_because for endpoint in self._endpoints):
            self.stop(f"{ticket.endpoint.lost_because} {CARRY_ON}")

    def release(self, ticket: Ticket) -> None:
        self.in_flight -= 1
        ticket.endpoint.in_flight -= 1
        if ticket is self._scout:
            self._scout = None
        self.look_again()

    def look_again(self) -> None:
        if self._started or self._unstarted:
            self._changed.set()

    def stop(self, reason: str) -> RunStopped:
        """Admits nothing more. The first reason stands."""
        self.stop_reason = self.stop_reason or reason
        for queue in (self._started, self._unstarted):
            while queue:
                if not (turn := queue.popleft()[1]).done():
                    turn.set_result(None)
        return RunStopped(self.stop_reason)

    async def dispatch(self) -> None:
        while True:
            await self._changed.wait()
            self._changed.clear()
            self._pace.forget_idle_time()
            try:
                await self._admit_waiters()
            except RunStopped as stopped:
                self.stop(str(stopped))

    async def _admit_waiters(self) -> None:
        has_waited = False
        while queue := self._started or self._unstarted:
            (request, turn), now = queue[0], monotonic()
            endpoint = self._room_for(request, now)
            if endpoint is None:
                if not self.in_flight and not self._ledger.fits(request):
                    self.stop(self._ledger.cap_message(request))
                return
            if self._pace.is_active and not has_waited:
                await self._pace.wait(request.template.expected_usage(request.question), request.output_cap)
                has_waited = True  # anything may have changed meanwhile, so look again
                continue
            has_waited = False
            if not turn.cancelled():
                turn.set_result(self._let_in(request, endpoint, now))
            queue.popleft()

    def _room_for(self, request: Request, now: float) -> Endpoint | None:
        if self._scout and request.template not in self.scouted:
            if now - self._scout.sent_at < _SCOUTING_S:
                return None
            self.scouted.add(self._scout.template)
            self._scout = None
        if self.in_flight >= self._window.limit or not self._ledger.fits(request):
            return None
        return least_busy(self._endpoints, now, request.failed_at)

    def _let_in(self, request: Request, endpoint: Endpoint, now: float) -> Ticket:
        sent = self._ledger.reserve(request)
        expected = None
        if self._pace.is_active:
            expected = request.template.expected_usage(request.question)
            self._pace.charge(expected, request.output_cap, now)
        self.in_flight += 1
        request.attempts += 1
        endpoint.take(now)
        ticket = Ticket(sent, request.template, endpoint, now, request.output_cap, expected)
        if self._sends_scouts and request.template not in self.scouted:
            self._scout = ticket
        return ticket
