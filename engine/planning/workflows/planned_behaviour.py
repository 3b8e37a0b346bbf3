"""`copb`: attitude and routines once for each persona, then likelihood, decision and time in one reply."""

from collections.abc import Sequence

from copb.llm.conversation import Form
from copb.planning.workflows.workflow import Stepwise


class PlannedBehaviour(Stepwise):
    def forms_for_persona(self) -> tuple[Form, ...]:
        return self.script.attitude(), self.script.routines()

    def step_form(self, among: Sequence[int]) -> Form:
        return self.script.form("step", self.script.shapes.step(among, scored=True))
