"""One day as it is planned step by step. Whatever the model decides, the day stays within bounds."""

from collections.abc import Sequence
from typing import NamedTuple

from copb.intentions import HOME, SLEEP, WORK

DAY_MIN = 1440
TRAVEL_MIN = 20
SHORTEST_STEP_MIN = 5
EARLIEST_BEDTIME_MIN = 19 * 60
LATEST_DEPARTURE_MIN = DAY_MIN - TRAVEL_MIN - 2 * SHORTEST_STEP_MIN
STEPS_OF_A_HOME_DAY = 3
"""Sleep, time at home and sleep again. Each further step takes a trip."""
AT_HOME = (SLEEP, HOME)
BY_GRAVITY = -1
CLOCK = tuple(f"{minute // 60:02}:{minute % 60:02}" for minute in range(DAY_MIN + 1))


class Decision(NamedTuple):
    intention: int
    minutes: int
    reason: str
    place: int = BY_GRAVITY


class Step(NamedTuple):
    intention: int
    start_min: int
    end_min: int
    reason: str | None = None
    """None for a step that the engine added."""
    place: int = BY_GRAVITY


class Diary:
    """Takes decisions while `is_open`; `close` then gives at most `cap` steps that end at home."""

    def __init__(self, names: Sequence[str], cap: int) -> None:
        self._names = names
        self._decisions_left = max(cap, STEPS_OF_A_HOME_DAY) - 1
        self.trips_left = max(cap - STEPS_OF_A_HOME_DAY, 0)
        self.steps: list[Step] = []
        self.now_min = 0
        self.so_far = ""

    @property
    def is_open(self) -> bool:
        has_time = self.now_min + TRAVEL_MIN + SHORTEST_STEP_MIN <= LATEST_DEPARTURE_MIN
        return has_time and self._decisions_left > 0

    def add(self, decision: Decision) -> None:
        intention, minutes, reason, place = decision
        if not self.steps and intention not in AT_HOME:
            self.add(Decision(HOME, SHORTEST_STEP_MIN, reason))
        self._decisions_left -= 1
        previous = self.steps[-1].intention if self.steps else HOME
        stays_put = intention in AT_HOME if previous in AT_HOME else intention == previous == WORK
        start_min = self.now_min
        if not stays_put:
            start_min += TRAVEL_MIN
            self.trips_left = max(self.trips_left - 1, 0)
        if intention == SLEEP and start_min >= EARLIEST_BEDTIME_MIN:
            minutes = DAY_MIN
        self.now_min = min(start_min + minutes, DAY_MIN if intention in AT_HOME else LATEST_DEPARTURE_MIN)
        entry = f"{self._names[intention]} to {CLOCK[self.now_min]}"
        self.so_far = f"{self.so_far}, {entry}" if self.steps else entry
        if self.steps and stays_put and intention == previous:
            self.steps[-1] = self.steps[-1]._replace(end_min=self.now_min)
        else:
            self.steps.append(Step(intention, start_min, self.now_min, reason, place))

    def close(self) -> list[Step]:
        *earlier, last = self.steps or [Step(SLEEP, 0, DAY_MIN)]
        if last.intention not in AT_HOME:
            back_min = last.end_min + TRAVEL_MIN
            closing = SLEEP if back_min >= EARLIEST_BEDTIME_MIN else HOME
            return [*earlier, last, Step(closing, back_min, DAY_MIN)]
        if last.intention == SLEEP and last.end_min < EARLIEST_BEDTIME_MIN:
            return [*earlier, last, Step(HOME, last.end_min, DAY_MIN)]
        bedtime_min = max(last.end_min, EARLIEST_BEDTIME_MIN)
        if last.intention == SLEEP or bedtime_min > DAY_MIN - SHORTEST_STEP_MIN:
            return [*earlier, last._replace(end_min=DAY_MIN)]
        return [*earlier, last._replace(end_min=bedtime_min), Step(SLEEP, bedtime_min, DAY_MIN)]
