"""Turns the prompt files into the forms and the wording that workflows ask with."""

from collections.abc import Mapping

from copb.intentions import Intentions
from copb.llm.conversation import Form
from copb.planning import replies
from copb.planning.diary import CLOCK, TRAVEL_MIN, Diary
from copb.planning.prompt_files import PromptFiles, without_examples

_ABSENT = "\0"
_RESIDENT_FIELDS = ("profile", "likes", "avoids", "routine", "today")
_SHORT_REPLY_TOKENS = 250
_TOKENS_PER_SCORE = 10


class Script:
    def __init__(self, files: PromptFiles, intentions: Intentions, *, examples: bool = True) -> None:
        self.names = intentions.names
        self.shapes = replies.IntentionShapes(self.names)
        self.files = files
        shared = files.template("shared.txt", "intentions", "travel_minutes", "examples")(
            intentions="\n".join(f"{each.name}: {each.description}" for each in intentions.all),
            travel_minutes=TRAVEL_MIN,
            examples=files.text("examples.txt") if examples else "",
        )
        self._shared = shared if examples else without_examples(shared)
        self._resident = files.template("resident.txt", *_RESIDENT_FIELDS)
        self._moment = files.template("moment.txt", "so_far", "now", "trips_left")

    def form(self, name: str, shape: replies.Shape, *, max_tokens: int | None = None) -> Form:
        """The question whose task is in NAME.txt. All forms open alike, so they share a cache."""
        system = f"{self._shared}\n\n{self.files.text(f'{name}.txt')}"
        max_tokens = max_tokens or _SHORT_REPLY_TOKENS + _TOKENS_PER_SCORE * len(self.names)
        return Form(name, system, shape.schema, shape.parse, max_tokens)

    def attitude(self) -> Form:
        return self.form("attitude", replies.phrases("likes", "avoids"))

    def routines(self) -> Form:
        return self.form("routines", replies.phrases("weekday", "weekend"))

    def resident(self, facts: Mapping[str, str]) -> str:
        """Who is planning. A line whose fact is not known is left out."""
        text = self._resident(**{field: facts.get(field) or _ABSENT for field in _RESIDENT_FIELDS})
        return "\n".join(line for line in text.split("\n") if _ABSENT not in line)

    def moment(self, resident: str, diary: Diary) -> str:
        """The resident, then where the day stands. What changes comes last, for the cache's sake."""
        now = self._moment(so_far=diary.so_far or "-", now=CLOCK[diary.now_min], trips_left=diary.trips_left)
        return f"{resident}\n{now}"
