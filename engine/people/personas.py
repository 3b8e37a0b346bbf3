"""Personas: all that a language model is told about residents.

Residents are split by employment, and then by one profile column after another for as long as each
group keeps enough of them. That bounds the number of personas whatever the columns hold.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import blake2b
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from copb.kernels.arrays import Floats, Int8s, Int32s, Int64s
from copb.people.residents import Employment

MOST_PERSONAS = 2000
_PERSONAS_OF_A_SMALL_RUN = 12
_COHORTS_PER_PERSONA = 6
_FEWEST_RESIDENTS = 8
_MOST_FACTS = 12
_MOST_ALTERNATIVES = 3
_LABEL_CHARS = 50
_AGE_EDGES = (5, 12, 18, 25, 35, 45, 55, 65, 75)
_BANDS = 5
_LARGEST_COUNT = 10
_MANY_VALUES = 20
_TELLING = ("employment", "age", "occupation", "job", "gender", "sex", "income", "education")
"""Words in the names of the columns that say most about a day, in that order."""
_IDENTIFYING = re.compile(
    r"\b(\w*name|id|ids|\w*uid|pid|hh?id|(person|house|household|user|geo)id|serial\w*|ssn|passport|e ?mail"
    r"|\w*phone|mobile|address|street|zip\w*|post(al)? ?code|dob|birth ?da\w+|date of birth"
    r"|lon|lng|long|longitude|lat|latitude|x|y|easting|northing|coord\w*|geom\w*|geohash|wkt|h3)\b"
)


@dataclass(frozen=True)
class Personas:
    of_profile: Int32s
    """Each profile row's persona, or -1 if no resident has that profile."""
    descriptions: list[str]
    ids: list[str]
    """A short hash of each description."""
    sizes: Int64s
    """Residents of each persona."""
    withheld: list[str]
    """Columns that may identify people, and so are never shown to a model."""


class _Column(NamedTuple):
    name: str
    level: Int64s
    """For each profile row, a position in `labels`, or -1 where the value is missing."""
    labels: list[str]
    edges: list[float] | None = None
    """For numbers: level i runs from `edges[i]` up to `edges[i + 1]`."""
    whole: bool = False
    """Whether the numbers are whole, so that a band ends one short of the next."""


def persona_limit(size: int, reuse: int) -> float:
    """How many personas a run of `size` residents can afford."""
    # Each costs two requests and a cohort that is rarely full, which several cohorts must make up for.
    residents_each = max(_COHORTS_PER_PERSONA * (reuse - 1), _FEWEST_RESIDENTS)
    return min(max(size / residents_each, _PERSONAS_OF_A_SMALL_RUN), MOST_PERSONAS)


def group_into_personas(profiles: pa.Table, employment: Int8s, residents: Int64s, limit: float) -> Personas:
    """`employment` and `residents` give the status of each profile row, and how many residents have it.

    There are at most `limit` personas, and one more for each status that is too rare to fill one.
    """
    fewest = residents.sum() / limit
    withheld = [name for name in profiles.column_names if _identifies(name, profiles[name])]
    names = sorted((name for name in profiles.column_names if name not in withheld), key=_priority)

    groups: list[tuple[dict[str, str], Int64s]] = []
    for status in Employment:
        if len(rows := np.flatnonzero((employment == status) & (residents > 0))):
            groups.append(({"employment": status.name.lower().replace("_", " ")} if status else {}, rows))
    for column in filter(None, (_column(name, profiles[name]) for name in names)):
        groups = [
            (facts | {column.name: label} if label and len(facts) < _MOST_FACTS else facts, part)
            for facts, rows in groups
            for label, part in _split(column, rows, residents, fewest)
        ]

    of_profile = np.full(len(residents), -1, np.int32)
    numbers: dict[str, int] = {}
    for facts, rows in groups:
        description = "; ".join(f"{name}: {label}" for name, label in facts.items()) or "anyone"
        of_profile[rows] = numbers.setdefault(description, len(numbers))
    known = of_profile >= 0
    sizes = np.bincount(of_profile[known], residents[known]).astype(np.int64)
    ids = [blake2b(description.encode(), digest_size=6).hexdigest() for description in numbers]
    return Personas(of_profile, list(numbers), ids, sizes, withheld)


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name)
    return " ".join(spaced.lower().split())


def _shortened(text: str) -> str:
    """Cut between words. Only text with no space to cut at, such as Chinese, is cut anywhere."""
    text = " ".join(text.split())
    if len(text) <= _LABEL_CHARS:
        return text
    return text[: _LABEL_CHARS + 1].rpartition(" ")[0].rstrip(",;:(/- ") or text[:_LABEL_CHARS]


def _priority(name: str) -> int:
    words = _words(name).split()
    return next((rank for rank, word in enumerate(_TELLING) if word in words), len(_TELLING))


def _is_number(values: pa.ChunkedArray) -> bool:
    return any(test(values.type) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal))


def _identifies(name: str, values: pa.ChunkedArray) -> bool:
    if _priority(name) < len(_TELLING):
        return False
    if _IDENTIFYING.search(_words(name)) or pa.types.is_temporal(values.type):
        return True
    if _is_number(values) or not _is_text(values):
        return False
    distinct: int = pc.count_distinct(values.cast(pa.string())).as_py()
    return distinct > max(_MANY_VALUES, len(values) / 2)


def _is_text(values: pa.ChunkedArray) -> bool:
    kinds = (pa.types.is_string, pa.types.is_large_string, pa.types.is_dictionary, pa.types.is_boolean)
    return any(test(values.type) for test in kinds)


def _column(name: str, values: pa.ChunkedArray) -> _Column | None:
    title = _shortened(_words(name))
    if _is_number(values):
        return _banded(title, values.cast(pa.float64(), safe=False).to_numpy())
    if not _is_text(values):
        return None
    text = values.cast(pa.string())
    distinct = sorted(word for word in pc.unique(text).to_pylist() if word and word.strip())
    level = pc.index_in(text, pa.array(distinct, pa.string())).fill_null(-1).to_numpy().astype(np.int64)
    return _Column(title, level, list(map(_shortened, distinct)))


def _banded(name: str, numbers: Floats) -> _Column | None:
    is_known = np.isfinite(numbers)
    if not len(known := numbers[is_known]):
        return None
    whole = True
    if name in ("age", "age years") and known.max() > _LARGEST_COUNT:
        inner = [float(edge) for edge in _AGE_EDGES]
    elif np.all((known == known.round()) & (np.abs(known) <= _LARGEST_COUNT)):
        inner = np.arange(known.min(), known.max() + 2).tolist()
    else:
        whole = False
        quantiles = np.quantile(known, np.arange(1, _BANDS) / _BANDS)
        inner = sorted({float(f"{quantile:.2g}") for quantile in quantiles})
    level = np.where(is_known, np.searchsorted(inner, numbers, side="right"), -1)
    return _Column(name, level, [], [-np.inf, *inner, np.inf], whole)


def _split(column: _Column, rows: Int64s, residents: Int64s, fewest: float) -> Iterator[tuple[str, Int64s]]:
    """Groups of `rows` that each hold at least `fewest` residents, and what each can be called."""
    levels, position = np.unique(column.level[rows], return_inverse=True)
    counts = np.bincount(position, residents[rows])
    # Numbers merge with their neighbours. Words stand alone if they can, and the rarest go together.
    order = np.argsort(-counts, kind="stable") if column.edges is None else np.arange(len(levels))
    running = np.cumsum(counts[order])
    cuts = [0]
    taken = 0.0
    while (cut := int(np.searchsorted(running, taken + fewest)) + 1) < len(order):
        taken = running[cut - 1]
        if running[-1] - taken < fewest or (column.edges is None and cut - cuts[-1] > _MOST_ALTERNATIVES):
            break
        cuts.append(cut)
    group = (np.searchsorted(cuts, np.argsort(order), side="right") - 1)[position]
    parts = np.split(rows[np.argsort(group, kind="stable")], np.cumsum(np.bincount(group))[:-1])
    for (first, last), part in zip(pairwise([*cuts, len(order)]), parts, strict=True):
        yield _label(column, levels[order[first:last]].tolist()), part


def _label(column: _Column, levels: list[int]) -> str:
    known = [level for level in levels if level >= 0]
    if not known:
        return ""
    if column.edges is None:
        if len(known) > _MOST_ALTERNATIVES or len(known) == len(column.labels) > 1:
            return ""
        label = " or ".join(column.labels[level] for level in known)
    else:
        label = _range(column.edges[known[0]], column.edges[known[-1] + 1], column.whole)
    return f"{label} or unknown" if label and len(known) < len(levels) else label


def _range(low: float, high: float, whole: bool) -> str:
    if np.isinf(low):
        return "" if np.isinf(high) else f"under {high:,.12g}"
    if np.isinf(high):
        return f"{low:,.12g} or more"
    last = high - 1 if whole else high
    return f"{low:,.12g}" if last == low else f"{low:,.12g} to {last:,.12g}"
