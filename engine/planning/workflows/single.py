"""`single`: the whole day in one reply (the paper's ST+G)."""

from collections.abc import Iterable

from copb.llm.conversation import Conversation, Question
from copb.planning.diary import Decision, Diary, Step
from copb.planning.workflows.workflow import Day, Workflow

MOST_STEPS = 16
DAY_TOKENS = 600


def fill(diary: Diary, decisions: Iterable[Decision]) -> list[Step]:
    for decision in decisions:
        if diary.is_open:
            diary.add(decision)
    return diary.close()


class Single(Workflow):
    def prepare(self) -> None:
        self._day = self.script.form("day", self.script.shapes.steps(MOST_STEPS), max_tokens=DAY_TOKENS)

    def plan(self, day: Day) -> Conversation[list[Step]]:
        resident, diary = self.open(day)
        return fill(diary, (yield Question(self._day, self.script.moment(resident, diary))))
