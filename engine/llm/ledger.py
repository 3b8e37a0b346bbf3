"""Hard caps. The most a request can use is journalled as spent before it is sent, and settled after."""

import math
from dataclasses import asdict, dataclass

from copb.llm.estimate import dollars
from copb.llm.faults import REQUEST_FAULTS, Cause, Fault, Usage
from copb.llm.journal import Answered, Failed, Journal, Sent
from copb.llm.options import LlmOptions
from copb.llm.prices import Price
from copb.llm.request import Request

_OVERRUN_MARGIN = 2


@dataclass(slots=True)
class Totals:
    """Of the whole shard, earlier attempts included."""

    requests: int = 0
    answers: int = 0
    failed_requests: int = 0
    tokens: int = 0
    """What the cap counts: input, output and unconfirmed."""
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    unconfirmed_tokens: int = 0
    """The most that requests with no reported usage can have used."""
    cost_usd: float = 0.0
    unconfirmed_cost_usd: float = 0.0


class Ledger:
    def __init__(self, options: LlmOptions, price: Price, shard_count: int, journal: Journal) -> None:
        self._options = options
        self._price = price
        self._shard_count = shard_count
        self._journal = journal
        self._token_cap = (options.token_budget or math.inf) / shard_count
        self._cost_cap_usd = (options.max_cost or math.inf) / shard_count
        self._totals = Totals()
        self._next_request = 0
        self.overrun_tokens = 0
        """The longest reply that passed its reservation: some servers think on beyond a request's cap."""
        self.failed_earlier: set[str | None] = set()
        """The conversations that earlier attempts left with a bad reply or a rejection."""
        self.open_batch_requests: dict[str, Sent] = {}
        self.failed_batch_requests: dict[str, Cause] = {}
        self._load()

    def fits(self, request: Request) -> bool:
        (prompt, reply), totals = self._most_tokens(request), self._totals
        return (
            totals.tokens + prompt + reply <= self._token_cap
            and totals.cost_usd + self._price.at_most(prompt, reply) <= self._cost_cap_usd
        )

    def reserve(self, request: Request, batch_id: str | None = None, question_id: str | None = None) -> Sent:
        prompt, reply = self._most_tokens(request)
        usd = self._price.at_most(prompt, reply)
        sent = Sent(self._next_request, prompt, reply, usd, batch_id, question_id)
        self._journal.append(sent)
        self._count_sent(sent)
        return sent

    def answered(self, sent: Sent, request: Request, usage: Usage | None, reply: str) -> None:
        form_id = self._journal.form_id(request.template.form)
        usd = self._price.of(usage) if usage else sent.usd
        outcome = Answered(
            sent.request, usage, usd, request.conversation_id, request.turn, form_id, request.text, reply
        )
        self._journal.append(outcome)
        self._count_outcome(sent, outcome)
        if usage:
            request.template.learn(request.question, usage)

    def failed(self, sent: Sent, request: Request, fault: Fault) -> None:
        usd = self._price.of(fault.usage) if fault.usage else sent.usd
        outcome = Failed(sent.request, fault.usage, usd, fault.cause, request.conversation_id)
        self._journal.append(outcome)
        self._count_outcome(sent, outcome)

    def usage(self) -> dict[str, float]:
        return {name: round(amount, 9) + 0 for name, amount in asdict(self._totals).items()}

    def cap_message(self, request: Request) -> str:
        totals, options = self._totals, self._options
        if totals.tokens + sum(self._most_tokens(request)) > self._token_cap:
            cap, spent = f"--token-budget {options.token_budget:,}", f"{totals.tokens:,} tokens"
        else:
            cap, spent = f"--max-cost {options.max_cost:g}", dollars(totals.cost_usd)
        share = f"this shard's 1/{self._shard_count} of " if self._shard_count > 1 else ""
        return f"stopped at {spent}: one more request could pass {share}{cap}. Raise it to carry on."

    def _most_tokens(self, request: Request) -> tuple[int, int]:
        """In the prompt, and in the reply."""
        return request.most_input_tokens(), max(request.output_cap, _OVERRUN_MARGIN * self.overrun_tokens)

    def _load(self) -> None:
        unsettled: dict[int, Sent] = {}
        for record in self._journal.load():
            # An attempt that knew no price is priced now, so that a cap added later counts it.
            if isinstance(record, Sent):
                record.usd = record.usd or self._price.at_most(record.input_tokens, record.output_tokens)
                unsettled[record.request] = record
                self._count_sent(record)
                continue
            sent = unsettled.pop(record.request, None) or Sent(record.request, 0, 0)
            record.usd = record.usd or (self._price.of(record.usage) if record.usage else 0.0)
            self._count_outcome(sent, record)
            if isinstance(record, Answered):
                self.failed_earlier.discard(record.conversation)
                continue
            if record.cause in REQUEST_FAULTS:
                self.failed_earlier.add(record.conversation)
            if sent.batch_id:
                self.failed_batch_requests[sent.batch_id] = record.cause
        self.open_batch_requests = {sent.batch_id: sent for sent in unsettled.values() if sent.batch_id}

    def _count_sent(self, sent: Sent) -> None:
        totals = self._totals
        self._next_request = sent.request + 1
        totals.requests += 1
        totals.tokens += sent.input_tokens + sent.output_tokens
        totals.unconfirmed_tokens += sent.input_tokens + sent.output_tokens
        totals.cost_usd += sent.usd
        totals.unconfirmed_cost_usd += sent.usd

    def _count_outcome(self, sent: Sent, outcome: Answered | Failed) -> None:
        totals, usage = self._totals, outcome.usage
        if isinstance(outcome, Answered):
            totals.answers += 1
        else:
            totals.failed_requests += 1
        if usage is None:
            return
        if usage.output > sent.output_tokens:
            self.overrun_tokens = max(self.overrun_tokens, usage.output)
        reserved = sent.input_tokens + sent.output_tokens
        totals.tokens += usage.input + usage.output - reserved
        totals.input_tokens += usage.input
        totals.cached_tokens += usage.cache_read
        totals.output_tokens += usage.output
        totals.unconfirmed_tokens -= reserved
        totals.cost_usd += outcome.usd - sent.usd
        totals.unconfirmed_cost_usd -= sent.usd
