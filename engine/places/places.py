"""A city's places as columns, whatever file they came from."""

from dataclasses import dataclass, field

import pyarrow as pa

from copb.kernels.arrays import Floats, Int8s

UNMAPPED = -1


@dataclass(frozen=True)
class Places:
    """One entry a place in every array. Coordinates are valid WGS84 degrees, and weights are positive."""

    source: str
    """What to call the city in messages."""
    poi_id: pa.Array
    lon: Floats
    lat: Floats
    kind: Int8s
    """A position in `Intentions.place_kinds`, or UNMAPPED."""
    weight: Floats | None = None
    name: pa.Array | None = None
    category: pa.Array | None = None
    """The file's own word for each place."""
    skipped: dict[str, int] = field(default_factory=dict)
    """Rows left out, by reason."""
    synthetic: bool = False
