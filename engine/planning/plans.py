"""Plans as flat arrays: what every planner makes, and all that grounding needs."""

from dataclasses import dataclass

import pyarrow as pa

from copb.kernels.arrays import Int8s, Int32s, Int64s

DAY_S = 86_400


@dataclass(frozen=True)
class Plans:
    """One plan for each resident and day: resident i's day d is plan `i * days + d`.

    A plan opens at 00:00 with `sleep` or `home`. Its steps are in order, start before midnight and do
    not overlap; a gap is the planner's allowance for travel. The last step reaches midnight. If it is
    away from home, what it runs over is how long the resident stays on into the next day.
    """

    offsets: Int64s
    """Plan p holds steps `offsets[p]` to `offsets[p + 1]`."""
    intention: Int8s
    start_s: Int32s
    """Seconds after the day's midnight."""
    duration_s: Int32s
    place: Int32s | None = None
    """For workflows in which the model picks places: a row of the city, or -1 to leave it to gravity."""
    reason: pa.DictionaryArray | None = None
    """The model's reason for each step."""
    plan_id: pa.DictionaryArray | None = None
    """For each plan, the conversation that it came from."""
