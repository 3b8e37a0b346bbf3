"""`tot`: at each step the model proposes branches, then judges them (the paper's TOT+G)."""

from copb.llm.conversation import Conversation, Question
from copb.planning import replies
from copb.planning.diary import Step
from copb.planning.surroundings import numbered
from copb.planning.workflows.workflow import Day, StepForms, Workflow

BRANCHES = 3
_BRANCHES_TOKENS = 500


class TreeOfThoughts(Workflow):
    def prepare(self) -> None:
        script = self.script
        self._branches = StepForms.of(
            lambda among: script.form(
                "branches", script.shapes.steps(BRANCHES, among, reasons=True), max_tokens=_BRANCHES_TOKENS
            )
        )
        self._verdict = script.form("verdict", replies.choice(BRANCHES, replies.PARAGRAPH_CHARS))

    def plan(self, day: Day) -> Conversation[list[Step]]:
        resident, diary = self.open(day)
        while diary.is_open:
            moment = self.script.moment(resident, diary)
            branches = yield self._branches.ask(diary, moment)
            labels = [
                f"{self.script.names[branch.intention]} {branch.minutes} ({replies.one_line(branch.reason)})"
                for branch in branches
            ]
            best = yield Question(self._verdict, f"{moment}\n{numbered(labels)}")
            diary.add(branches[best % len(branches)])
        return diary.close()
