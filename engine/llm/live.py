"""Gets answers from live servers: attempts, retries, and what to do when they run out."""

import asyncio
import math
import random
from collections import Counter
from time import monotonic
from typing import Any

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type

from copb.errors import CopbError, RunStopped
from copb.llm.destination import Destination
from copb.llm.endpoints import Endpoint
from copb.llm.faults import BAD_REPLIES, REJECTIONS, REQUEST_FAULTS, Cause, ConversationFailed, Fault
from copb.llm.gate import CARRY_ON, Gate, Ticket
from copb.llm.ledger import Ledger
from copb.llm.options import LlmOptions
from copb.llm.pace import Pace
from copb.llm.replies import Reply, read_answer
from copb.llm.request import Request
from copb.llm.stalls import StallWatch
from copb.llm.transports import FunctionTransport, HttpTransport, Transport
from copb.llm.window import Window

_MOST_FAILURES = 12
_MOST_REJECTIONS = 4
_MOST_DEFERRALS = 40
_DEFERRALS = frozenset({Cause.RATE_LIMITED, Cause.NO_DESCRIPTORS})
_FAILURES_BEFORE_VARYING = 8
_MOST_DOOMED_CONVERSATIONS = 50
_FIRST_BACKOFF_S = 0.25
_LONGEST_BACKOFF_S = 8.0
_LONGEST_LEEWAY = 8
_TICK_S = 0.05
_DRAIN_BOUNDS_S = (1.0, 10.0)
_MOST_BYTES_PER_TOKEN = 6


class LiveAsker:
    def __init__(
        self, options: LlmOptions, destination: Destination, ledger: Ledger, shard_count: int, ceiling: int
    ) -> None:
        transports: list[Transport] = [HttpTransport(url, destination, options) for url in destination.urls]
        if options.complete:
            transports = [FunctionTransport(options.complete)]
        self._endpoints = [Endpoint(transport) for transport in transports]
        self._provider = destination.provider
        self._ledger = ledger
        pace = Pace(options, destination.provider, shard_count)
        window = Window(ceiling, starts_open=options.concurrency is not None or pace.is_active)
        self._gate = Gate(self._endpoints, ledger, pace, window)
        self._stalls = StallWatch(options.timeout)
        self._last_answer_at = 0.0
        # Since the last usable answer: when a conversation first failed, and how many met the same end after.
        self._first_failure_at = math.inf
        self._doomed_conversations = 0
        self._jitter = random.Random()
        # Above zero, asking again with the same body has more often failed than mended a bad reply.
        self._futility = 0
        self._helpers = [asyncio.create_task(self._gate.dispatch()), asyncio.create_task(self._tick())]

    async def ask(self, request: Request) -> Any:
        try:
            try:
                return await self._attempt(request)
            except Fault as fault:
                return await self._retry(request, fault)
        except RunStopped as stopped:
            raise self._gate.stop(str(stopped)) from None

    async def drain(self) -> None:
        """Sends nothing more, and gives answers that are already paid for a moment to arrive."""
        self._gate.stop("the run was stopped")
        shortest_s, longest_s = _DRAIN_BOUNDS_S
        end = monotonic() + min(max(2 * self._stalls.slowest_s, shortest_s), longest_s)
        while self._gate.in_flight and monotonic() < end:
            await asyncio.sleep(0.01)

    async def close(self) -> None:
        for helper in self._helpers:
            helper.cancel()
        await asyncio.wait(self._helpers)
        for endpoint in self._endpoints:
            await endpoint.transport.close()

    def servers_left_out(self) -> list[str]:
        """Why each was given up, if others carried the run."""
        reasons = [endpoint.lost_because for endpoint in self._endpoints]
        return [] if all(reasons) else [reason for reason in reasons if reason]

    async def _attempt(self, request: Request) -> Any:
        ticket = await self._gate.admit(request)
        deadline = asyncio.Timeout(None)
        self._stalls.watched[deadline] = ticket.sent_at, min(request.attempts, _LONGEST_LEEWAY)
        try:
            try:
                async with deadline:
                    reply, headers = await ticket.endpoint.transport.send(request.body())
            except TimeoutError:
                raise Fault(Cause.STALLED, f"no answer in {monotonic() - ticket.sent_at:.0f} s") from None
            now = monotonic()
            self._stalls.answered(now - ticket.sent_at, now)
            self._gate.answered(ticket, reply.usage, headers, now)
            return self._accept(request, ticket, reply, now)
        except Fault as fault:
            request.failed_at += (ticket.endpoint,)
            self._ledger.failed(ticket.sent, request, fault)
            self._gate.failed(ticket, fault, monotonic())
            raise
        finally:
            del self._stalls.watched[deadline]
            self._gate.release(ticket)

    def _accept(self, request: Request, ticket: Ticket, reply: Reply, now: float) -> Any:
        template, usage = request.template, reply.usage
        if self._provider.truncates_prompts and usage:
            prompt_bytes = template.system_bytes + len(request.question)
            if usage.input * _MOST_BYTES_PER_TOKEN < prompt_bytes:
                message = f"the server read only {usage.input:,} tokens of a {prompt_bytes:,}-byte prompt"
                raise Fault(Cause.CONTEXT_TOO_SHORT, message, usage)
        answer, text = read_answer(template.form, reply)
        self._ledger.answered(ticket.sent, request, usage, text)
        template.accept_cap(request.output_cap)
        self._gate.scouted.add(template)
        self._last_answer_at, self._first_failure_at, self._doomed_conversations = now, math.inf, 0
        return answer

    async def _retry(self, request: Request, first: Fault) -> Any:
        """Entered only after a failure, which keeps tenacity's cost off the usual path."""
        causes: Counter[Cause] = Counter()
        failing_since = monotonic()

        def is_spent(state: RetryCallState) -> bool:
            causes[cause := _fault_in(state).cause] += 1
            deferrals = _count(causes, _DEFERRALS)
            self._vary_if_due(request, cause, causes)
            return (
                causes.total() - deferrals >= _MOST_FAILURES
                or deferrals >= _MOST_DEFERRALS
                or _count(causes, REJECTIONS) >= _MOST_REJECTIONS
            )

        retrying = AsyncRetrying(
            retry=retry_if_exception_type(Fault), stop=is_spent, wait=self._backoff_s, reraise=True
        )
        try:
            async for attempt in retrying:
                with attempt:
                    if not causes:
                        raise first
                    answer = await self._attempt(request)
        except Fault as last:
            raise self._verdict(request, last, failing_since) from None
        if not request.variant and _count(causes, BAD_REPLIES):
            self._futility -= 1
        return answer

    def _vary_if_due(self, request: Request, cause: Cause, causes: Counter[Cause]) -> None:
        """The body is kept while the fault may be chance or an outage, so that neither changes a row."""
        if cause in BAD_REPLIES:
            is_persistent = _count(causes, BAD_REPLIES) >= _FAILURES_BEFORE_VARYING
            if is_persistent and not request.variant:
                self._futility += 1
            if is_persistent or self._futility > 0:
                request.vary(was_truncated=cause is Cause.TRUNCATED)
        elif cause is Cause.SERVER_ERROR and causes[cause] >= _FAILURES_BEFORE_VARYING:
            request.vary(was_truncated=False)  # llama-server answers 500 when it cannot parse its own reply

    def _backoff_s(self, state: RetryCallState) -> float:
        fault = _fault_in(state)
        if fault.cause in REQUEST_FAULTS or self._gate.stop_reason or fault.cause is Cause.DENIED:
            return 0.0
        backoff_s = min(_FIRST_BACKOFF_S * 2.0 ** (state.attempt_number - 1), _LONGEST_BACKOFF_S)
        return fault.wait_s + backoff_s * self._jitter.uniform(0.5, 1.0)

    def _verdict(self, request: Request, last: Fault, failing_since: float) -> CopbError:
        """A fault of this conversation alone fails it; one that would strike all stops the run."""
        if last.cause is Cause.CONTEXT_TOO_SHORT:
            advice = self._provider.context_advice
            return RunStopped(f"the model's context is too short ({last}): {advice}. {CARRY_ON}")
        if last.cause in REQUEST_FAULTS:
            is_alone = self._fails_alone(request, failing_since)
        else:
            is_alone = self._last_answer_at > failing_since and last.cause not in _DEFERRALS
        what = f"no usable answer in {request.attempts} attempts: {last}"
        if is_alone:
            return ConversationFailed(f"conversation {request.conversation_id} got {what}")
        advice = " If the server takes no JSON schema, try --reply-format json_object."
        return RunStopped(f"{what}.{advice if 'format' in str(last) else ''} {CARRY_ON}")

    def _fails_alone(self, request: Request, failing_since: float) -> bool:
        """False if no question of this kind was ever answered, or if answers have ceased altogether."""
        # Otherwise the few that always fail would stop every attempt at the run.
        if request.conversation_id in self._ledger.failed_earlier:
            return True
        self._doomed_conversations += failing_since > self._first_failure_at
        self._first_failure_at = min(self._first_failure_at, monotonic())
        return request.template.is_answered and self._doomed_conversations < _MOST_DOOMED_CONVERSATIONS

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(_TICK_S)
            self._stalls.end_stalled(monotonic())
            self._gate.look_again()  # a rested server may be ready, or a scout overdue


def _fault_in(state: RetryCallState) -> Fault:
    fault = state.outcome.exception() if state.outcome else None
    assert isinstance(fault, Fault)
    return fault


def _count(causes: Counter[Cause], kinds: frozenset[Cause]) -> int:
    return sum(causes[cause] for cause in kinds)
