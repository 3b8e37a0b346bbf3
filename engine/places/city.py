"""A city: its places, and gravity draws among them."""

import threading
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from copb.errors import InputError
from copb.intentions import Intentions
from copb.kernels.arrays import Floats, Int32s
from copb.places.gravity import Gravity
from copb.places.places import Places
from copb.tables.columns import from_numpy
from copb.threads import thread_count

if TYPE_CHECKING:  # Numba takes longer to import than most cities take to load.
    from copb.places.sampler import Sampler

_KEPT_SAMPLERS = 32
_ORIGINS_PER_TASK = 32_768


class City:
    """Places, each indexed for gravity draws the first time that its kind is asked for."""

    def __init__(self, places: Places, intentions: Intentions):
        self.places = places
        self.intentions = intentions
        self._samplers: dict[tuple[str, Gravity], Sampler] = {}
        self._indexing = threading.Lock()

    @classmethod
    def load(
        cls,
        source: Any,
        *,
        mapping: Any = None,
        intentions: Any = None,
        bbox: Any = None,
        boundary: Any = None,
    ) -> "City":
        """Read a city from a file, a folder of parts, an Arrow table or a data frame.

        `mapping` is a file of categories and the intentions that they serve, and `intentions` a file
        of the user's own. `bbox` (west, south, east, north) and `boundary` (GeoJSON) clip the city.
        """
        from copb.intentions import load_intentions
        from copb.places.reading import read_places

        known = load_intentions(intentions)
        return cls(read_places(source, known, mapping=mapping, bbox=bbox, boundary=boundary), known)

    def __len__(self) -> int:
        return len(self.places.lon)

    def __repr__(self) -> str:
        return f"<City of {len(self):,} places from {self.places.source}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return City, (self.places, self.intentions)

    def rows_of(self, kind: str) -> Int32s:
        """The rows of the places that serve an intention, or "school"."""
        kinds = self.intentions.place_kinds
        if kind not in kinds:
            raise InputError(f"unknown intention {kind!r}; use one of {', '.join(kinds)}")
        code = kinds.index("home" if kind == "sleep" else kind)
        return np.flatnonzero(self.places.kind == code).astype(np.int32)

    def sampler(self, kind: str, gravity: Gravity) -> "Sampler":
        from copb.places.sampler import Sampler

        with self._indexing:
            if (kind, gravity) not in self._samplers:
                if len(self._samplers) >= _KEPT_SAMPLERS:
                    del self._samplers[next(iter(self._samplers))]
                places = self.places
                rows = self.rows_of(kind)
                self._samplers[kind, gravity] = Sampler(places.lon, places.lat, places.weight, rows, gravity)
            return self._samplers[kind, gravity]

    def sample(
        self,
        intention: str,
        lon: ArrayLike,
        lat: ArrayLike,
        *,
        gravity: Gravity | None = None,
        seed: int = 0,
        exclude: Any = None,
        threads: int | None = None,
    ) -> pa.Table:
        """Draw one place for each origin, independently and in order: a table of poi_id, lon and lat.

        `exclude` gives one poi_id (or None) for each origin to leave out. Where no place is in range
        the nearest is taken, and the table's metadata counts those under "nearest_fallbacks".
        """
        from copb.kernels.randomness import child_keys, root_key

        sampler = self.sampler(intention, gravity or Gravity())
        origin_lon, origin_lat = _degrees("lon", lon, 180), _degrees("lat", lat, 90)
        excluded = None if exclude is None else self._rows_with_ids(exclude)
        count = len(origin_lon)
        for name, values in (("lat", origin_lat), ("exclude", excluded)):
            if values is not None and len(values) != count:
                raise InputError(f"{name} has {len(values):,} values, but lon has {count:,}")
        key = root_key(seed, "sample")

        def draw_from(first: int) -> tuple[pa.RecordBatch, int]:
            span = slice(first, min(first + _ORIGINS_PER_TASK, count))
            keys = child_keys(key, np.arange(span.start, span.stop))
            rows, nearest = sampler.draw(
                origin_lon[span], origin_lat[span], keys, None if excluded is None else excluded[span]
            )
            if rows.min(initial=0) < 0:
                but = "" if excluded is None else " other than an excluded one"
                raise InputError(f"{self.places.source} has no place for {intention!r}{but}")
            return self._batch_of(rows), int(np.count_nonzero(nearest))

        firsts = range(0, max(count, 1), _ORIGINS_PER_TASK)
        with ThreadPoolExecutor(thread_count(threads)) as pool:
            drawn = list((pool.map if len(firsts) > 1 else map)(draw_from, firsts))
        table = pa.Table.from_batches([batch for batch, _ in drawn])
        return table.replace_schema_metadata({"nearest_fallbacks": str(sum(taken for _, taken in drawn))})

    def _batch_of(self, rows: Int32s) -> pa.RecordBatch:
        places = self.places
        columns = [places.poi_id, from_numpy(places.lon), from_numpy(places.lat)]
        return pa.RecordBatch.from_arrays(columns, ["poi_id", "lon", "lat"]).take(from_numpy(rows))

    def _rows_with_ids(self, ids: Any) -> Int32s:
        import pyarrow.compute as pc

        try:
            wanted = ids if isinstance(ids, pa.Array | pa.ChunkedArray) else pa.array(ids, from_pandas=True)
            rows = pc.index_in(wanted.cast(self.places.poi_id.type), self.places.poi_id)
        except (pa.ArrowException, TypeError) as error:
            raise InputError(f"exclude must hold one poi_id for each origin: {error}") from None
        return np.asarray(rows.fill_null(-1), np.int32)


def _degrees(name: str, values: ArrayLike, limit: int) -> Floats:
    try:
        degrees = np.atleast_1d(np.asarray(values, np.float64))
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}") from None
    if degrees.ndim != 1:
        raise InputError(f"{name} must be a flat array, but its shape is {degrees.shape}")
    if not -limit <= degrees.min(initial=0) <= degrees.max(initial=0) <= limit:
        origin = int(np.argmin(np.abs(degrees) <= limit))
        raise InputError(
            f"{name}[{origin}] is {degrees[origin]}; it must be degrees from -{limit} to {limit}"
        )
    return degrees
