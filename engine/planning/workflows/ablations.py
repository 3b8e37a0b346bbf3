"""`copb` without one of the theory's three parts (the paper's D.2)."""

from collections.abc import Sequence

from copb.llm.conversation import Form
from copb.planning.workflows.planned_behaviour import PlannedBehaviour


class NoAttitude(PlannedBehaviour):
    def forms_for_persona(self) -> tuple[Form, ...]:
        return (self.script.routines(),)


class NoNorms(PlannedBehaviour):
    def forms_for_persona(self) -> tuple[Form, ...]:
        return (self.script.attitude(),)


class NoControl(PlannedBehaviour):
    def step_form(self, among: Sequence[int]) -> Form:
        return self.script.form("step_no_control", self.script.shapes.step(among, scored=False))
