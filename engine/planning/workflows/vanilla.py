"""`vanilla`: the whole day and its places in one reply, from a list of those near home (V-LLM)."""

from copb.intentions import WORK
from copb.llm.conversation import Conversation, Question
from copb.planning.diary import AT_HOME, BY_GRAVITY, Decision, Step
from copb.planning.surroundings import Candidate, numbered
from copb.planning.workflows.single import DAY_TOKENS, MOST_STEPS, fill
from copb.planning.workflows.workflow import Day, Workflow

CANDIDATES_PER_INTENTION = 3


class Vanilla(Workflow):
    picks_places = True

    def prepare(self) -> None:
        self._outings = [code for code in range(len(self.script.names)) if code not in (*AT_HOME, WORK)]
        shape = self.script.shapes.steps(MOST_STEPS, places=CANDIDATES_PER_INTENTION * len(self._outings))
        self._day = self.script.form("day_with_places", shape, max_tokens=DAY_TOKENS)

    def plan(self, day: Day) -> Conversation[list[Step]]:
        resident, diary = self.open(day)
        nearby = [
            candidate
            for intention in self._outings
            for candidate in self.surroundings.nearest(intention, day.home, CANDIDATES_PER_INTENTION)
        ]
        listing = numbered([f"{self.script.names[each.intention]}: {each.label}" for each in nearby])
        decisions = yield Question(self._day, f"{self.script.moment(resident, diary)}\n{listing}")
        return fill(diary, (decision._replace(place=_row(decision, nearby)) for decision in decisions))


def _row(decision: Decision, nearby: list[Candidate]) -> int:
    """The picked place if it fits the intention, or else the nearest that does."""
    fitting = {at: each.row for at, each in enumerate(nearby) if each.intention == decision.intention}
    return fitting.get(decision.place, next(iter(fitting.values()), BY_GRAVITY))
