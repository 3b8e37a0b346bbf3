"""`cot`: free reasoning before each step, with none of the theory (the paper's COT+G)."""

from collections.abc import Sequence

from copb.llm.conversation import Form
from copb.planning.replies import PARAGRAPH_CHARS
from copb.planning.workflows.workflow import Stepwise


class ChainOfThought(Stepwise):
    def step_form(self, among: Sequence[int]) -> Form:
        shape = self.script.shapes.step(among, scored=False, reason_chars=PARAGRAPH_CHARS)
        return self.script.form("step_cot", shape)
