"""What every workflow is given, and what it must provide."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar, NamedTuple

from copb.llm.conversation import Conversation, Form, Question
from copb.planning.diary import AT_HOME, Diary, Step
from copb.planning.script import Script
from copb.planning.surroundings import Point, Surroundings


class Day(NamedTuple):
    """One plan to be made."""

    facts: Mapping[str, str]
    """The persona's `profile`, and its answers to the workflow's persona forms."""
    kind: str
    """Either "weekday" or "weekend"."""
    today: str
    cap: int
    home: Point = (0.0, 0.0)
    """Set only for workflows that pick places, as is `work`."""
    work: Point = (0.0, 0.0)


class StepForms(NamedTuple):
    """One question in two forms, because a day must open at home."""

    opening: Form
    later: Form

    @classmethod
    def of(cls, form_among: Callable[[Sequence[int]], Form]) -> "StepForms":
        return cls(form_among(AT_HOME), form_among(()))

    def ask(self, diary: Diary, text: str) -> Question:
        return Question(self.later if diary.steps else self.opening, text)


class Workflow(ABC):
    picks_places: ClassVar[bool] = False
    """Such a plan is tied to one home, so it cannot be reused."""

    def __init__(self, script: Script, surroundings: Surroundings) -> None:
        self.script = script
        self.surroundings = surroundings
        self.persona_forms = self.forms_for_persona()
        self.prepare()

    def forms_for_persona(self) -> tuple[Form, ...]:
        """Questions asked once for each persona. Their answers join `Day.facts`."""
        return ()

    @abstractmethod
    def prepare(self) -> None:
        """Builds the forms that `plan` asks with."""

    @abstractmethod
    def plan(self, day: Day) -> Conversation[list[Step]]: ...

    def open(self, day: Day) -> tuple[str, Diary]:
        """The text that introduces the resident, and an empty diary."""
        facts = {**day.facts, "today": day.today, "routine": day.facts.get(day.kind, "")}
        return self.script.resident(facts), Diary(self.script.names, day.cap)


class Stepwise(Workflow):
    """Asks one question for each step."""

    def prepare(self) -> None:
        self.step = StepForms.of(self.step_form)

    @abstractmethod
    def step_form(self, among: Sequence[int]) -> Form: ...

    def plan(self, day: Day) -> Conversation[list[Step]]:
        resident, diary = self.open(day)
        while diary.is_open:
            diary.add((yield self.step.ask(diary, self.script.moment(resident, diary))))
        return diary.close()
