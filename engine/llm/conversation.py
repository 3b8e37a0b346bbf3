"""A conversation yields questions and is sent the answers. It does no I/O.

Live HTTP, batch files and the journal's replay all drive the same conversation, so it must ask the
same questions whenever it is given the same answers.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar


@dataclass(frozen=True, eq=False)
class Form:
    """What all questions of one kind share. Build it once, since it is encoded and counted once."""

    name: str
    """Letters, digits, `_` and `-`. It names the schema, and the kind of question in the journal."""
    system: str
    """Text that comes first in every request, so that servers can cache it."""
    schema: dict[str, Any]
    """The reply's JSON schema, within what OpenAI's strict mode accepts."""
    parse: Callable[[str], Any]
    """Turns a reply's JSON text into the answer. Raises ValueError or a msgspec error if it is unusable."""
    max_tokens: int


class Question(NamedTuple):
    form: Form
    text: str
    """The user message."""


Result = TypeVar("Result")
Conversation = Generator[Question, Any, Result]
