"""Which kind of place a category stands for.

A category is a word ("restaurant"), a tag ("amenity=cafe") or a path ("Retail > Bookstore"). The user's
rules come first, then the built-in ones in mappings/. Within either, the most specific match wins.
"""

import math
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from copb.errors import InputError
from copb.intentions import IGNORE, Intentions, read_toml
from copb.places.places import UNMAPPED
from copb.tables.table import plain_name

IGNORED = -2
VOCABULARIES = ("words", "osm", "overture", "foursquare")


class Rule(NamedTuple):
    kind: int
    """A position in `Intentions.place_kinds`, UNMAPPED or IGNORED."""
    weight: float = 1.0
    is_users: bool = False


@dataclass(frozen=True)
class _Rules:
    targets: dict[str, str] = field(default_factory=dict)
    weights: dict[str, float] = field(default_factory=dict)


class Mapping:
    """The rules for one file. `vocabulary` says where its categories come from."""

    def __init__(self, intentions: Intentions, vocabulary: str, users_file: Any = None):
        self.codes = {name: code for code, name in enumerate(intentions.place_kinds)}
        self.codes |= {"sleep": self.codes["home"], IGNORE: IGNORED}
        self.users_source = users_file if isinstance(users_file, str | os.PathLike) else "the mapping"
        self._users = _Rules() if users_file is None else _read_users(users_file, list(self.codes))
        self.has_users_rules = users_file is not None
        self._own = {_key(word): own.name for own in intentions.all for word in own.categories}
        self._own |= self._users.targets

        self._built_in: dict[str, str] = {}
        for name in (*reversed(VOCABULARIES), vocabulary):
            self._built_in |= _built_in(name).targets
        self._built_in |= {name: name for name in intentions.place_kinds}
        # In a plain table a place's weight is 1 unless the user says otherwise.
        self._weights = (
            {} if vocabulary == "words" else _built_in("words").weights | _built_in(vocabulary).weights
        )

    @property
    def tags(self) -> list[str]:
        """The rules of the form key=value or key=*."""
        return [key for key in (*self._own, *self._built_in) if "=" in key]

    def rule_for(self, category: str) -> Rule:
        """Of several categories in one cell, the first that is known decides."""
        labels = re.split(r"""[;|]|['"],?\s+['"]""", category)
        rules = map(self._rule_for_one, dict.fromkeys([*labels, *re.split("[,/]", labels[0])]))
        return next((rule for rule in rules if rule.kind != UNMAPPED), Rule(UNMAPPED))

    def _rule_for_one(self, label: str) -> Rule:
        if "=" in label:
            tag_key, value = _key(label).split("=")
            keys = [f"{tag_key}={value}", value, f"{tag_key}=*"]
            # The key outranks the bare value here, as shop=coffee sells beans.
            built_in_keys = [keys[0], keys[2], keys[1]]
        else:
            keys = [plain_name(level) for level in reversed(label.split(">"))]
            if not any(map(self._target_of, keys)):
                keys = self._nearest_known(keys[0])
            built_in_keys = keys
        target = _first(self._own, keys) or _first(self._built_in, built_in_keys)
        weight = _first(self._users.weights, keys) or _first(self._weights, built_in_keys) or 1.0
        is_users = any(key in self._users.targets or key in self._users.weights for key in keys)
        return Rule(UNMAPPED if target is None else self.codes[target], weight, is_users)

    def _target_of(self, key: str) -> str | None:
        return self._own.get(key) or self._built_in.get(key)

    def _nearest_known(self, name: str) -> list[str]:
        """The head of an English compound comes last: "thai_restaurants" are a kind of "restaurant"."""
        words = name.split("_")
        for first in range(len(words)):
            ending = "_".join(words[first:])
            for key in (ending, ending.removesuffix("s"), re.sub("ies$", "y", ending).removesuffix("es")):
                target = self._target_of(key)
                if target and not (first and target == "home"):  # a funeral home is no home
                    return [name, key]
        return [name]


def _first(rules: dict[str, Any], keys: Iterable[str]) -> Any:
    return next((rules[key] for key in keys if key in rules), None)


def _key(category: str) -> str:
    if "=" not in category:
        return plain_name(category.rsplit(">", 1)[-1])
    tag_key, value = category.split("=", 1)
    return f"{plain_name(tag_key)}={'*' if value.strip() == '*' else plain_name(value)}"


@cache
def _built_in(vocabulary: str) -> _Rules:
    lists = read_toml(Path(__file__).with_name("mappings") / f"{vocabulary}.toml")
    weights = lists.pop("weights", {})
    targets = {category: target for target, categories in lists.items() for category in categories}
    # "cafe" alone means what "amenity=cafe" does.
    bare = {tag.split("=")[1]: target for tag, target in reversed(targets.items()) if "=" in tag}
    return _Rules(
        {word: target for word, target in bare.items() if word not in ("*", "yes", "no")} | targets, weights
    )


def _read_users(source: Any, targets: list[str]) -> _Rules:
    is_toml = isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".toml"
    rules = _Rules()
    for where, category, target, weight in _toml_entries(Path(source)) if is_toml else _table_entries(source):
        key = _key(category)
        if target is not None:
            if plain_name(target) not in targets:
                raise InputError(f"{where}: unknown intention {target!r}; use one of {', '.join(targets)}")
            if rules.targets.setdefault(key, plain_name(target)) != plain_name(target):
                raise InputError(f"{where}: {category!r} is already mapped to {rules.targets[key]}; keep one")
        if weight is not None:
            if not isinstance(weight, int | float) or not 0 < weight < math.inf:
                raise InputError(
                    f"{where}: the weight of {category!r} must be a number above 0, with no quotes"
                )
            rules.weights[key] = weight
    return rules


_Entry = tuple[str, str, str | None, Any]
"""Where a rule is written, its category, its intention and its weight."""


def _toml_entries(path: Path) -> Iterator[_Entry]:
    for name, value in read_toml(path).items():
        if name == "weights" and isinstance(value, dict):
            yield from ((f"{path}, [weights]", category, None, weight) for category, weight in value.items())
        elif isinstance(value, list) and all(isinstance(category, str) for category in value):
            yield from ((str(path), category, name, None) for category in value)
        else:
            raise InputError(
                f'{path}: {name} must be an intention with a list, as in eat = ["cafe", "bakery"]'
            )


def _table_entries(source: Any) -> Iterator[_Entry]:
    from copb.tables.cells import numbers, texts
    from copb.tables.reading import read_table

    if isinstance(source, dict):
        source = {"category": list(source), "intention": list(source.values())}
    table = read_table(source, what="mapping")
    categories = texts(table, table.require("category", "tag")).to_pylist()
    targets = texts(table, table.require("intention", "kind")).to_pylist()
    weights = (
        numbers(table, "weight").tolist() if "weight" in table.data.column_names else [math.nan] * len(table)
    )
    for row, (category, target, weight) in enumerate(zip(categories, targets, weights, strict=True)):
        if category is None:
            raise table.error(row, "the category is empty")
        yield table.place_of(row), category, target, None if math.isnan(weight) else weight
