"""What sets one plan of a persona apart from the next: its cap on steps, and the day's circumstances."""

import math
import struct
import tomllib
from bisect import bisect
from collections.abc import Mapping, Sequence
from hashlib import blake2b
from itertools import accumulate
from string import Template
from typing import Annotated, Generic, TypeVar

import msgspec

from copb.errors import InputError
from copb.intentions import Intentions
from copb.planning.diary import STEPS_OF_A_HOME_DAY
from copb.planning.prompt_files import PromptFiles

Entry = TypeVar("Entry")
_Weights = dict[str, Annotated[float, msgspec.Meta(ge=0)]]
_FILE = "circumstances.toml"
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2
_WISH_WEIGHT_WITHOUT_A_SHARE = 5.0


class _Tables(msgspec.Struct, forbid_unknown_fields=True):
    wish_wording: str = "$description"
    rhythm: _Weights = {}
    weekday: _Weights = {}
    weekend: _Weights = {}
    wish: _Weights = {}


class _Urn(Generic[Entry]):
    def __init__(self, weights: Mapping[Entry, float], empty: Entry) -> None:
        weights = {entry: weight for entry, weight in weights.items() if weight > 0} or {empty: 1.0}
        total = sum(weights.values())
        self._entries = list(weights)
        self._edges = [running / total for running in accumulate(weights.values())][:-1]

    def at(self, quantile: float) -> Entry:
        return self._entries[bisect(self._edges, quantile)]


class Circumstances:
    def __init__(
        self, files: PromptFiles, intentions: Intentions, intentions_per_day: Sequence[float], seed: int
    ) -> None:
        try:
            tables = msgspec.convert(tomllib.loads(files.text(_FILE)), _Tables)
        except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
            raise InputError(f"{files.path(_FILE)}: {error}") from None
        if unknown := sorted(tables.wish.keys() - {"", *intentions.names}):
            raise InputError(f"{files.path(_FILE)}: the wish {unknown[0]!r} is not one of the intentions")
        self._seed = seed
        self._caps = _Urn(dict(enumerate(intentions_per_day, start=1)), STEPS_OF_A_HOME_DAY)
        self._rhythms = _Urn(tables.rhythm, "")
        self._duties = {"weekday": _Urn(tables.weekday, ""), "weekend": _Urn(tables.weekend, "")}
        self._wishes = _Urn(_wishes(tables, intentions), "")

    def draw(self, persona_id: str, kind: str, number: int) -> tuple[int, str]:
        """The cap and the description of a persona's plan `number` for one kind of day."""
        # Stepping by the golden ratio gives even a handful of plans their fair share of each cap.
        cap = self._caps.at((self._quantiles(persona_id, kind)[0] + number * _GOLDEN_RATIO) % 1)
        rhythm, duty, wish = self._quantiles(persona_id, kind, number)
        phrases = (
            f"{kind} no. {number + 1}",
            self._duties[kind].at(duty),
            self._rhythms.at(rhythm),
            self._wishes.at(wish) if cap > STEPS_OF_A_HOME_DAY else "",
        )
        return cap, "; ".join(filter(None, phrases))

    def _quantiles(self, *key: object) -> list[float]:
        digest = blake2b(f"{self._seed} {key}".encode(), digest_size=12).digest()
        return [bits / 2**32 for bits in struct.unpack("<3I", digest)]


def _wishes(tables: _Tables, intentions: Intentions) -> dict[str, float]:
    wishes = {"": tables.wish.get("", 0.0)}
    for position, intention in enumerate(intentions.all):
        weight = tables.wish.get(intention.name)
        if weight is None and tables.wish and position >= len(Intentions().all):
            weight = (
                tables.wish.get(intention.like or "", 0) * intention.share or _WISH_WEIGHT_WITHOUT_A_SHARE
            )
        wishes[Template(tables.wish_wording).safe_substitute(description=intention.description)] = weight or 0
    return wishes
