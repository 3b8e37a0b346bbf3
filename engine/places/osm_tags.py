"""What an OpenStreetMap element's tags say: the one tag that is its category, its name and its storeys."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from copb.intentions import SCHOOL
from copb.kernels.arrays import Bools, Floats, Int64s
from copb.places.mapping import IGNORED, Mapping, Rule
from copb.places.osm_lines import ending_with, unescaped
from copb.places.places import UNMAPPED
from copb.places.sources import PLACE_TAGS
from copb.tables.columns import from_numpy, to_numpy

NO_CATEGORY = -1
UNTYPED_BUILDING = "building=yes"
_NEVER = 2**20
_STOREY_M = 3.0
_MOST_STOREYS = 170


class Categories:
    """The tags met so far that could be a category, numbered, with their rules."""

    def __init__(self, mapping: Mapping):
        self._mapping = mapping
        self.school = mapping.codes[SCHOOL]
        self._listed = set(mapping.tags)
        self.keys = list(dict.fromkeys([*PLACE_TAGS, *(tag.split("=")[0] for tag in sorted(self._listed))]))
        self.tags: list[str] = []
        self.rules: list[Rule] = []
        self._ranks: list[int] = []
        self._codes: dict[str, int] = {}

    def code_of(self, tag: str) -> int:
        if tag not in self._codes:
            self._codes[tag] = len(self.tags)
            self.tags.append(tag)
            self.rules.append(self._mapping.rule_for(tag))
            self._ranks.append(self._rank(tag, self.rules[-1]))
        return self._codes[tag]

    def choose(self, tags: "Tags") -> Int64s:
        """The code of each element's most telling tag, or NO_CATEGORY."""
        owner, candidates = tags.with_keys(self.keys)
        encoded = candidates.dictionary_encode()
        distinct = [self.code_of(tag) for tag in unescaped(encoded.dictionary).to_pylist()]
        code = np.array(distinct, np.int64)[to_numpy(encoded.indices)]
        best = np.full(tags.element_count, _NEVER << 32)
        np.minimum.at(best, owner, np.array(self._ranks, np.int64)[code] << 32 | code)
        return np.where(best >> 32 == _NEVER, NO_CATEGORY, best & 0xFFFFFFFF)

    def _rank(self, tag: str, rule: Rule) -> int:
        """Lower is more telling: a use, then a type of building, then an ignored tag such as parking."""
        key = tag.split("=")[0]
        if key not in PLACE_TAGS and not {tag, f"{key}=*"} & self._listed:
            return _NEVER
        if tag == UNTYPED_BUILDING:
            tier = 4
        elif rule.kind in (IGNORED, UNMAPPED):
            tier = 2 if rule.kind == IGNORED else 3
        else:
            tier = 0 if key not in ("building", "landuse") else 1
        return tier * len(self.keys) + self.keys.index(key)


class Tags:
    """The tags of a batch of elements."""

    def __init__(self, lists: pa.ListArray):
        self.element_count = len(lists)
        self._owner = to_numpy(pc.list_parent_indices(lists))
        self._tags = lists.values
        pairs = pc.split_pattern(self._tags, "=", max_splits=1)
        keys = pairs.values.take(pairs.offsets[:-1]).dictionary_encode()
        self._key_codes, self._keys = to_numpy(keys.indices), np.array(keys.dictionary.to_pylist(), object)

    def with_keys(self, keys: Sequence[str]) -> tuple[Int64s, pa.Array]:
        """The tags that have one of these keys, and the element that each belongs to."""
        found = np.flatnonzero(np.isin(self._keys, np.array(keys, object))[self._key_codes])
        return self._owner[found], self._tags.take(from_numpy(found))

    def has(self, key: str) -> Bools:
        """Whether each element has the key, with any value but "no"."""
        owner, tags = self.with_keys([key])
        found = np.zeros(self.element_count, bool)
        found[owner] = ~ending_with(tags, "=no")
        return found

    def texts(self, key: str) -> pa.Array:
        """Each element's value, still escaped, or null."""
        owner, tags = self.with_keys([key])
        position = np.full(self.element_count, -1)
        position[owner] = np.arange(len(owner))
        return pc.binary_replace_slice(tags, 0, len(key) + 1, "").take(from_numpy(position, position >= 0))

    def storeys(self) -> Floats:
        """From building:levels, or else height. NaN where neither is believable."""
        storeys = np.full(self.element_count, np.nan)
        for key, per_storey in (("height", _STOREY_M), ("building:levels", 1.0)):
            owner, tags = self.with_keys([key])
            matches = pc.extract_regex(tags, r"=(?P<number>\d+(?:\.\d+)?)(?:$|m|%20%m|;|-)")
            read = to_numpy(pc.indices_nonzero(matches.is_valid()))
            count = to_numpy(matches.flatten()[0].drop_null().cast(pa.float64())) / per_storey
            believable = count <= _MOST_STOREYS
            storeys[owner[read][believable]] = np.maximum(1, count[believable])
        return storeys
