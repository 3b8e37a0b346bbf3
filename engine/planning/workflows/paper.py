"""`paper`: the literal chain of section 4.2, with a request for each of its questions."""

from copb.llm.conversation import Conversation, Question
from copb.planning import replies
from copb.planning.diary import Step
from copb.planning.workflows.workflow import Day, StepForms, Workflow


class Paper(Workflow):
    def prepare(self) -> None:
        script = self.script
        self._outlook = script.attitude(), script.routines()
        self._likelihood = script.form("likelihood", script.shapes.likelihood())
        self._decision = StepForms.of(lambda among: script.form("decision", script.shapes.intention(among)))
        self._duration = script.form("duration", replies.duration())
        self._feasible = script.files.template("feasible.txt", "likelihood")
        self._chosen = script.files.template("chosen.txt", "intention", "reason")

    def plan(self, day: Day) -> Conversation[list[Step]]:
        facts = dict(day.facts)
        for form in self._outlook:
            facts |= yield Question(form, self.script.resident(day.facts))
        resident, diary = self.open(day._replace(facts=facts))
        while diary.is_open:
            moment = self.script.moment(resident, diary)
            likelihood = yield Question(self._likelihood, moment)
            decision = yield self._decision.ask(diary, f"{moment}\n{self._feasible(likelihood=likelihood)}")
            chosen = self._chosen(
                intention=self.script.names[decision.intention], reason=replies.one_line(decision.reason)
            )
            minutes = yield Question(self._duration, f"{moment}\n{chosen}")
            diary.add(decision._replace(minutes=minutes))
        return diary.close()
