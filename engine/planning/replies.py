"""The shapes of the model's replies: a JSON schema and a parser for each.

A parser accepts all that its schema allows, and mends what servers that ignore schemas let through.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec.json import Decoder

from copb.planning.diary import DAY_MIN, SHORTEST_STEP_MIN, Decision

Schema = dict[str, Any]
PHRASE_CHARS = 100
PARAGRAPH_CHARS = 300
TOP_SCORE = 9


class Shape(NamedTuple):
    schema: Schema
    parse: Callable[[str], Any]


class _Intention(msgspec.Struct):
    intention: str
    reason: str = ""


class _Step(msgspec.Struct):
    intention: str
    minutes: float
    reason: str = ""
    place: int = 0


class _Steps(msgspec.Struct):
    steps: list[_Step]


class _Likelihood(msgspec.Struct):
    likelihood: dict[str, float]


class _Duration(msgspec.Struct):
    minutes: float


class _Choice(msgspec.Struct):
    choice: int


def _record(**properties: Schema) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _text(chars: int) -> Schema:
    return {"type": "string", "maxLength": chars}


def _number(least: int, most: int) -> Schema:
    return {"type": "integer", "minimum": least, "maximum": most}


_MINUTES = _number(SHORTEST_STEP_MIN, DAY_MIN)


def _bounded(minutes: float) -> int:
    return round(min(max(minutes, SHORTEST_STEP_MIN), DAY_MIN))


def one_line(text: str, chars: int = PHRASE_CHARS) -> str:
    """Text from a model or a user, made fit to stand in one line of a prompt."""
    return " ".join(text.split())[:chars]


def phrases(*keys: str) -> Shape:
    """A short text under each key, parsed to a dict."""
    decode = Decoder(msgspec.defstruct("Phrases", [(key, str) for key in keys])).decode

    def parse(reply: str) -> dict[str, str]:
        return {key: one_line(text) for key, text in msgspec.structs.asdict(decode(reply)).items()}

    return Shape(_record(**dict.fromkeys(keys, _text(PHRASE_CHARS))), parse)


def duration() -> Shape:
    decode = Decoder(_Duration, strict=False).decode
    return Shape(_record(minutes=_MINUTES), lambda reply: _bounded(decode(reply).minutes))


def choice(most: int, reason_chars: int = PHRASE_CHARS) -> Shape:
    """One of up to `most` options that are numbered from 1, parsed to a position from 0."""
    decode = Decoder(_Choice, strict=False).decode
    schema = _record(reason=_text(reason_chars), choice=_number(1, most))
    return Shape(schema, lambda reply: max(decode(reply).choice - 1, 0))


class IntentionShapes:
    """The shapes that name a run's intentions. `among` narrows the choice to some of their codes."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._codes = {name.casefold(): code for code, name in enumerate(names)}
        self._scores = _record(**dict.fromkeys(names, _number(0, TOP_SCORE)))

    def likelihood(self) -> Shape:
        """Parsed to a line for the next prompt."""
        decode = Decoder(_Likelihood, strict=False).decode

        def parse(reply: str) -> str:
            scores = decode(reply).likelihood
            return ", ".join(f"{name} {scores.get(name, 0):g}" for name in self._names)

        return Shape(_record(likelihood=self._scores), parse)

    def intention(self, among: Sequence[int] = ()) -> Shape:
        """A decision whose duration is still to be asked."""
        decode = Decoder(_Intention).decode

        def parse(reply: str) -> Decision:
            chosen = decode(reply)
            return self._decision(_Step(chosen.intention, 0, chosen.reason))

        return Shape(_record(reason=_text(PHRASE_CHARS), intention=self._one_of(among)), parse)

    def step(self, among: Sequence[int] = (), *, scored: bool, reason_chars: int = PHRASE_CHARS) -> Shape:
        # The scores come first, so that the model decides in their light. The engine has no use for them.
        scores = {"likelihood": self._scores} if scored else {}
        schema = _record(
            **scores, reason=_text(reason_chars), intention=self._one_of(among), minutes=_MINUTES
        )
        decode = Decoder(_Step, strict=False).decode
        return Shape(schema, lambda reply: self._decision(decode(reply)))

    def steps(self, most: int, among: Sequence[int] = (), *, reasons: bool = False, places: int = 0) -> Shape:
        """A list of decisions. With `places`, each one's `place` is a position among that many, or -1."""
        item = _record(
            **({"reason": _text(PHRASE_CHARS)} if reasons else {}),
            intention=self._one_of(among),
            minutes=_MINUTES,
            **({"place": _number(0, places)} if places else {}),
        )
        decode = Decoder(_Steps, strict=False).decode

        def parse(reply: str) -> list[Decision]:
            if steps := decode(reply).steps[:most]:
                return [self._decision(step, step.place - 1 if places else -1) for step in steps]
            raise ValueError("the reply holds no steps")

        return Shape(_record(steps={"type": "array", "items": item, "minItems": 1, "maxItems": most}), parse)

    def _one_of(self, among: Sequence[int]) -> Schema:
        return {"type": "string", "enum": [self._names[code] for code in among] or list(self._names)}

    def _decision(self, step: _Step, place: int = -1) -> Decision:
        code = self._codes.get(step.intention.strip().casefold())
        if code is None:
            raise ValueError(f"{step.intention[:40]!r} is not an intention")
        return Decision(code, _bounded(step.minutes), step.reason[:PARAGRAPH_CHARS], place)
