"""Days as rows of half hours, which the audits compare with each other."""

from dataclasses import dataclass

import numpy as np

from copb.evaluation.days import Days
from copb.kernels.arrays import Int32s, Int64s

CELLS_PER_DEGREE = 1000
"""Places are matched to about 100 m, so that a copy with its coordinates nudged is still a copy."""


@dataclass(frozen=True)
class Timelines:
    person: Int64s
    """One entry a day. A person's days are consecutive."""
    codes: dict[str, Int32s]
    """Days x half hours, under "intention" and "place" where the stays have them."""

    def __len__(self) -> int:
        return len(self.person)


def timelines_of(days: Days) -> Timelines:
    """A gap repeats the visit before it, so that a day with gaps agrees wholly with its copy."""
    visit = np.maximum.accumulate(np.maximum(days.visit_by_slot(), days.offsets[:-1, None]), axis=1)
    codes = {}
    if days.labelled:
        codes["intention"] = days.visits.intention[visit]
    if days.located:
        column, row = (
            np.nan_to_num(x * CELLS_PER_DEGREE).round() for x in (days.visits.lon, days.visits.lat)
        )
        # Wrapping to 32 bits only confuses cells that are thousands of kilometres apart.
        codes["place"] = (column * (1 << 16) + row).astype(np.int64).astype(np.int32)[visit]
    return Timelines(days.person, codes)


def joined(parts: list[Timelines], limit: int | None) -> Timelines:
    """The first `limit` days of parts that hold different people."""
    firsts = np.cumsum([0, *(part.person[-1] + 1 for part in parts[:-1])])
    person = np.concatenate([part.person + first for part, first in zip(parts, firsts, strict=True)])
    kinds = [kind for kind in parts[0].codes if all(kind in part.codes for part in parts)]
    codes = {kind: np.concatenate([part.codes[kind] for part in parts])[:limit] for kind in kinds}
    return Timelines(person[:limit], codes)
