"""What residents set out to do: the paper's ten intentions, and any that the user adds."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec

from copb.errors import InputError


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
IGNORE = "ignore"
"""What a mapping says of a category whose places are to be left out."""
MAX_OWN_INTENTIONS = 20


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


class _OwnIntention(msgspec.Struct, forbid_unknown_fields=True):
    description: Annotated[str, msgspec.Meta(min_length=1, max_length=200)]
    like: str = "leisure"
    share: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.1
    categories: list[str] | str = []


def load_intentions(source: str | os.PathLike[str] | Intentions | None) -> Intentions:
    """The built-in intentions, followed by those of a TOML file with one table for each."""
    if source is None or isinstance(source, Intentions):
        return source or Intentions()
    tables = read_toml(Path(source))
    if not 0 < len(tables) <= MAX_OWN_INTENTIONS:
        raise InputError(f"{source}: define from 1 to {MAX_OWN_INTENTIONS} intentions, each under its [name]")
    own = [_own_intention(f"{source}, [{name}]", name.lower(), table) for name, table in tables.items()]
    if len({intention.name for intention in own}) < len(own):
        raise InputError(f"{source}: two intentions have the same name")
    for like in dict.fromkeys(intention.like for intention in own):
        if sum(intention.share for intention in own if intention.like == like) > 1 + 1e-9:
            raise InputError(
                f"{source}: the shares of the intentions that are like {like} add up to more than 1"
            )
    return Intentions((*BUILT_IN, *own))


def read_toml(path: Path) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(path.expanduser().read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: the text is not UTF-8; save the file again as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML ({error})") from None


def _own_intention(where: str, name: str, table: Any) -> Intention:
    if not re.fullmatch("[a-z][a-z0-9]*(_[a-z0-9]+)*", name) or len(name) > 30:
        raise InputError(f"{where}: a name is up to 30 letters from a to z and digits, with _ between words")
    if name in (*Intentions().place_kinds, IGNORE, "weights"):
        raise InputError(
            f"{where}: that name is taken; to give a built-in intention more places, use --mapping"
        )
    try:
        own = msgspec.convert(table, _OwnIntention, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(
            f"{where}: {error}; an intention has description, like, share and categories"
        ) from None
    # Home, sleep and work happen at one fixed place, so their habits do not carry over.
    models = [intention.name for code, intention in enumerate(BUILT_IN) if code not in (WORK, HOME, SLEEP)]
    like = own.like.strip().lower()
    if like not in models:
        raise InputError(f"{where}: like is {own.like!r}, but must be one of {', '.join(models)}")
    categories = [own.categories] if isinstance(own.categories, str) else own.categories
    return Intention(name, " ".join(own.description.split()), like, own.share, tuple(categories))
