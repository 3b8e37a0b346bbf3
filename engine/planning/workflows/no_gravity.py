"""`no-gravity`: `copb`, but the model picks each place from the nearest ones (the paper's 5.3)."""

from copb.intentions import WORK
from copb.llm.conversation import Conversation, Question
from copb.planning import replies
from copb.planning.diary import AT_HOME, BY_GRAVITY, Step
from copb.planning.surroundings import numbered
from copb.planning.workflows.planned_behaviour import PlannedBehaviour
from copb.planning.workflows.workflow import Day

CANDIDATES = 20


class NoGravity(PlannedBehaviour):
    picks_places = True

    def prepare(self) -> None:
        super().prepare()
        self._place = self.script.form("place", replies.choice(CANDIDATES))
        self._chosen = self.script.files.template("chosen.txt", "intention", "reason")

    def plan(self, day: Day) -> Conversation[list[Step]]:
        resident, diary = self.open(day)
        here, row = day.home, BY_GRAVITY
        while diary.is_open:
            moment = self.script.moment(resident, diary)
            decision = yield self.step.ask(diary, moment)
            intention, leaving, row = decision.intention, row, BY_GRAVITY
            if intention in AT_HOME:
                here = day.home
            elif intention == WORK:
                here = day.work
            elif nearby := self.surroundings.nearest(intention, here, CANDIDATES, leaving):
                chosen = self._chosen(
                    intention=self.script.names[intention], reason=replies.one_line(decision.reason)
                )
                listing = numbered([candidate.label for candidate in nearby])
                picked = nearby[(yield Question(self._place, f"{moment}\n{chosen}\n{listing}")) % len(nearby)]
                here, row = picked.point, picked.row
            diary.add(decision._replace(place=row))
        return diary.close()
