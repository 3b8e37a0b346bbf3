"""What sets one plan of a persona apart from the next: its cap on steps, and the day's circumstances."""

import math
import struct
import tomllib
from bisect import bisect
from collections.abc import Mapping
from hashlib import blake2b
from itertools import accumulate
from string import Template
from typing import Annotated, Generic, TypeVar

import msgspec
import numpy as np

from copb.calibration import habits_model as model
from copb.calibration.habits import Habits
from copb.errors import InputError
from copb.intentions import Intentions
from copb.kernels.arrays import Floats, Int64s
from copb.people.personas import Personas
from copb.people.traits import Traits
from copb.planning.diary import STEPS_OF_A_HOME_DAY
from copb.planning.prompt_files import PromptFiles
from copb.planning.sharing import KINDS_OF_DAY

Entry = TypeVar("Entry")
_Weights = dict[str, Annotated[float, msgspec.Meta(ge=0)]]
_FILE = "circumstances.toml"
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2
_WISH_WEIGHT_WITHOUT_A_SHARE = 5.0
_THERE_AND_BACK = 2


class _Tables(msgspec.Struct, forbid_unknown_fields=True):
    wish_wording: str = "$description"
    rhythm: _Weights = {}
    on_duty: _Weights = {}
    off_duty: _Weights = {}
    timing: _Weights = {}
    wish: _Weights = {}


class _Urn(Generic[Entry]):
    def __init__(self, weights: Mapping[Entry, float], empty: Entry) -> None:
        weights = {entry: weight for entry, weight in weights.items() if weight > 0} or {empty: 1.0}
        total = sum(weights.values())
        self._entries = list(weights)
        self._edges = [running / total for running in accumulate(weights.values())][:-1]

    def at(self, quantile: float) -> Entry:
        return self._entries[bisect(self._edges, quantile)]


def day_patterns(habits: Habits, traits: Traits, residents: Int64s, personas: Personas) -> dict[str, Floats]:
    """For each persona's id, the shares of its days: kind of day x (off duty, on duty) x number of trips.

    `residents` counts those who have each profile row.
    """
    odds = np.exp(model.PATTERN.table(habits.of(model.PATTERN))) * model.possible_patterns()
    group, age_band = model.groups_and_age_bands(traits.employment, traits.age_years)
    members = np.zeros((len(personas.ids), *odds.shape[1:3]))
    np.add.at(members, (personas.of_profile, group, age_band), residents)
    shares = np.einsum("pga,kgadt->pkdt", members, odds / odds.sum(axis=(-2, -1), keepdims=True))
    return dict(zip(personas.ids, shares / personas.sizes[:, None, None, None], strict=True))


class Circumstances:
    def __init__(
        self, files: PromptFiles, intentions: Intentions, patterns: Mapping[str, Floats], seed: int
    ) -> None:
        try:
            tables = msgspec.convert(tomllib.loads(files.text(_FILE)), _Tables)
        except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
            raise InputError(f"{files.path(_FILE)}: {error}") from None
        if unknown := sorted(tables.wish.keys() - {"", *intentions.names}):
            raise InputError(f"{files.path(_FILE)}: the wish {unknown[0]!r} is not one of the intentions")
        self._seed = seed
        self._patterns = {
            (persona_id, kind): _Urn(dict(np.ndenumerate(of_kind)), (0, 0))
            for persona_id, shares in patterns.items()
            for kind, of_kind in zip(KINDS_OF_DAY, shares, strict=True)
        }
        self._with_duties = {persona_id for persona_id, shares in patterns.items() if shares[:, 1].any()}
        self._rhythms, self._timings = _Urn(tables.rhythm, ""), _Urn(tables.timing, "")
        self._duties = _Urn(tables.off_duty, ""), _Urn(tables.on_duty, "")
        self._wishes = _Urn(_wishes(tables, intentions), "")

    def draw(self, persona_id: str, kind: str, number: int) -> tuple[int, str]:
        """The cap and the description of a persona's plan `number` for one kind of day."""
        # Stepping by the golden ratio gives even a handful of plans their fair share of each pattern.
        quantile = (self._quantiles(persona_id, kind)[0] + number * _GOLDEN_RATIO) % 1
        on_duty, trips = self._patterns[persona_id, kind].at(quantile)
        trips = trips and max(trips, _THERE_AND_BACK)  # a model's days start and end at home
        duty, rhythm, wish, timing = self._quantiles(persona_id, kind, number)
        phrases = [
            f"{kind} no. {number + 1}",
            self._duties[on_duty].at(duty) if persona_id in self._with_duties else "",
            self._rhythms.at(rhythm),
        ]
        if trips > on_duty * _THERE_AND_BACK:
            phrases += [self._wishes.at(wish), self._timings.at(timing)]
        return STEPS_OF_A_HOME_DAY + trips, "; ".join(filter(None, phrases))

    def _quantiles(self, *key: object) -> list[float]:
        digest = blake2b(f"{self._seed} {key}".encode(), digest_size=16).digest()
        return [bits / 2**32 for bits in struct.unpack("<4I", digest)]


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
