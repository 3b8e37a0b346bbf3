"""One question on its way to an answer, through however many attempts."""

import msgspec

from copb.llm.bodies import Pieces, Template, request_seed
from copb.llm.endpoints import Endpoint

_CAP_GROWTH = 4
_MOST_CAP_GROWTH = 16


class Request:
    __slots__ = (
        "_run_seed",
        "attempts",
        "conversation_id",
        "failed_at",
        "output_cap",
        "question",
        "template",
        "text",
        "turn",
        "variant",
    )

    def __init__(self, template: Template, text: str, conversation_id: str, turn: int, run_seed: int) -> None:
        self.template = template
        self.text = text
        self.question = msgspec.json.encode(text)
        self.conversation_id = conversation_id
        self.turn = turn
        self.output_cap = template.output_cap
        self.attempts = 0
        self.failed_at: tuple[Endpoint, ...] = ()
        self.variant = 0
        self._run_seed = run_seed

    def body(self) -> Pieces:
        seed = request_seed(self._run_seed, self.conversation_id, self.turn, self.variant)
        return self.template.body(self.question, seed, self.output_cap)

    def most_input_tokens(self) -> int:
        return self.template.most_input_tokens(self.question)

    def vary(self, *, was_truncated: bool) -> None:
        """Changes the body, for a server that would give the same bad reply to the same one."""
        self.variant += 1
        if was_truncated:
            most = max(self.template.form.max_tokens * _MOST_CAP_GROWTH, self.output_cap)
            self.output_cap = min(self.output_cap * _CAP_GROWTH, most)
