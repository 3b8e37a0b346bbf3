"""The form of the compact planner: its decisions, and the terms that each one's log odds add up from.

A term is a small table over a few axes. An axis enters through a basis, so that curves over the clock
are smooth and an unknown group or age has no term of its own: it behaves as the whole sample does.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from copb.kernels import planner
from copb.kernels.arrays import Bools, Floats, Int8s
from copb.kernels.planner import DAY_OFF, HOME, SLEEP, WORK, WORK_AHEAD
from copb.people.residents import Employment

ADULT_STUDENTS = len(Employment)
NEVER_WORK = (Employment.RETIRED, Employment.NOT_EMPLOYED)
AGE_EDGES_YEARS = (19, 35, 50, 65, 80)

SIZES = {
    "weekend": 2,
    "group": planner.GROUPS,
    "age": len(AGE_EDGES_YEARS) + 2,
    "works": 2,
    "trips": planner.MOST_TRIPS + 1,
    "here": planner.INTENTIONS,
    "duty": planner.DUTIES,
    "left": planner.TRIPS_LEFT_CLASSES,
    "hour": planner.HOURS,
    "next": planner.INTENTIONS,
    "slot": planner.SLOTS,
    "overnight": planner.OVERNIGHT_SLOTS,
}
SITUATION = ("weekend", "group", "here", "duty", "left")


def groups_and_age_bands(employment: Int8s, age_years: Floats) -> tuple[Int8s, Int8s]:
    """A group is an employment status, with adult students apart. Zero is unknown in both."""
    is_adult_student = (employment == Employment.STUDENT) & (age_years >= AGE_EDGES_YEARS[0])
    age_band = np.where(np.isnan(age_years), 0, 1 + np.digitize(age_years, AGE_EDGES_YEARS))
    return np.where(is_adult_student, ADULT_STUDENTS, employment).astype(np.int8), age_band.astype(np.int8)


class Factor(NamedTuple):
    axis: str
    basis: Floats
    """A row for each level of the axis, and a column for each parameter."""


class Term(NamedTuple):
    spread: float
    """The standard deviation of each parameter around the prior's. The larger, the more a sample moves it."""
    factors: tuple[Factor, ...]
    """In the order of the table's axes."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(factor.basis.shape[1] for factor in self.factors)


@dataclass(frozen=True, eq=False)
class LogOdds:
    """A table over `axes` that is a linear function of one flat vector of parameters."""

    name: str
    axes: tuple[str, ...]
    terms: tuple[Term, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(SIZES[axis] for axis in self.axes)

    @property
    def spreads(self) -> Floats:
        return np.concatenate([np.full(math.prod(term.shape), term.spread) for term in self.terms])

    def table(self, parameters: Floats) -> Floats:
        total = np.zeros(())  # it grows to the full shape late, which saves most of the additions
        for term in self.terms:
            values, parameters = np.split(parameters, [math.prod(term.shape)])
            values = values.reshape(term.shape)
            for factor in term.factors:
                values = np.tensordot(values, factor.basis, (0, 1))
            total = total + np.expand_dims(values, self._unused_by(term))
        return np.broadcast_to(total, self.shape)

    def per_parameter(self, table: Floats) -> Floats:
        """The transpose of `table`: it turns a gradient over the table into one over the parameters."""
        parts = []
        for term in self.terms:
            values = table
            for axis in reversed(self._unused_by(term)):
                values = values.sum(axis)
            for factor in term.factors:
                values = np.tensordot(values, factor.basis, (0, 0))
            parts.append(values.ravel())
        return np.concatenate(parts)

    def _unused_by(self, term: Term) -> tuple[int, ...]:
        used = [factor.axis for factor in term.factors]
        return tuple(i for i, axis in enumerate(self.axes) if axis not in used)


def _each(axis: str) -> Factor:
    return Factor(axis, np.eye(SIZES[axis]))


def _each_but_first(axis: str) -> Factor:
    return Factor(axis, np.eye(SIZES[axis])[:, 1:])


def _classes(axis: str, class_of_level: ArrayLike) -> Factor:
    classes = np.asarray(class_of_level)
    return Factor(axis, np.eye(classes.max() + 1)[classes])


def _curve(axis: str, knots: ArrayLike) -> Factor:
    """Straight pieces between knots, level beyond the last."""
    levels, at = np.arange(SIZES[axis]), np.asarray(knots, float)
    return Factor(axis, np.column_stack([np.interp(levels, at, peak) for peak in np.eye(len(at))]))


def _term(spread: float, *factors: Factor) -> Term:
    return Term(spread, factors)


_WEEKEND, _WORKS, _HERE, _DUTY, _LEFT, _NEXT = map(
    _each, ("weekend", "works", "here", "duty", "left", "next")
)
_AT_WEEKEND, _GROUP, _AGE = map(_each_but_first, ("weekend", "group", "age"))
_ROLE = _classes("here", [{SLEEP: 0, WORK: 1, HOME: 2}.get(code, 3) for code in range(planner.INTENTIONS)])
_FEW_TRIPS = _curve("trips", [0, 1, 2, 4, 8, 15])
_ROUGH_HOUR = _curve("hour", [0, 3, 6, 8, 10, 13, 16, 19])
# A knot lies where two slots meet on the hour or half hour, the times that respondents round to.
_HALF_HOURLY = _curve("slot", np.arange(-0.5, planner.SLOTS, 2))
_HOURLY = _curve("slot", np.arange(-0.5, planner.SLOTS, 4))
_ROUGH_CLOCK = _curve("slot", np.linspace(-0.5, planner.SLOTS - 0.5, 9))
_LATE = Factor("slot", _curve("slot", [63, 69, 73, 76, 78, 79]).basis[:, 1:])
_SPAN = _curve("slot", [0, 1, 2, 3, 4, 6, 8, 12, 16, 20, 24, 28, 32, 36, 40, 44, 48, 56, 64, 79])
_ROUGH_SPAN = _curve("slot", [0, 2, 5, 12, 24, 36, 56])

# Every term is by weekend, so a sample of weekdays leaves the weekend's days out and days at work alone.
PATTERN = LogOdds(
    "pattern",
    ("weekend", "group", "age", "works", "trips"),
    (
        _term(2.0, _WEEKEND, _WORKS, _FEW_TRIPS),
        _term(0.7, _WEEKEND, _WORKS, _each("trips")),
        _term(1.5, _WEEKEND, _GROUP, _WORKS),
        _term(0.4, _WEEKEND, _GROUP, _WORKS, _FEW_TRIPS),
        _term(0.15, _WEEKEND, _AGE, _FEW_TRIPS),
        _term(0.25, _WEEKEND, _each("group"), _AGE, _curve("trips", [0, 2])),
        _term(0.4, _WEEKEND, _each("group"), _AGE, _WORKS),
    ),
)
CLOCK = LogOdds(
    "clock",
    (*SITUATION, "slot"),
    (
        _term(0.7, _ROLE, _ROUGH_CLOCK),
        _term(0.7, _ROLE, _DUTY, _ROUGH_CLOCK),
        _term(0.3, _ROLE, _DUTY, _HOURLY),
        _term(0.5, _LEFT, _ROUGH_CLOCK),
        _term(0.7, _LEFT, _LATE),
        _term(0.4, _ROLE, _DUTY, _LEFT, _ROUGH_CLOCK),
        _term(0.25, _HERE, _HOURLY),
        _term(0.3, _AT_WEEKEND, _ROLE, _DUTY, _ROUGH_CLOCK),
        _term(0.4, _GROUP, _ROLE, _DUTY, _ROUGH_CLOCK),
        _term(0.25, _GROUP, _ROLE, _HALF_HOURLY),
    ),
)
SPAN = LogOdds(
    "span",
    (*SITUATION, "slot"),
    (
        _term(0.7, _ROLE, _ROUGH_SPAN),
        _term(0.7, _HERE, _ROUGH_SPAN),
        _term(0.3, _HERE, _SPAN),
        _term(0.4, _HERE, _LEFT, _ROUGH_SPAN),
        _term(0.4, _HERE, _DUTY, _ROUGH_SPAN),
        _term(0.2, _AT_WEEKEND, _HERE, _ROUGH_SPAN),
        _term(0.25, _GROUP, _ROLE, _SPAN),
    ),
)
NEXT = LogOdds(
    "next",
    (*SITUATION, "hour", "next"),
    (
        _term(0.7, _NEXT),
        _term(0.7, _DUTY, _LEFT, _NEXT),
        _term(0.5, _ROLE, _DUTY, _LEFT, _NEXT),
        _term(0.4, _HERE, _NEXT),
        _term(0.25, _each("hour"), _NEXT),
        _term(0.4, _DUTY, _ROUGH_HOUR, _NEXT),
        _term(0.25, _LEFT, _ROUGH_HOUR, _NEXT),
        _term(0.3, _AT_WEEKEND, _NEXT),
        _term(0.2, _AT_WEEKEND, _ROUGH_HOUR, _NEXT),
        _term(0.25, _GROUP, _DUTY, _NEXT),
    ),
)
OVERNIGHT = LogOdds(
    "overnight",
    ("here", "overnight"),
    (
        _term(1.5, _curve("overnight", [0, 2, 7, 8, 12, 16, 20, 27])),
        _term(0.7, _HERE, _curve("overnight", [0, 6, 14, 27])),
    ),
)
ALL_LOG_ODDS = (PATTERN, CLOCK, SPAN, NEXT, OVERNIGHT)


def possible_patterns() -> Bools:
    """Work takes a trip, and a job or a school."""
    _, group, _, works, trips = np.indices(PATTERN.shape, sparse=True)
    return np.broadcast_to((works == 0) | ((trips > 0) & ~np.isin(group, NEVER_WORK)), PATTERN.shape)


def possible_next() -> Bools:
    """No trip ends where it began, and a working day has work in it."""
    _, _, here, duty, left, _, goal = np.indices(NEXT.shape, sparse=True)
    possible = (goal != SLEEP) & ~((goal == HOME) & np.isin(here, (HOME, SLEEP)))
    possible = possible & ~((goal == WORK) & ((duty == DAY_OFF) | ((here == WORK) & (duty != WORK_AHEAD))))
    return np.broadcast_to(possible & ((goal == WORK) | (duty != WORK_AHEAD) | (left > 0)), NEXT.shape)
