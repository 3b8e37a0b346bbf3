"""Gives unlabelled stays the intentions that calibration would infer for them (the paper's C.4)."""

import datetime

import numpy as np
import pyarrow as pa

from copb.calibration.days import observed_days
from copb.evaluation.days import seconds
from copb.intentions import BUILT_IN
from copb.kernels.days import CLOSE_S
from copb.places.city import City
from copb.places.nearness import require_near


def with_inferred_intentions(stays: pa.Table, city: City, source: str) -> pa.Table:
    """The same rows, each labelled like the observed stay that it ends in, or null if there is none."""
    require_near(city.places, np.array(stays["lon"]), np.array(stays["lat"]), f"{source}: the stays")
    stays = stays.select([name for name in stays.column_names if name != "intention"])
    observed = observed_days(stays, None, city)
    person = np.asarray(stays["person_id"].combine_chunks().dictionary_encode().indices, np.int64)
    end_s = seconds(stays["end"])
    apart_s = int(np.ptp(end_s)) + 3 * CLOSE_S  # puts everyone on one time line, one after another
    ends = person * apart_s + end_s
    date = observed.ordinal - datetime.date(1970, 1, 1).toordinal()
    midnights = (observed.person * apart_s + date * CLOSE_S)[observed.day]
    found = np.searchsorted(midnights + observed.end_s, ends).clip(max=len(midnights) - 1)
    within = (midnights[found] + observed.start_s[found] <= ends) & (
        observed.person[observed.day[found]] == person
    )
    names = pa.array([intention.name for intention in BUILT_IN])
    return stays.append_column("intention", names.take(pa.array(observed.intention[found], mask=~within)))
