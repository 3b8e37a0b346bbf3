"""What residents set out to do: the paper's ten intentions, and any that the user adds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Intention:
    name: str
    description: str
    like: str | None = None
    """For a user's intention: the built-in one whose habits and distance decay it borrows."""
    share: float = 0.0
    """For a user's intention: the share of `like`'s stays that the compact planner gives to it."""
    categories: tuple[str, ...] = ()
    """For a user's intention: the place categories that serve it."""


BUILT_IN = (
    Intention("work", "go to work, or to school for a student"),
    Intention("home", "be at home, awake"),
    Intention("eat", "eat or drink out"),
    Intention("shop", "go shopping"),
    Intention("sports", "exercise or play sport"),
    Intention("excursion", "visit a park, beach or sight"),
    Intention("leisure", "go out for entertainment or company"),
    Intention("sleep", "sleep at home"),
    Intention("medical", "get medical care"),
    Intention("errands", "run an errand or escort someone"),
)
WORK, HOME, EAT, SHOP, SPORTS, EXCURSION, LEISURE, SLEEP, MEDICAL, ERRANDS = range(len(BUILT_IN))
SCHOOL = "school"


@dataclass(frozen=True)
class Intentions:
    """A run's intentions. An intention's code is its position, so the built-in codes never change."""

    all: tuple[Intention, ...] = BUILT_IN

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(intention.name for intention in self.all)

    @property
    def place_kinds(self) -> tuple[str, ...]:
        """What a place can be for: an intention, under the same code, or school."""
        return (*self.names, SCHOOL)
